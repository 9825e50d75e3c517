"""`sample_tokens` gives the same tokens in any chunks."""

import dask.array as da
import numpy as np
import pytest

import sdops
from tests.dask_arrays.support import assert_same, cut, of_unknown_sizes
from tests.ops.case import Maker
from tests.ops.cases.random.tokens import samples

LOGITS = Maker("float32")(9, 30)


@pytest.mark.parametrize("call", list(samples(Maker("float32"))), ids=str)
def test_any_chunks(call):
    rng, whole = np.random.default_rng(0), sdops.ops.sample_tokens(*call.inputs, **call.arguments)
    for each in (call, call.map(lambda array: cut(array, rng))):
        assert_same(sdops.dask.execute("sample_tokens", *each.inputs, **each.arguments), whole)


def test_the_batch_keeps_its_chunks_even_if_they_are_unknown():
    lazy = sdops.dask.execute("sample_tokens", LOGITS, np.arange(9), chunks=(4, 10))
    assert lazy.chunks == ((4, 4, 1),)
    lazy = sdops.dask.execute("sample_tokens", of_unknown_sizes(LOGITS, 4), 7, top_k=5)
    assert_same(lazy, sdops.execute("sample_tokens", LOGITS, 7, top_k=5))


def test_errors_give_the_row_in_the_whole_batch():
    last = np.arange(9) == 8
    logits = da.from_array(np.where(last[:, None], np.nan, LOGITS), 4)
    with pytest.raises(sdops.SdopsError, match=r"logits\[8\] has NaN"):
        sdops.dask.execute("sample_tokens", logits, 0).compute()
    with pytest.raises(sdops.SdopsError, match=r"got 2.0 at top_p\[8\]"):
        sdops.dask.execute("sample_tokens", LOGITS, 0, top_p=2.0 * last, chunks=4).compute()


def test_a_graph_may_sample_tokens():
    builder = sdops.GraphBuilder()
    inputs = builder.input("logits", (None, 30)), builder.input("seeds", (None,), "int64")
    graph = builder.build({"tokens": builder.op("sample_tokens", *inputs, top_p=0.9)})
    feeds = {"logits": da.from_array(LOGITS, 4), "seeds": da.arange(9, chunks=4)}
    whole = sdops.execute("sample_tokens", LOGITS, np.arange(9), top_p=0.9)
    assert_same(sdops.dask.run(graph, feeds)["tokens"], whole)
