"""Writing small GraphDefs without TensorFlow."""

import numpy as np
from google.protobuf import text_format

from sdops.core.schemas import message_class

FLOAT, INT32 = "type: DT_FLOAT", "type: DT_INT32"


def node(name, op, *inputs, **attributes):
    """A node. An attribute is the text of its value, such as "b: true"."""
    lines = [f'name: "{name}"', f'op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    lines += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return "node {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def dims(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def tensor(name, dtype, shape, elements, *inputs):
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(shape)} }} {elements} }}"
    return node(name, "Const", *inputs, dtype=f"type: {dtype}", value=value)


def constant(name, values, *inputs):
    """An int32 or float32 constant."""
    values = np.asarray(values)
    dtype, field = (
        ("DT_INT32", "int_val") if values.dtype.kind == "i" else ("DT_FLOAT", "float_val")
    )
    return tensor(name, dtype, values.shape, f"{field}: {values.ravel().tolist()}", *inputs)


def placeholder(name, shape=None):
    known = {} if shape is None else {"shape": f"shape {{ {dims(shape)} }}"}
    return node(name, "Placeholder", dtype=FLOAT, **known)


def binary(*pieces):
    graph_def = message_class("tensorflow.GraphDef")()
    return text_format.Parse("".join(pieces), graph_def).SerializeToString()


def fetch(graph, name, **feeds):
    return graph.run(feeds, name)[name]
