"""Graphs of many nodes, in each format. A node is its name, an op and its inputs."""

import numpy as np

import sdops
from sdops.core.schemas import message_class

X = np.float32([1, 2])


def chain(count):
    names = ["x", *(f"n{at}" for at in range(1, count))]
    nodes = [(b, "add", [a, "x"]) for a, b in zip(names, [*names[1:], "y"], strict=True)]
    return nodes, X * (count + 1)


def fan(count):
    """Each reads the input and a constant of its own, and one node reads them all."""
    nodes = [(f"n{at}", "add", ["x", at]) for at in range(count // 2)]
    return [*nodes, ("y", "concat", [name for name, *_ in nodes])], np.add.outer(
        range(count // 2), X
    ).ravel()


def diamonds(count):
    """There are 2^(count/3) paths through it."""
    nodes, top = [], "x"
    for at in range(count // 3):
        nodes += [(f"a{at}", "abs", [top]), (f"b{at}", "negative", [top])]
        nodes.append((top := f"c{at}", "maximum", [f"a{at}", f"b{at}"]))
    return [*nodes, ("y", "abs", [top])], X


def built(nodes, path):
    builder = sdops.GraphBuilder()
    known = {"x": builder.input("x", X.shape)}
    for name, op, inputs in nodes:
        known[name] = builder.op(op, *(known.get(x, x) for x in inputs), name=name)
    return builder.build(known["y"])


def sdg(nodes, path):
    built(nodes, path).save(path)
    return path


def graph_def(nodes, path):
    ops = {
        "add": "AddV2",
        "concat": "ConcatV2",
        "abs": "Abs",
        "negative": "Neg",
        "maximum": "Maximum",
    }
    graph = message_class("tensorflow.GraphDef")()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = "DT_FLOAT"
    graph.node.add(name="axis", op="Const").attr["value"].tensor.dtype = "DT_INT32"
    for name, op, inputs in nodes:
        for number in (x for x in inputs if isinstance(x, int)):
            tensor = graph.node.add(name=str(number), op="Const").attr["value"].tensor
            tensor.dtype = "DT_FLOAT"
            tensor.float_val.append(number)
        graph.node.add(
            name=name, op=ops[op], input=[*map(str, inputs), *["axis"] * (op == "concat")]
        )
    path.write_bytes(graph.SerializeToString())
    return path


def onnx(nodes, path):
    from onnx import TensorProto, helper

    ops = {"add": "Add", "concat": "Concat", "abs": "Abs", "negative": "Neg", "maximum": "Max"}
    x, y = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [None])] for name in "xy")
    model = helper.make_model(helper.make_graph([], "large", x, y))
    for name, op, inputs in nodes:
        for number in (x for x in inputs if isinstance(x, int)):
            model.graph.initializer.append(
                helper.make_tensor(str(number), TensorProto.FLOAT, [], [number])
            )
        node = model.graph.node.add(op_type=ops[op], input=map(str, inputs), output=[name])
        if op == "concat":
            node.attribute.append(helper.make_attribute("axis", 0))
    path.write_bytes(model.SerializeToString())
    return path
