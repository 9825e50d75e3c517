"""The op that picks a language model's next token. docs/randomness.md is its specification."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.registry.annotations import Float, Input
from sdops.registry.catalog import argument_hints, declare, traits
from sdops.registry.traits import Trait

_MAX_TOKENS = 2**30

# Inputs with one value, or one for each row. Each has a dtype of its own.
_Integers: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None)]
_Reals: TypeAlias = Annotated[Spec, Input(dtypes.REALS, group=None)]


def _require_one_per_row(name: str, shape: Shape, batch: Shape) -> None:
    """Raises unless an input of this shape broadcasts to the shape of the batch."""
    if shape is None or batch is None:
        return
    pairs = zip(reversed(shape), reversed(batch), strict=False)
    if len(shape) > len(batch) or not all(
        own is None or size is None or own in (size, 1) for own, size in pairs
    ):
        raise InvalidValueError(
            f"{name} must be one value or one for each row of logits, but its shape "
            f"{format_shape(shape)} does not broadcast to {format_shape(batch)}"
        )


@argument_hints(seed="use 'seeds'", offset="use 'positions'", k="use 'top_k'", p="use 'top_p'")
@traits(Trait.DTYPE_SENSITIVE)
@declare
def sample_tokens(
    logits: Float,
    seeds: _Integers,
    positions: _Integers | None = None,
    temperature: _Reals | None = None,
    top_k: _Integers | None = None,
    top_p: _Reals | None = None,
) -> Spec:
    """A token drawn from each row of `logits`, after temperature, then top-k, then top-p.

    [..., vocabulary] gives [...]. Every other input is one value, or one for each row. A token
    depends only on its own row's logits, settings, seed and position, which is 0 by default.

    The logits are divided by `temperature`, which is 1 by default; 0 gives the first highest logit.
    `top_k` keeps that many of the highest, or all if it is 0 or -1. Of those, `top_p` keeps the
    fewest whose share of the probability reaches it, and at least one. By default nothing is cut.
    At a cut, the lower token wins a tie. A token with logit -inf is never drawn. A row with NaN,
    +inf or nothing but -inf is an error.
    """
    shapes.require_min_rank("logits", logits, 1)
    batch, size = (None, None) if logits.shape is None else (logits.shape[:-1], logits.shape[-1])
    names = ("seeds", "positions", "temperature", "top_k", "top_p")
    for name, spec in zip(names, (seeds, positions, temperature, top_k, top_p), strict=True):
        if spec is not None and spec.shape != ():
            _require_one_per_row(name, spec.shape, batch)
    if size is not None and not 0 < size <= _MAX_TOKENS:
        raise InvalidValueError(f"a row of logits must have from 1 to 2^30 tokens, got {size}")
    return Spec(batch, dtypes.INT64)


@sample_tokens.check
def _check_tokens(
    logits: Array,
    seeds: Array,
    positions: Array | None,
    temperature: Array | None,
    top_k: Array | None,
    top_p: Array | None,
    *,
    xp: Any,
) -> None:
    if positions is not None:
        valid = positions.astype(dtypes.INT64) >= 0
        require_all(xp, "positions", positions, valid, "from 0 to 2^63 - 1")
    if temperature is not None:
        rounded = temperature.astype(dtypes.FLOAT32)
        valid = (rounded >= 0) & xp.isfinite(rounded)
        require_all(xp, "temperature", temperature, valid, "finite and not negative")
    if top_k is not None and top_k.dtype.kind == "i":
        require_all(xp, "top_k", top_k, top_k >= -1, "positive, or 0 or -1 to keep every token")
    if top_p is not None:
        rounded = top_p.astype(dtypes.FLOAT32)
        require_all(xp, "top_p", top_p, (rounded >= 0) & (rounded <= 1), "from 0 to 1")
    if logits.size == 0:
        return
    peaks = widen(logits).max(axis=-1).reshape(-1)
    if not xp.isfinite(peaks).all():
        row = xp.argmin(xp.isfinite(peaks))
        fault = {"nan": "NaN", "inf": "+inf", "-inf": "nothing but -inf"}[str(float(peaks[row]))]
        position = [int(each) for each in xp.unravel_index(row, logits.shape[:-1])]
        raise InvalidValueError(f"logits{position or ''} has {fault}")
