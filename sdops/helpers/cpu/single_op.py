"""CPU helpers that run one large op call on the kernels that compiled graphs use.

The op's lowering turns the call into stages, which run as a program of their own. See
`sdops.helpers.common.staged` for these terms.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import View
from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.spec import Spec
from sdops.helpers.cpu import workload
from sdops.registry.binding import Call
from sdops.registry.catalog import find_shipped_op, helper


@lru_cache(maxsize=64)
def _program(op: str, signatures: Any, arguments: Any, result: Spec) -> Any:
    """Returns the program for a call, or None if the op's lowering declines it.

    An input's signature is its shape, its dtype and, if the op reads it by value, its bytes.
    """
    with critical_section():
        from sdops.helpers.common.staged.stages import contiguous
        from sdops.helpers.cpu.staged.builder import ProgramBuilder

    def view(shape: Any, dtype: Any, contents: bytes | None) -> View:
        if contents is None:
            return View.input(shape, dtype)
        return View.constant(np.frombuffer(contents, dtype).reshape(shape))

    builder, views = ProgramBuilder(), [signature and view(*signature) for signature in signatures]
    outputs = builder.lower_call(find_shipped_op(op), Call(views, {}, dict(arguments)), result)
    if outputs is None:
        return None
    inputs, sizes = [each for each in views if each and each.buffer.is_input], SizeTable()
    return builder.finish(inputs, [contiguous(builder.stages, *outputs)], sizes).bind(sizes.sizes)


def offer(op: str) -> None:
    """Registers a CPU helper that runs large calls of the op through its lowering."""
    declared = find_shipped_op(op)
    by_value = [each.by_value for each in declared.op_def.inputs]
    is_product = op in ("conv", "depthwise_conv", "integer_conv", "integer_matmul")

    @helper(op)
    def staged(*inputs: Array | None, result: Spec, **arguments: Any) -> Any:
        x: Any = inputs[0]
        if (
            workload.work(declared, inputs, [result]) if is_product else x.size
        ) < workload.WORTH_COMPILING:
            return NotImplemented
        if any(each is not None and not each.size for each in inputs):
            return NotImplemented
        pairs = list(zip(inputs, by_value, strict=True))
        signatures = [
            None if x is None else (x.shape, x.dtype, x.tobytes() if is_constant else None)
            for x, is_constant in pairs
        ]
        program = _program(op, tuple(signatures), tuple(arguments.items()), result)
        if program is None:
            return NotImplemented
        return program.run([x for x, is_constant in pairs if x is not None and not is_constant])
