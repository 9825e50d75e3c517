"""Seeded damage that leaves a model well formed, so that it reaches the importers' mappings."""

from functools import partial

import numpy as np

from tests.robustness import damage

_SMALL = (-5, -3, -2, -1, 0, 0, 1, 2, 3, 4, 5, 9)


def _integer(rng):
    return rng.choice(_SMALL if rng.random() < 0.8 else damage.INTEGERS)


def _damage_list(rng, values, draw):
    match rng.randrange(4):
        case 0:
            del values[rng.randrange(len(values) + 1) :]
        case 1 | 2 if values:
            values[rng.randrange(len(values))] = draw()
        case _:
            values.extend(draw() for _ in range(rng.randint(1, 4)))


def _damage_onnx_attribute(rng, node):
    """The attribute may be one that the node leaves out."""
    from onnx import defs

    if not defs.has(node.op_type) or not (declared := defs.get_schema(node.op_type).attributes):
        return
    name = rng.choice(sorted(declared))
    given = next((each for each in node.attribute if each.name == name), None)
    given = given or node.attribute.add(name=name, type=int(declared[name].type))
    match declared[name].type.name:
        case "INT":
            given.i = _integer(rng)
        case "FLOAT":
            given.f = rng.choice(damage.FLOATS)
        case "STRING":
            given.s = rng.choice((b"", b"other", damage.damaged_bytes(rng, given.s)))
        case "INTS":
            _damage_list(rng, given.ints, lambda: _integer(rng))
        case "FLOATS":
            _damage_list(rng, given.floats, lambda: rng.choice(damage.FLOATS))
        case "STRINGS":
            _damage_list(rng, given.strings, lambda: rng.choice((b"", b"Tanh", b"Affine")))
        case _:
            damage.damage_message(rng, given)


def _damage_onnx_operand(rng, graph, feeds):
    """An input or initializer becomes another array, which is then stored, declared or neither."""
    from onnx import helper, numpy_helper

    arrays = {each.name: numpy_helper.to_array(each) for each in graph.initializer} | feeds
    names = [x for x in arrays if getattr(arrays[x], "dtype", np.dtype("O")).kind in "biuf"]
    if not names:
        return
    name = rng.choice(names)
    array = np.asarray(arrays[name])
    if rng.random() < 0.85:
        array = np.asarray(damage.damaged_array(rng, array))
    for listed in (graph.initializer, graph.input):
        for each in [each for each in listed if each.name == name]:
            listed.remove(each)
    feeds.pop(name, None)
    if rng.random() < 0.4:
        graph.initializer.append(numpy_helper.from_array(array, name))
        return
    shape = rng.choice((array.shape, array.shape, [None] * array.ndim, None))
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    graph.input.append(helper.make_tensor_value_info(name, code, shape))
    feeds[name] = array


def damage_onnx(rng, model, feeds):
    """Change a ModelProto's opset or a node's attributes or operands, and `feeds` to match."""
    for _ in range(rng.choice((1, 1, 2))):
        node = rng.choice(model.graph.node)
        if (choice := rng.random()) < 0.4:
            _damage_onnx_attribute(rng, node)
        elif choice < 0.5:
            names = rng.choice((node.input, node.output))
            _damage_list(rng, names, partial(rng.choice, ("", "", "extra", *node.input)))
        elif choice < 0.55:
            model.opset_import[0].version = rng.randrange(7, 24)
        else:
            _damage_onnx_operand(rng, model.graph, feeds)


def damage_tensorflow(rng, graph_def, feeds):
    """Change an attribute of a GraphDef's node, or one of `feeds`."""
    values = [node.attr[name] for node in graph_def.node for name in sorted(node.attr)]
    values = [each for each in values if not each.HasField("type")]
    if feeds and (not values or rng.random() < 0.2):
        name = rng.choice(list(feeds))
        feeds[name] = damage.damaged_array(rng, np.asarray(feeds[name]))
    elif values:
        value = rng.choice(values)
        if value.HasField("i"):
            value.i = _integer(rng)
        elif value.list.i:
            _damage_list(rng, value.list.i, lambda: _integer(rng))
        else:
            damage.damage_message(rng, value)
