"""Every op that a program can run, on its samples, with each size of each input left open."""

import numpy as np
import pytest

import sdops
from sdops.compiler.view_ops import VIEW_OPS
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.registry.dispatch import unpack
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, each, samples

# These are replaced by other ops as the graph is compiled.
EXPANDED = {"lstmBlock", "einsum", "biasadd", "l2_loss", "sigmoid_grad", "realdiv_bp"}


@pytest.mark.slow
@each([case for case in ALL_CASES if case.op in {*LOWERINGS, *VIEW_OPS, *EXPANDED}])
def test_an_op_on_open_sizes(case, compiling):
    for call in samples(case):
        builder, feeds = sdops.GraphBuilder(), {}

        def fed(array, builder=builder, feeds=feeds):
            feeds[name := f"input_{len(feeds)}"] = array
            return builder.input(name, [None] * array.ndim, array.dtype)

        with about(call), np.errstate(all="ignore"):
            want = unpack(case.reference(*call.inputs, **call.arguments))
            opened = call.map(fed)
            counts = {"count": len(want)} if case.op in ("unstack", "split_v") else {}
            outputs = unpack(builder.op(case.op, *opened.inputs, **opened.arguments | counts))
            got = builder.build().run(feeds, [y.name for y in outputs])
            assert_same(list(got.values()), want, case.tolerance)
