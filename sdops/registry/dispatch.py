"""Execution of a bound call: infer its outputs, check its values, and choose and run a helper.

A helper is a function that computes an op on one platform. The op's portable body, written for
NumPy and CuPy alike, runs if every helper declines the call.

Which helpers an op has, and what each asks for, is the same in every call. So `write_dispatch`
writes the attempts out one after another, both for `run_inferred` and for each prepared call.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

from sdops.core.arrays import Array
from sdops.core.dtypes import is_storage
from sdops.core.errors import BadValueFound, InvalidTypeError, InvalidValueError, UnsupportedError
from sdops.core.gpu import to_host
from sdops.core.limits import LIMITS, require_array_limits
from sdops.core.memory import MIN_ALIGNED_BYTES
from sdops.core.spec import Container, Spec
from sdops.registry import outputs
from sdops.registry.binding import Call, raise_from
from sdops.registry.op import Helper, Op
from sdops.registry.outputs import contract_error, is_empty
from sdops.registry.outputs import pack as pack
from sdops.registry.outputs import unpack as unpack
from sdops.registry.platforms import CPU, Platform, load_helpers
from sdops.registry.source import Source

# See `can_skip_empty_call`.
_HUGE_SIZE = 2**24
# The list that `record_helpers` is filling, if any.
_helper_log: ContextVar[list[tuple[Helper, Platform]] | None] = ContextVar(
    "helper_log", default=None
)


def infer_outputs(op: Op, call: Call) -> list[Spec]:
    """Checks a call whose inputs are Specs, and returns the Specs of its outputs."""
    op.binder.check_dtypes(call)
    return output_specs(op, call.apply(op.shape_function), call.values())


def output_specs(op: Op, returned: Any, inputs: Sequence[Any]) -> list[Spec]:
    """Returns what the shape function gave for these inputs as a list, after checking it."""
    specs, given = unpack(returned), set(map(id, inputs))
    for position, spec in enumerate(specs):
        if not isinstance(spec, Spec):
            message = f"the shape function gave a {type(spec).__name__}, not a Spec"
            raise contract_error(op.shape_function, message, InvalidTypeError)
        # A shape function that returns an input's Spec means its shape and dtype, not its value.
        if spec.value is not None and id(spec) in given:
            specs[position] = spec.without_value()
    if op.output_count not in (None, len(specs)):
        raise contract_error(
            op.shape_function,
            f"the shape function gave {len(specs)} Specs, but the op's outputs are declared as "
            f"{list(op.outputs)}",
            InvalidValueError,
        )
    return specs


def moves_for(op: Op, call: Call, take: Callable[[Any], Any]) -> list[Any]:
    """Returns the function that moves each input to where the op needs it, or None if it stays.

    `take` moves an array to the op's device. Inputs whose contents the shape function reads go to
    the host instead. Lists, variables and values that the op only forwards stay where they are.
    """
    rules = zip(op.binder.by_value(call), op.binder.kinds(call), strict=True)
    return [None if kind != "array" else to_host if read else take for read, kind in rules]


def moved(call: Call, moves: Sequence[Any]) -> Call:
    """Returns the call with the functions from `moves_for` applied to its arrays."""
    return call.with_values(
        [
            x if x is None or move is None or isinstance(x, Container) else move(x)
            for x, move in zip(call.values(), moves, strict=True)
        ]
    )


def place(op: Op, call: Call, take: Callable[[Any], Any]) -> Call:
    """Returns the call with each input where the op needs it; see `moves_for`."""
    return moved(call, moves_for(op, call, take))


def run(op: Op, call: Call, platform: Platform, out: list[Array] | None = None) -> list[Array]:
    """Runs a call on arrays, and returns its outputs, which may be views of the inputs.

    The inputs must be on the right devices already; see `place`.
    """
    specs = infer_outputs(op, call.map(Spec.of))
    if out is None:
        require_array_limits(specs)
    return run_inferred(op, call, specs, platform, out)


def run_inferred(
    op: Op, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None = None
) -> list[Array]:
    """Runs a call whose output Specs are known, and returns its outputs, in `out` if given.

    If no GPU helper accepts the call, it runs on the host with a warning.
    """
    if platform is not CPU and needs_host(call, specs):
        made: list[Any] = run_on_host(op, call, specs)
        made = [x if isinstance(x, Container) else platform.take(x) for x in made]
        return made if out is None else outputs.copy_to_out(made, out, platform)
    dispatch = op.prepared.get(platform)
    if dispatch is None:
        load_helpers(platform.name, op.family)
        table, source = op.prepared, Source("dispatch", "call, specs, out")
        write_dispatch(source, op, platform, _ANY_CALL)
        source.add("return results")
        dispatch = table[platform] = source.function()
    results: list[Array] = dispatch(call, specs, out)
    return results


def needs_host(call: Call, specs: Sequence[Spec]) -> bool:
    """True if an input or output has a dtype that stays on the host, as strings do."""
    return any(is_storage(each.dtype) for each in (*call.present(), *specs))


def run_on_host(op: Op, call: Call, specs: list[Spec]) -> list[Array]:
    """Runs a call on the CPU, wherever its inputs are, and leaves the outputs on the host."""
    return run_inferred(op, place(op, call, to_host), specs, CPU)


class CallText(NamedTuple):
    """The source text by which written code refers to the call that it runs."""

    # The inputs and arguments, as they are passed to a helper.
    operands: str
    # An expression that gives the Call.
    call: str
    # A condition that is true if an input is empty, unless the shape function reads that input.
    has_empty_input: str


_ANY_CALL = CallText(
    "*call.inputs, **call.keyword_inputs, **call.arguments",
    "call",
    "op.binder.has_empty_input(call)",
)

# Most calls have one output, of a known shape that is not empty. `size` is its bytes,
# and 0 for all other calls.
_START = """
results = new_results = None
result = specs[0] if len(specs) == 1 else tuple(specs)
shape = result.shape if type(result) is Spec else None
size = 0 if shape is None or None in shape else prod(shape) * result.dtype.itemsize
has_empty_output = not size and any(map(is_empty, specs))
"""
_LIMIT = """
if out is None and (not size or size > LIMITS.array_bytes):
    require_array_limits(specs)
