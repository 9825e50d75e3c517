"""Control flow and functions as tools leave them, and as TensorFlow would never write them."""

import pytest

import sdops
from sdops.core.errors import GraphError, InvalidValueError, UnsupportedError
from tests.importers.text import FLOAT, INT32, constant, fetch, node, placeholder, tensor

BOOL = "type: DT_BOOL"
X, P, Q = placeholder("x"), *(node(name, "Placeholder", dtype=BOOL) for name in "pq")
SWITCH = X + P + node("s", "Switch", "x", "p")
SIDES = SWITCH + node("low", "Neg", "s") + node("high", "Square", "s:1")


def test_a_merge_gives_the_index_of_its_live_input(load):
    graph = load(SIDES, node("m", "Merge", "high", "low"))
    assert list(graph.outputs) == ["m"]
    assert list(graph.run({"x": 3, "p": True}, ["m", "m:1"]).values()) == [9, 0]
    assert list(graph.run({"x": 3, "p": False}, ["m:0", "m:1"]).values()) == [-3, 1]


@pytest.mark.parametrize("name", ["high", "s:1"])
def test_a_dead_tensor_is_an_error(load, name):
    graph = load(SIDES)
    assert fetch(graph, name, x=1, p=True) == 1
    with pytest.raises(InvalidValueError, match="'s:1' is on a branch that was not taken"):
        fetch(graph, name, x=1, p=False)


def test_a_merge_whose_other_branch_was_pruned(load):
    graph = load(SWITCH, node("low", "Neg", "s"), node("m", "Merge", "low"), node("y", "Abs", "m"))
    assert graph.run({"x": 2, "p": False}) == {"y": 2}
    with pytest.raises(InvalidValueError, match="not taken"):
        graph.run({"x": 2, "p": True})


def test_a_loose_end_in_a_branch_is_no_default_output(load):
    graph = load(SIDES, node("m", "Merge", "low", "high"), node("end", "Neg", "high"))
    assert graph.run({"x": 3, "p": False}) == {"m": -3}
    assert fetch(graph, "end", x=3, p=True) == -9


def test_a_branch_that_was_folded_to_a_constant(load):
    graph = load(SWITCH, constant("c", 7.0), node("m", "Merge", "c", "s:1"))
    assert [fetch(graph, "m", x=3, p=p) for p in (False, True)] == [7, 3]


def test_a_control_input_as_the_pivot(load):
    graph = load(
        SWITCH,
        *(node(f"pivot{at}", "Identity", f"s:{at}") for at in (0, 1)),
        *(constant(f"c{at}", 5.0 + at, f"^pivot{at}") for at in (0, 1)),
        node("m", "Merge", "c0", "c1"),
    )
    assert [fetch(graph, "m", x=0, p=p) for p in (False, True)] == [5, 6]


def test_one_merge_for_nested_switches(load):
    graph = load(
        SIDES, Q, node("t", "Switch", "high", "q"), node("top", "Neg", "t:1"),
        node("m", "Merge", "low", "t", "top"),
    )  # fmt: skip
    results = [graph.run({"x": 3, "p": p, "q": q}, ["m", "m:1"]) for p, q in zip(
        [False, False, True, True], [False, True] * 2, strict=True
    )]  # fmt: skip
    assert [list(each.values()) for each in results] == [[-3, 0], [-3, 0], [9, 1], [-9, 2]]


def test_a_constant_rules_a_branch_out_unless_it_is_fed(load):
    graph = load(
        X, tensor("p", "DT_BOOL", [], ""), node("s", "Switch", "x", "p"),
        node("odd", "Mystery", "s:1"), node("m", "Merge", "s", "odd"),
    )  # fmt: skip
    assert fetch(graph, "m", x=2) == 2
    with pytest.raises(UnsupportedError, match="Mystery, at node 'odd'"):
        fetch(graph, "m", x=2, p=False)


def test_a_long_chain_of_conds_on_one_pivot(load):
    layers = [
        node(f"s{at}", "Switch", f"m{at}", "p")
        + node(f"a{at}", "Add", f"s{at}:1", "one")
        + node(f"m{at + 1}", "Merge", f"s{at}", f"a{at}")
        for at in range(400)
    ]
    pivot = SWITCH + node("pivot", "Identity", "s:1") + constant("one", 1.0, "^pivot")
    graph = load(pivot, constant("m0", 0.0), *layers)
    assert [fetch(graph, "m400", x=0, p=p) for p in (False, True)] == [0, 400]


