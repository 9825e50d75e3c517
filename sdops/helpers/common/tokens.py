"""The settings of `sample_tokens`, in the form that the kernels of both platforms read."""

from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT32, INT64, DType


class Settings(NamedTuple):
    """A contiguous array for each setting, with one value or with one for each row.

    A setting that the call leaves out is None.
    """

    seeds: Any
    positions: Any
    temperature: Any
    top_k: Any
    top_p: Any


# Converting the inputs leaves one kernel to compile for each dtype of logits.
_DTYPES = Settings(INT64, INT64, FLOAT32, INT64, FLOAT32)
DEFAULTS = Settings(
    *(np.array(value, dtype) for value, dtype in zip((0, 0, 1, 0, 1), _DTYPES, strict=True))
)


def converted(given: Settings, batch: tuple[int, ...], xp: Any) -> Settings:
    """Returns the op's inputs in the kernels' dtypes, and broadcast to `batch` if they must be."""

    def convert(values: Array | None, dtype: DType) -> Any:
        if values is None:
            return None
        if values.size > 1 and values.shape != batch:
            values = xp.broadcast_to(values, batch)
        return values.astype(dtype, order="C", copy=False)

    if given.top_k is not None and given.top_k.dtype == np.uint64:
        given = given._replace(top_k=xp.asarray(xp.minimum(given.top_k, np.uint64(2**63 - 1))))
    return Settings(*map(convert, given, _DTYPES))