"""
_SKIP = """
if out is not None:
    outputs.check_out(out, specs, platform)
if has_empty_output and can_skip_empty_call(op, {call}, specs):
    check_values(op, {call}, specs, platform)
    results = [empty(spec.shape, spec.dtype) for spec in specs]
"""
_CHECK = """
try: {function}({operands})
except Exception as error: raise_from({function}, error)
"""
_ALLOCATE = """
if size and out is None:
    buffer = (unaligned_empty if size < MIN_ALIGNED_BYTES else empty)(shape, result.dtype)
    buffers = new_results = [buffer]
else:
    buffers = outputs.buffers_for({helper}, {call}, specs, platform, out)
    buffer = outputs.pack(buffers)
"""
_FILL = """
try: returned = None if has_empty_output and all(map(is_empty, specs)) else {function}({operands})
except Exception as error: raise_for_helper(op, {helper}, {call}, error)
results = buffers if returned is None else outputs.filled_results({helper}, returned, buffers)
"""
_CALL = """
try: returned = {function}({operands})
except Exception as error: raise_for_helper(op, {helper}, {call}, error)
"""
_FORWARD = """
if returned is not NotImplemented:
    results = outputs.forwarded_results({helper}, returned)
"""
_RETURN = """
if size and type(returned) is ndarray and returned.dtype is result.dtype:
    results = [returned] if returned.shape == shape else None
if results is None and returned is not NotImplemented:
    results = outputs.returned_results({helper}, returned, specs, platform)
"""
_LOG = """
if (log := helper_log.get()) is not None and results is not None:
    log.append(({helper}, platform))
"""
_END = """
if results is None:
    results = run_without_helper(op, {call}, platform)
if out is not None:
    results = outputs.copy_to_out(results, out, platform)
