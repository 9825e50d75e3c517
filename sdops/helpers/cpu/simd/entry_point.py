"""Compiling a kernel to a built-in function, which checks its arguments and then runs it."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from sdops.helpers.cpu.simd import cpython, machine_code
from sdops.helpers.cpu.simd.arguments import Unpacker, describe, expected_types
from sdops.helpers.cpu.simd.control import Cell, when, with_reported_faults
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import checks_bounds, target_processor
from sdops.helpers.cpu.simd.vector import I64, Trace, Vector, builder, constant, maximum, tracing

# An entry point takes the number of units, the cursor that threads share or else None, and a tuple
# of the kernel's arguments. It returns 0, or 1 for a fault, or one of the codes below.
EntryPoint: TypeAlias = Callable[[int, Any, tuple[Any, ...]], int]
OUT_OF_BOUNDS, OUTPUT_NOT_WRITABLE, OTHER_TYPES = -1, -2, -3

# A call on fewer elements keeps the GIL, since getting it back from a busy thread takes far longer.
_ELEMENTS_TO_RELEASE_GIL = 2**11


def load(name: str, body: Callable[..., Vector | None], examples: tuple[Any, ...]) -> EntryPoint:
    """Returns the entry point that runs `body(cursor, *arguments)` on arguments like `examples`.

    `name` must be unique to the body: it identifies the code in the disk cache and in this process.
    """
    digest = hashlib.sha256(describe(examples).encode()).hexdigest()[:16]
    address = machine_code.load(f"{name}.{digest}", 3, partial(_emit, body, examples))
    return cpython.builtin_function(name, address, (*expected_types(examples), None))


def _require(condition: Vector, code: int = OTHER_TYPES) -> None:
    """Emits a return of `code` unless the condition holds."""
    with when(~condition):
        builder().ret(cpython.new_int(constant(code, I64)).value)


def _emit(
    body: Callable[..., Vector | None],
    examples: tuple[Any, ...],
    objects: Vector,
    given: Vector,
    given_count: Vector,
) -> Vector:
    """Emits an entry point. `objects` is a tuple of the expected types and then None."""
    emit = builder()
    _require(given_count == 3)
    units, shared_cursor, packed = (cpython.read(given + 8 * index) for index in range(3))
    unpacker = Unpacker(objects, _require)
    arguments = unpacker.unpack(packed, examples)
    # Only tracing the body shows which arrays it writes, so this block is completed afterwards.
    checks, start = emit.block, emit.append_basic_block("run")
    emit.position_at_end(start)

    is_shared = shared_cursor != cpython.tuple_item(objects, len([*expected_types(examples)]))
    cursor = _cursor(cpython.int_value(units)[0], shared_cursor, is_shared)
    elements = constant(0, I64)
    for _, memory in unpacker.arrays:
        elements += memory.size
    with cpython.gil_released(is_shared | (elements >= _ELEMENTS_TO_RELEASE_GIL)):
        code = _emit_body(partial(body, cursor, *arguments))
    result, end = cpython.new_int(code), emit.block

    emit.position_at_end(checks)
    _require(unpacker.outputs_are_writable(), OUTPUT_NOT_WRITABLE)
    emit.branch(start)
    emit.position_at_end(end)
    return result


def _cursor(units: Vector, shared: Vector, is_shared: Vector) -> Memory:
    """Returns the shared cursor, or else one on the stack from which one claim takes all units."""
    own = Memory.local(3, I64)
    own[0], own[1], own[2] = 0, maximum(units, 1), units
    address = Cell(own.address(0))
    with when(is_shared):
        address.value = cpython.array_address(shared)
    return Memory(cpython.pointer_to(address.value, I64), own.size, I64)


def _emit_body(body: Callable[[], Vector | None]) -> Vector:
    """Emits the kernel itself, and returns 0, 1 for a fault, or OUT_OF_BOUNDS."""
    emit, code = builder(), Cell(OUT_OF_BOUNDS)
    end = emit.append_basic_block("done")
    fail = partial(emit.branch, end) if checks_bounds() else None
    with tracing(Trace(emit, target_processor(), fail)):
        code.value = (with_reported_faults(body()) != 0).astype(I64)
    emit.branch(end)
    emit.position_at_end(end)
    return code.value
