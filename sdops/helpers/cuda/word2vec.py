"""The CUDA helper for `skipgram`, whose results match the CPU's bit for bit."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS
from sdops.helpers.common.word2vec import prepare
from sdops.helpers.cuda.launch import WARP, Program
from sdops.registry.catalog import helper

_SKIPGRAM = Program("skipgram.cu", VALUE=FLOATS, WORD=("float32", "float64"))


@helper("skipgram", "cuda", in_place=True)
def _skipgram(*inputs: Array, negatives: int, out: tuple[Array, ...], xp: Any, **_: Any) -> None:
    if batch := prepare(inputs, out, negatives, xp):
        examples, change = batch.rates.size, xp.empty(batch.width, batch.rates.dtype)
        sizes = examples, batch.paths.size // examples, batch.sigmoids.size, batch.noise_words.size
        module = _SKIPGRAM(VALUE=batch.vectors.dtype, WORD=batch.noise_words.dtype)
        module.launch("train", WARP, *batch, *sizes, change)
