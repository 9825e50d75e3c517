"""Finding which variables of a SavedModel or .meta file are trainable."""

import re
from collections.abc import Mapping
from dataclasses import replace

from google.protobuf.message import DecodeError

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.core.schemas import Message, message_class
from sdops.graph.dataflow import Dataflow
from sdops.importers.tensorflow.operations import parse_ref
from sdops.importers.tensorflow.saved_variables import SavedTensor, variable_named

# A checkpoint's key for a variable is the path of attributes from the root object, and then this.
_VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
# In such a path, ".." stands for "." and ".S" for "/".
_ESCAPE = re.compile(r"\.([.S])")


def with_trainable_variables(
    dataflow: Dataflow, meta_graph: Message, saved: Mapping[str, SavedTensor]
) -> Dataflow:
    """Returns the graph with its trainable float variables as its weights.

    `saved` has each variable's place in the checkpoint. The graph is returned unchanged if the file
    does not say which are trainable.
    """
    if meta_graph.object_graph_def.nodes:
        names = _trainable_objects(meta_graph.object_graph_def.nodes, saved)
    elif not {"variables", "trainable_variables"}.isdisjoint(meta_graph.collection_def):
        names = _trainable_collection(meta_graph)
    else:
        return dataflow
    variables = dataflow.variables
    found = dict.fromkeys(variable_named(dataflow, name) for name in names)
    weights = (x for x in found if x in variables and dtypes.is_float(variables[x].spec.dtype))
    return replace(dataflow, weights=tuple(weights), possible_weights=())


def _trainable_collection(meta_graph: Message) -> list[str]:
    """Returns the names of the variables in TensorFlow 1's collection of the trainable ones."""
    if "trainable_variables" not in meta_graph.collection_def:
        return []
    listed = meta_graph.collection_def["trainable_variables"].bytes_list.value
    try:
        variables = list(map(message_class("tensorflow.VariableDef").FromString, listed))
    except DecodeError as error:
        raise GraphError("its collection of trainable variables is damaged") from error
    return [parse_ref(each.variable_name).node for each in variables]


def _trainable_objects(objects: Message, saved: Mapping[str, SavedTensor]) -> list[str]:
    """Returns the names of TensorFlow 2's trainable variables, in the order of their objects."""
    children = {
        number: {child.local_name: child.node_id for child in each.children}
        for number, each in enumerate(objects)
    }

    def follow(path: str) -> int:
        """Returns the number of the object at a path from the root, or -1 if there is none."""
        number = 0
        for step in path.split("/"):
            name = _ESCAPE.sub(lambda found: found[1].replace("S", "/"), step)
            number = children.get(number, {}).get(name, -1)
        return number

    # Keras leaves a frozen layer's variables marked as trainable, and only lists them here.
    frozen = set(children.get(follow("non_trainable_variables"), {}).values())
    trainable = {number for number, each in enumerate(objects) if each.variable.trainable} - frozen
    numbers = {
        name: follow(each.name.decode(errors="replace").removesuffix(_VALUE_SUFFIX))
        for name, each in saved.items()
    }
    return sorted((name for name in numbers if numbers[name] in trainable), key=numbers.__getitem__)
