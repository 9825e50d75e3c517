"""The table of mappings, by TensorFlow's op names, and the means to write one."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import Attribute, Definition, SourceNode
from sdops.registry.catalog import find_shipped_op
from sdops.registry.names import shipped_key

# Gives what the node's own name stands for, with the node's outputs in the same order.
Mapping: TypeAlias = Callable[[SourceNode], Definition]

MAPPINGS: dict[str, Mapping] = {}
# The module of mappings that each op is in.
TOPICS: dict[str, str] = {}


def maps(names: str) -> Callable[[Mapping], Mapping]:
    """Decorator: the mapping for these TensorFlow ops, whose names are separated by spaces."""

    def register(mapping: Mapping) -> Mapping:
        for name in names.split():
            if MAPPINGS.setdefault(name, mapping) is not mapping:
                raise AssertionError(f"{name} is mapped twice")
        return mapping

    return register


def call(op: str, *inputs: Ref, **named: Any) -> Node:
    """A call of one of our ops, written as for `execute`."""
    keyword_inputs = {name: each for name, each in named.items() if isinstance(each, Ref)}
    arguments = {name: each for name, each in named.items() if name not in keyword_inputs}
    return Node(shipped_key(op), inputs, keyword_inputs, arguments)


def rename(names: str, op: str, *, inputs: int | None = None, **arguments: Any) -> None:
    """A table row: these TensorFlow ops are `op`. The rest is as for `same_inputs`."""
    maps(names)(lambda node: same_inputs(node, op, inputs=inputs, **arguments))


def same_inputs(node: SourceNode, op: str, *, inputs: int | None = None, **arguments: Any) -> Node:
    """A call of `op` on the node's inputs, of which there are as many as `op` has, or `inputs`.

    An argument is a value or an Attribute.
    """
    count = _input_count(op) if inputs is None else inputs
    sources = node.listed_inputs() if count is None else node.inputs(count)
    require_dtype(node, op)
    values = {
        name: node.read(*each) if isinstance(each, Attribute) else each
        for name, each in arguments.items()
    }
    return call(op, *sources, **values)


def require_dtype(node: SourceNode, op: str) -> None:
    """Refuse the node if `op` is limited to dtypes that the node's T is not among."""
    allowed = _main_dtypes(op)
    dtype = node.read("T", "dtype", None) if allowed else None
    if dtype is not None and dtypes.name_of(dtype) not in allowed:
        raise UnsupportedError(f"dtype {dtype}")


@cache
def _input_count(op: str) -> int | None:
    inputs = [each for each in find_shipped_op(op).op_def.inputs if not each.keyword_only]
    return None if any(each.variadic for each in inputs) else len(inputs)


@cache
def _main_dtypes(op: str) -> tuple[str, ...]:
    return next(
        (tuple(each.dtypes) for each in find_shipped_op(op).op_def.inputs if each.group), ()
    )
