"""The sizes of a traced call's results, which the library must know before the op runs."""

from collections.abc import Collection, Sequence

import numpy as np

from sdops.bridging.functions import OpCall
from sdops.core.errors import InvalidValueError, SdopsError, UnsupportedError
from sdops.core.spec import Spec, has_static_shape


def require_traceable(function: OpCall, results: Sequence[Spec]) -> None:
    """Raises if a compiler may not move, merge or drop the call, or cannot hold its results."""
    if function.op.stateful:
        raise UnsupportedError("it is stateful, so it can be called only outside compiled code")
    if any(each.kind != "array" for each in results):
        raise UnsupportedError("it gives a list, and only ops on arrays can be called")


def deciding_operands(function: OpCall, specs: Sequence[Spec]) -> list[int]:
    """Returns the operands that lack a value, and whose value the results' sizes depend on."""
    missing = [at for at in range(len(function.operand_rules)) if specs[at].value is None]

    def is_unknown_without(hidden: Collection[int]) -> bool:
        """True if a size stays unknown when all the other operands are made up of ones."""
        made_up = [
            Spec.of(np.broadcast_to(np.ones((), x.dtype), x.shape))  # type: ignore[arg-type]
            if at in missing and at not in hidden
            else x
            for at, x in enumerate(specs)
        ]
        try:
            return not all(map(has_static_shape, function.infer(made_up)))
        except (SdopsError, ValueError):  # The op refuses ones, so it read another operand.
            return False

    if not is_unknown_without(missing):
        return []
    return [at for at in missing if is_unknown_without([at])] or missing


def traced_size_error(function: OpCall, operands: Sequence[int]) -> InvalidValueError:
    """Returns the error for a call whose results' sizes depend on these traced operands."""
    names = dict.fromkeys(repr(function.operand_rules[at].name) for at in operands)
    if not names:
        return InvalidValueError("only running it shows the size of its result; call it untraced")
    return InvalidValueError(
        f"the size of the result depends on the values of {' and '.join(names)}, which "
        f"{'is' if len(names) == 1 else 'are'} traced; pass a constant, or call the op untraced"
    )
