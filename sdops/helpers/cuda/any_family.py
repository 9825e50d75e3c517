"""CUDA helpers that run one op call on the kernels that compiled graphs use.

They take one launch where a portable body takes several, and do not share CuPy's differences from
NumPy, such as integer remainders that go through floats.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from sdops.compiler.size_code import SizeTable
from sdops.compiler.view_ops import VIEW_OPS
from sdops.compiler.views import View
from sdops.core.errors import BadValueFound
from sdops.core.spec import Spec
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.lowering import SHARED
from sdops.helpers.common.staged.tracer import can_store
from sdops.helpers.cuda.staged.builder import ProgramBuilder
from sdops.helpers.cuda.staged.lowering import LOWERINGS
from sdops.registry.binding import Call
from sdops.registry.catalog import find_shipped_op, helper, shipped_ops_with
from sdops.registry.op import Op
from sdops.registry.traits import Trait

# Of the other shared lowerings, CuPy's own copies and fills are as good.
_FROM_SHARED = ("batchnorm", "gather", "gather_nd", "gather_elements")


def _signature(x: Any) -> Any:
    """Returns what a program assumes of an input. One that is read by value is on the host."""
    if x is None:
        return None
    return x.shape, x.dtype, x.tobytes() if isinstance(x, np.ndarray) else x.strides


def _view(shape: Any, dtype: Any, contents_or_strides: Any) -> View:
    if isinstance(contents_or_strides, bytes):
        return View.constant(np.frombuffer(contents_or_strides, dtype).reshape(shape))
    strides = [each // dtype.itemsize for each in contents_or_strides]
    return View.input(shape, dtype).restrided(shape, strides)


@lru_cache(maxsize=1024)
def _program(op: Op, signatures: Any, arguments: Any, text: str, result: Any) -> Any:
    """Returns the program for a call, or None if there is no kernel for it.

    `text` is the arguments' repr, which tells 0.0 from -0.0 in the cache's key.
    """
    views, builder = [each and _view(*each) for each in signatures], ProgramBuilder()
    inputs = [each for each in views if each and each.buffer.is_input]
    if not all(can_store(x.dtype) and 0 not in x.shape for x in (*inputs, result)):
        return None
    out = View.new(result.shape, result.dtype)
    if op.name in LOWERINGS:
        outputs = builder.lower_call(op, Call(views, {}, dict(arguments)), result)
        if outputs is None:
            return None
        out = outputs[0] if outputs[0].is_whole_and_new else builder.copy(outputs[0])
    elif traced := builder.trace_call(op, views, result, dict(arguments)):
        formula = Formula()
        formula.apply_trace(traced, *views)
        builder.stages.evaluate_into(out, formula)
    else:
        return None
    sizes = SizeTable()
    return builder.finish(inputs, [out], sizes).bind(sizes.sizes)


def _offer(op: Op) -> None:
    """Registers a CUDA helper that runs the op's calls through its formula or its lowering."""
    keyword_inputs = {each.name for each in op.op_def.inputs}

    @helper(op, "cuda", screens=True)
    def staged(*inputs: Any, result: Spec, **named: Any) -> Any:
        # Only `conv_transpose` has a keyword input, and `result` tells what that says.
        arguments = tuple(each for each in named.items() if each[0] not in keyword_inputs)
        program = _program(op, tuple(map(_signature, inputs)), arguments, repr(arguments), result)
        if program is None:
            return NotImplemented
        try:
            return program.start([x for x in inputs if not isinstance(x, np.ndarray | None)])
        except BadValueFound:
            return NotImplemented  # The op's check or portable body then names the bad value.


for _op in shipped_ops_with(Trait.ELEMENTWISE):
    if _op.name not in VIEW_OPS and _op.name not in LOWERINGS:
        _offer(_op)
for _name in LOWERINGS:
    if _name in _FROM_SHARED or _name not in SHARED:
        _offer(find_shipped_op(_name))