def loop(condition="LoopCond"):
    return [
        X,
        constant("limit", 100.0),
        node("enter", "Enter", "x", frame_name='s: "f"'),
        node("merge", "Merge", "enter", "next"),
        node("less", "Less", "merge", "limit"),
        node("cond", condition, "less"),
        node("switch", "Switch", "merge", "cond"),
        node("double", "Add", "switch:1", "switch:1"),
        node("next", "NextIteration", "double"),
        node("y", "Exit", "switch"),
    ]


def test_a_loop_that_reads_a_constant_from_outside(load):
    assert load(*loop()).run({"x": 3}) == {"y": 192}


def test_a_loop_that_makes_no_sense_stops_only_what_needs_it(load):
    graph = load(*loop("Identity"), node("z", "Neg", "x"))
    assert fetch(graph, "z", x=1) == -1
    with pytest.raises(UnsupportedError, match="a loop with 0 conditions"):
        fetch(graph, "y", x=1)


@pytest.mark.parametrize("position", range(2, 10))
def test_a_loop_with_a_node_spoilt(load, position):
    nodes = loop()
    name = nodes[position].split('"')[1]
    nodes[position] = node(name, nodes[position].split('"')[3])
    with pytest.raises(sdops.SdopsError):
        fetch(load(*nodes), "y", x=3)


def function(name, *nodes, result, inputs='name: "a"', more="", attr=""):
    signature = f'name: "{name}" input_arg {{ {inputs} }} output_arg {{ name: "out" }} {attr}'
    body = "".join(nodes).replace("node {", "node_def {")
    return f'function {{ signature {{ {signature} }} {body} ret {{ key: "out" value: "{result}" }} {more} }}'  # noqa: E501


def library(*functions):
    return f"library {{ {' '.join(functions)} }}"


def call(name, callee, *inputs):
    return node(name, "PartitionedCall", *inputs, f=f'func {{ name: "{callee}" }}')


def test_calls_by_name_and_attribute_placeholders(load):
    declared = 'attr { name: "U" default_value { type: DT_INT64 } }'
    cast = node("c", "Cast", "a", DstT='placeholder: "U"')
    graph = load(
        X,
        node("narrow", "outer", "x", V=INT32),
        node("wide", "inner", "x"),
        library(
            function("inner", cast, result="c:y:0", attr=declared),
            function(
                "outer",
                node("i", "inner", "a", U='placeholder: "V"'),
                result="i:out:0",
                attr='attr { name: "V" }',
            ),
        ),
    )
    assert [str(each.dtype) for each in graph.run({"x": 2.5}).values()] == ["int32", "int64"]


def test_an_argument_that_is_a_list(load):
    total = node("sum", "AddN", "a", N='placeholder: "N"')
    listed = {"inputs": 'name: "a" number_attr: "N"', "attr": 'attr { name: "N" }'}
    adding = library(function("f", total, result="sum:sum:0", **listed))
    assert fetch(load(X, node("y", "f", "x", "x", "x", N="i: 3"), adding), "y", x=2) == 6


@pytest.mark.parametrize("more", ['control_ret { key: "k" value: "check" }', ""])
def test_a_call_runs_its_control_outputs(load, more):
    checked = library(function("f", node("check", "Assert", "a"), result="a", more=more))
    graph = load(P, X, call("y", "f", "p"), node("z", "Neg", "x", "^y"), checked)
    assert graph.run({"p": True, "x": 1}, ["y", "z"]) == {"y": True, "z": -1}
    for name in "yz":
        with pytest.raises(InvalidValueError, match=r"node 'y/check' \(Assert\)"):
            fetch(graph, name, p=False, x=1)


def test_a_call_waits_for_its_control_inputs(load):
    fixed = library(function("f", constant("c", 1.0), result="c:output:0"))
    graph = load(P, X, node("check", "Assert", "p"), call("y", "f", "x", "^check"), fixed)
    assert fetch(graph, "y", p=True) == 1
    with pytest.raises(InvalidValueError, match="node 'check'"):
        fetch(graph, "y", p=False)


def doubling(at):
    calls = call("b", f"f{at + 1}", "a") + call("c", f"f{at + 1}", "b:output:0")
    return function(f"f{at}", calls, result="c:output:0")


def deepening(at):
    return function(f"f{at}", call("b", f"f{at + 1}", "a"), result="b:output:0")


