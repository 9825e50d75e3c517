"""The CUDA helper for `sample_tokens`, whose results match the CPU's bit for bit."""

from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.helpers.common.random import StreamId
from sdops.helpers.common.tokens import Settings, converted
from sdops.helpers.cuda.compiler import BLOCK_THREADS
from sdops.helpers.cuda.launch import WARP, Program, contiguous, new_flag, require_clear
from sdops.registry.catalog import helper

# The number of tokens in a tile: the part of a row of logits that one warp takes at a time.
_TILE = 256
_TOKENS = Program("tokens.cu", VALUE=dtypes.FLOATS, TILE=[_TILE])


@helper("sample_tokens", "cuda", screens=True)
def _sample_tokens(logits: Array, *inputs: Array | None, out: Array, xp: Any) -> None:
    rows, size = out.size, logits.shape[-1]
    source = contiguous(logits), rows, size
    settings: list[Any] = []
    for values in converted(Settings(*inputs), out.shape, xp):
        settings += [values, 0 if values is None else values.size]
    peaks = xp.empty((rows, -(-size // _TILE)), dtypes.working_dtype(logits.dtype))
    sums, invalid = xp.empty(peaks.shape, dtypes.INT64), new_flag()
    launch = _TOKENS(VALUE=logits.dtype).launch
    launch("find_tile_peaks", peaks.size * WARP, peaks, *source)
    target = out, sums, invalid, StreamId.TOKENS
    launch("draw_tokens", rows * BLOCK_THREADS, *target, peaks, *source, *settings)
    require_clear(invalid)
