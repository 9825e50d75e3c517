"""The CUDA helpers for `skipgram` and `cbow`, whose results match the CPU's bit for bit."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS
from sdops.helpers.common.word2vec import Batch, prepare_cbow, prepare_skipgram
from sdops.helpers.cuda.launch import WARP, Program
from sdops.registry.catalog import helper

_WORD2VEC = Program("word2vec.cu", VALUE=FLOATS, WORD=("float32", "float64"))


def _run(batch: Batch | None, xp: Any) -> None:
    if batch:
        examples = batch.rates.size
        mean, change = (xp.empty(batch.width, batch.rates.dtype) for _ in range(2))
        per_example = batch.bags.size // examples, batch.paths.size // examples
        sizes = examples, *per_example, batch.sigmoids.size, batch.noise_words.size
        module = _WORD2VEC(VALUE=batch.vectors.dtype, WORD=batch.noise_words.dtype)
        module.launch("train", WARP, *batch, *sizes, mean, change)


@helper("skipgram", "cuda", in_place=True)
def _skipgram(*inputs: Array, negatives: int, out: tuple[Array, ...], xp: Any, **_: Any) -> None:
    _run(prepare_skipgram(inputs, out, negatives, xp), xp)


@helper("cbow", "cuda", in_place=True)
def _cbow(
    *inputs: Array, negatives: int, train_words: bool, out: tuple[Array, ...], xp: Any, **_: Any
) -> None:
    _run(prepare_cbow(inputs, out, negatives, train_words, xp), xp)