"""


def write_dispatch(
    source: Source, op: Op, platform: Platform, text: CallText, *, checks_limits: bool = False
) -> None:
    """Adds the code that gives a call to each of the op's helpers in turn, until one accepts it.

    The code reads the variables `specs` and `out`, and sets `results`. That list is `new_results`
    too if it holds only an array that the code allocated.
    """
    xp = platform.xp
    from_xp = {"xp": xp, "ndarray": xp.ndarray, "unaligned_empty": xp.empty}
    source.add(_START, **_NAMES, **from_xp, op=op, platform=platform, empty=platform.empty)
    source.add(_LIMIT * checks_limits + _SKIP.format(call=text.call))

    def filled_in(template: str, helper: Helper) -> str:
        offered = ("xp", "result") if template is _CHECK else _EXTRAS
        extra = [f"{name}={_EXTRAS[name]}" for name in offered if name in helper.wants]
        return template.format(
            helper=source.refer("helper", helper),
            function=source.refer("function", helper.function),
            operands=", ".join(filter(None, [text.operands, *extra])),
            call=text.call,
        )

    # The op's value check runs before the first helper that does not screen the values itself; see
    # `catalog.helper`. If an input or output is empty, a helper that screens may skip them.
    check = op.value_check
    for position, helper in enumerate((*op.helpers.get(platform.name, ()), op.portable)):
        if helper is None or (helper.on_host and platform is not CPU):
            break
        if check is not None and not helper.screens:
            condition = "results is None and not may_skip" if position else "results is None"
            source.add(filled_in(_CHECK, check), when=condition)
            check = None
        elif check is not None and not position:
            source.add(f"may_skip = has_empty_output or {text.has_empty_input}")
            source.add(filled_in(_CHECK, check), when="may_skip and results is None")
        if "out" in helper.wants:
            steps = _ALLOCATE + _FILL
        else:
            steps = _CALL + (
                _FORWARD if op.binder.forwards_inputs and not helper.wants else _RETURN
            )
        source.add(filled_in(steps + _LOG, helper), when="results is None")
    source.add(_END.format(call=text.call))


def _raise_for_helper(op: Op, helper: Helper, call: Call, error: Exception) -> NoReturn:
    """Raises the error for the caller, given what a helper raised."""
    if not isinstance(error, BadValueFound):
        raise_from(helper.function, error)
    # Check on the host, so that the error is the same on every platform.
    call = call.map(to_host)
    check_values(op, call, infer_outputs(op, call.map(Spec.of)), CPU)
    message = "a helper refused inputs that pass the op's check"
    raise contract_error(helper.function, message) from error


def _run_without_helper(op: Op, call: Call, platform: Platform) -> list[Array]:
    """Runs on the host a call that no GPU helper accepts. On the CPU there is nothing to try."""
    if platform is CPU:
        inputs = ", ".join(str(Spec.of(each)) for each in call.present())
        raise UnsupportedError(f"no cpu helper takes this call ({inputs})")
    results = [platform.take(each) for each in run(op, call.map(to_host), CPU)]
    warnings.warn(f"{op.name} ran on the host, through copies", RuntimeWarning, stacklevel=1)
    return results


@contextmanager
def record_helpers() -> Iterator[list[tuple[Helper, Platform]]]:
    """Yields a list that receives `(helper, platform)` for each call completed in the block."""
    log: list[tuple[Helper, Platform]] = []
    token = _helper_log.set(log)
    try:
        yield log
    finally:
        _helper_log.reset(token)


def can_skip_empty_call(op: Op, call: Call, specs: Sequence[Spec]) -> bool:
    """True if all outputs are empty but some shape is huge, so running would only waste time.

    A shape is huge if the product of its non-zero sizes exceeds `_HUGE_SIZE`. The body might loop
    over such axes, or build indices for them. Only a shipped, stateless op is ever skipped.
    """
    if op.stateful or not op.is_shipped or op.binder.forwards_inputs or not specs:
        return False
    if not all(x.kind == "array" and is_empty(x) and None not in (x.shape or ()) for x in specs):
        return False
    shapes = (getattr(each, "shape", None) or () for each in (*call.present(), *specs))
    return any(math.prod(filter(None, shape)) > _HUGE_SIZE for shape in shapes)


def check_values(op: Op, call: Call, specs: list[Spec], platform: Platform) -> None:
    """Runs the op's check of its inputs' contents, if it has one."""
    if (check := op.value_check) is not None:
        extra = {"xp": platform.xp, "result": pack(specs)}
        call.apply(check.function, **{x: extra[x] for x in extra if x in check.wants})


# The variable that holds each keyword that a helper may ask for.
_EXTRAS = {"out": "buffer", "xp": "xp", "result": "result"}
# The global names of the written code.
_NAMES: dict[str, Any] = {
    "LIMITS": LIMITS,
    "MIN_ALIGNED_BYTES": MIN_ALIGNED_BYTES,
    "Spec": Spec,
    "can_skip_empty_call": can_skip_empty_call,
    "check_values": check_values,
    "helper_log": _helper_log,
    "is_empty": is_empty,
    "outputs": outputs,
    "prod": math.prod,
    "raise_for_helper": _raise_for_helper,
    "raise_from": raise_from,
    "require_array_limits": require_array_limits,
    "run_without_helper": _run_without_helper,
}