@pytest.mark.parametrize(
    ("functions", "pattern"),
    [
        ([deepening(0), function("f1", node("b", "f0", "a"), result="b:out:0")], "is recursive"),
        ([*map(doubling, range(60)), function("f60", result="a")], "inlined_nodes is 1,000,000"),
        ([*map(deepening, range(1200)), function("f1200", result="a")], "nest too deep"),
        ([], "'f0' is not in the graph's library"),
    ],
    ids=["recursive", "exponential", "deep", "missing"],
)
def test_a_call_that_cannot_be_inlined(load, functions, pattern):
    graph = load(X, call("y", "f0", "x"), node("z", "Neg", "x"), library(*functions))
    assert fetch(graph, "z", x=1) == -1
    with pytest.raises(UnsupportedError, match=pattern):
        fetch(graph, "y", x=1)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (call("y", "f", "x", "x"), "takes 1 inputs, got 2"),
        (call("y", "f", "x") + node("z", "Neg", "y:1"), "needs 'y:1'"),
        (node("y", "If", "x", "x", then_branch='func { name: "f" }'), "'else_branch' is missing"),
        (node("y", "Switch", "x"), "takes 2 inputs"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), "cycle"),
    ],
)
def test_a_malformed_graph(load, text, pattern):
    with pytest.raises(GraphError, match=pattern):
        load(X, text, library(function("f", result="a")))


def test_if_takes_a_number_as_its_condition(load):
    branches = {"then_branch": 'func { name: "f" }', "else_branch": 'func { name: "g" }'}
    functions = library(function("f", result="a"), function("g", constant("c", 9.0), result="c"))
    graph = load(X, node("y", "If", "x", "x", Tcond=FLOAT, **branches), functions)
    assert [fetch(graph, "y", x=x).tolist() for x in (2, 0, [0], [])] == [2, 9, [0], 9]


@pytest.mark.parametrize(
    ("op", "reason"),
    [("ReadFile", "touches files"), ("SaveV2", "touches files"), ("EagerPyFunc", "runs Python")],
)
def test_files_and_python_are_refused(load, op, reason):
    with pytest.raises(UnsupportedError, match=rf"{op} \(it {reason}\)"):
        fetch(load(X, node("y", op, "x")), "y", x=1)


@pytest.mark.parametrize("version", ["", "V2"])
def test_older_tensor_arrays_start_from_a_constant_flow(load, version):
    def op(name, kind, *inputs):
        return node(name, f"TensorArray{kind}{version}", "a", *inputs, dtype=FLOAT)

    graph = load(
        X, P, constant("flow", 0.0), constant("two", 2), constant("zero", 0),
        constant("both", [1, 0]), constant("ones", [1, 1]),
        node("a", f"TensorArray{version}", "two", dtype=FLOAT),
        node("s", "Switch", "flow", "p"),
        op("scattered", "Scatter", "both", "x", "s:1"),
        op("split", "Split", "x", "ones", "s"),
        node("m", "Merge", "scattered", "split"),
        op("first", "Read", "zero", "m"),
        op("gathered", "Gather", "both", "m"),
        op("size", "Size", "m"),
        op("written", "Write", "zero", "x", "m"),
        op("joined", "Concat", "written"),
        node("unpacked", "TensorArrayUnpack", "a", "x", "flow"),
        node("packed", "TensorArrayPack", "a", "unpacked"),
        node("close", f"TensorArrayClose{version}", "a"),
    )  # fmt: skip
    got = graph.run({"x": [5, 6], "p": True}, ["first", "gathered", "size", "packed"])
    assert [each.tolist() for each in got.values()] == [6, [5, 6], 2, [5, 6]]
    got = graph.run({"x": [5, 6], "p": False}, ["joined", "joined:1", "close"])
    assert [got["joined"].tolist(), got["joined:1"].tolist()] == [[5, 6, 6], [2, 1]]


def test_a_write_that_only_a_control_input_orders_is_refused(load):
    graph = load(
        X, constant("one", 1), constant("zero", 0),
        node("a", "TensorArrayV3", "one", dtype=FLOAT, element_shape="shape { }"),
        node("write", "TensorArrayWriteV3", "a", "zero", "x", "a:1"),
        node("y", "TensorArrayReadV3", "a", "zero", "a:1", "^write"),
    )  # fmt: skip
    with pytest.raises(UnsupportedError, match="its flow is dropped"):
        fetch(graph, "y", x=1)


def test_the_oldest_variable_has_no_shape(load):
    variable = node("v", "Variable", dtype=FLOAT, shape="shape { }")
    graph = load(X, variable, node("set", "Assign", "v", "x"), node("r", "RefIdentity", "v"))
    with pytest.raises(InvalidValueError, match="variable 'v' has no value yet"):
        fetch(graph, "r")
    fetch(graph, "set", x=[1, 2])
    assert fetch(graph, "r").tolist() == [1, 2]
