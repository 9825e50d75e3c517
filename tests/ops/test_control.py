"""Branches, loops and variables, in graphs that are built."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops

X = np.float32([1, 2])


def graph_of(op, *others, **arguments):
    """One op on a vector."""
    builder = sdops.GraphBuilder()
    return builder.build(builder.op(op, builder.input("x", (None,)), *others, **arguments))


def is_short():
    builder = sdops.GraphBuilder()
    return builder.build(builder.op("less", builder.op("size", builder.input("x", (None,))), 5))


def test_only_the_chosen_branch_runs():
    branches = {"then_branch": graph_of("negative"), "else_branch": graph_of("gather", [9])}
    assert sdops.execute("if_else", True, X, **branches).tolist() == [-1, -2]
    with pytest.raises(sdops.SdopsError, match=r"else_branch.*gather.*9"):
        sdops.execute("if_else", False, X, **branches)


@pytest.mark.parametrize(("index", "factor"), [(0, 2), (1, 3), (2, 4), (3, 4), (-1, 4)])
def test_a_case_out_of_range_takes_the_last_branch(index, factor):
    branches = [graph_of("multiply", each) for each in (2, 3, 4)]
    assert sdops.execute("case", index, X, branches=branches).tolist() == [factor, 2 * factor]


@pytest.mark.parametrize(("start", "length"), [(1, 8), (3, 6), (5, 5)])
def test_a_loop_whose_shape_grows(start, length):
    graphs = {"condition": is_short(), "body": graph_of("tile", [2])}
    assert sdops.execute("while_loop", np.ones(start, "f"), **graphs).tolist() == [1] * length


def test_graphs_that_do_not_fit():
    builder, same, whole = sdops.GraphBuilder(), graph_of("abs"), graph_of("cast", dtype="int32")
    with pytest.raises(sdops.SdopsError, match="one type"):
        builder.op("if_else", True, X, then_branch=same, else_branch=whole)
    with pytest.raises(sdops.SdopsError, match="one type"):
        builder.op("while_loop", X, condition=is_short(), body=whole)
    with pytest.raises(sdops.SdopsError, match="condition must be bool"):
        builder.op("while_loop", X, condition=same, body=same)
    with pytest.raises(sdops.SdopsError, match="is given 2 operands"):
        builder.op("case", 0, X, X, branches=[same])


def counter():
    """It adds a step to its variable, and then fails if the step was negative."""
    builder = sdops.GraphBuilder()
    count, step = builder.variable(0, "int32", name="count"), builder.input("step", (), "int32")
    more = builder.op("add", builder.op("read_variable", count), step)
    assigned = builder.op("assign_variable", count, more)
    builder.op("Assert", builder.op("greater_equal", step, 0), after=[assigned], name="check")
    return builder.build({"now": builder.op("read_variable", assigned, after=["check"])})


def test_a_failed_run_assigns_nothing():
    graph = counter()
    assert graph.run({"step": 2}) == {"now": 2}
    with pytest.raises(sdops.SdopsError, match="assertion failed"):
        graph.run({"step": -1})
    assert graph.run({"step": 3}) == {"now": 5}


def test_runs_that_assign_take_turns():
    graph = counter()
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: int(graph.run({"step": 1})["now"]), range(200))
    assert sorted(seen) == list(range(1, 201))
