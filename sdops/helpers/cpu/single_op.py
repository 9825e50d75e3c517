"""A staged kernel as the helper for a single large call."""

from functools import lru_cache
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.spec import Spec
from sdops.helpers.cpu import workload
from sdops.registry.catalog import find_shipped_op, helper


@lru_cache(maxsize=64)
def _program(op: str, forms: Any, arguments: Any, result: Spec) -> Any:
    with critical_section():
        from sdops.helpers.cpu.staged.formulas import HEAD, Formula
        from sdops.helpers.cpu.staged.lowering import LOWERINGS
        from sdops.helpers.cpu.staged.pointwise import contiguous
        from sdops.helpers.cpu.staged.program import Program
        from sdops.helpers.cpu.staged.views import View

    def view(shape: Any, dtype: Any, contents: bytes | None) -> View:
        if contents is None:
            return View.input(shape, dtype)
        return View.constant(np.frombuffer(contents, dtype).reshape(shape))

    series: list[Any] = []
    views = [form and view(*form) for form in forms]
    out = LOWERINGS[op].function(
        series, *views, **dict(arguments), result=result, then=Formula.of(HEAD)
    )
    if out is None:
        return None
    out = contiguous(series, out)
    return Program(series, [each for each in views if each and each.buffer.is_input], [out])


def offer(op: str) -> None:
    declared = find_shipped_op(op)
    by_value = [each.by_value for each in declared.op_def.inputs]

    @helper(op)
    def staged(*inputs: Array | None, result: Spec, **arguments: Any) -> Any:
        is_empty = any(each is not None and not each.size for each in inputs)
        if is_empty or workload.work(declared, inputs, [result]) < workload.WORTH_COMPILING:
            return NotImplemented
        if not workload.has_modest_geometry(arguments):
            return NotImplemented
        pairs = list(zip(inputs, by_value, strict=True))
        forms = [
            None if x is None else (x.shape, x.dtype, x.tobytes() if read else None)
            for x, read in pairs
        ]
        program = _program(op, tuple(forms), tuple(arguments.items()), result)
        if program is None:
            return NotImplemented
        return program([x for x, read in pairs if x is not None and not read])
