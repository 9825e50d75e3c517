"""The table of mappings, which are the functions that translate TensorFlow ops, by op name."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import UnsupportedError
from sdops.core.spec import Spec
from sdops.graph.dataflow import StoredVariable
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.tables import NewTable
from sdops.importers.tensorflow.values import Value
from sdops.registry.catalog import find_shipped_op

# A mapping returns a tensor, a constant, a graph input, a variable or a table, and that result
# takes the TensorFlow node's name. If it is a tensor, the call that produces it must have the same
# outputs as the TensorFlow node, in the same order.
Mapping: TypeAlias = Callable[[SourceNode], Value | Array | Spec | StoredVariable | NewTable]

MAPPINGS: dict[str, Mapping] = {}
# For each TensorFlow op, the name of the module that maps it, such as "arrays".
TOPICS: dict[str, str] = {}


def maps(names: str) -> Callable[[Mapping], Mapping]:
    """Returns a decorator that registers a mapping for the space-separated ops in `names`."""

    def register(mapping: Mapping) -> Mapping:
        for name in names.split():
            if MAPPINGS.setdefault(name, mapping) is not mapping:
                raise AssertionError(f"{name} is mapped twice")
        return mapping

    return register


def rename(names: str, op: str, *, inputs: int | None = None, **arguments: Any) -> None:
    """Maps the space-separated TensorFlow ops in `names` to our `op` on the same inputs.

    `inputs` and `arguments` are as for `same_inputs`.
    """
    maps(names)(lambda node: same_inputs(node, op, inputs=inputs, **arguments))


def same_inputs(node: SourceNode, op: str, *, inputs: int | None = None, **arguments: Any) -> Value:
    """Adds a call of our `op` on the node's inputs, and returns its first output.

    The node must have `inputs` inputs or, by default, as many as `op` takes by position. Each of
    `arguments` is a plain value, or an Attribute to read from the node.
    """
    count = _input_count(op) if inputs is None else inputs
    sources = node.listed_inputs() if count is None else node.inputs(count)
    require_dtype(node, op)
    values = {
        name: node.read(*each) if isinstance(each, Attribute) else each
        for name, each in arguments.items()
    }
    return node.emit(op, *sources, **values)


def require_dtype(node: SourceNode, op: str) -> None:
    """Refuses the node if our `op` does not accept the node's dtype T."""
    allowed = _main_dtypes(op)
    dtype = node.read("T", "dtype", None) if allowed else None
    if dtype is not None and dtypes.name_of(dtype) not in allowed:
        raise UnsupportedError(f"dtype {dtypes.name_of(dtype)}")


@cache
def _input_count(op: str) -> int | None:
    """Returns how many positional inputs the op has, or None if it takes any number."""
    inputs = [each for each in find_shipped_op(op).op_def.inputs if not each.keyword_only]
    return None if any(each.variadic for each in inputs) else len(inputs)


@cache
def _main_dtypes(op: str) -> tuple[str, ...]:
    """Returns the dtypes that the op allows for its first input in a dtype group, if it has one.

    A dtype group is a set of inputs that must have the same dtype, as TensorFlow's T does.
    """
    return next(
        (tuple(each.dtypes) for each in find_shipped_op(op).op_def.inputs if each.group), ()
    )
