"""The table of mappings by TensorFlow op name, and the functions that add rows to it."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import UnsupportedError
from sdops.core.spec import Spec
from sdops.graph.dataflow import StoredVariable
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.values import Value
from sdops.registry.catalog import find_shipped_op

# A mapping returns a tensor, a constant, a graph input or a variable, which takes the TensorFlow
# node's name. The call that gives the tensor must have the node's outputs, in the same order.
Mapping: TypeAlias = Callable[[SourceNode], Value | Array | Spec | StoredVariable]

MAPPINGS: dict[str, Mapping] = {}
# The module of mappings that each op is in.
TOPICS: dict[str, str] = {}


def maps(names: str) -> Callable[[Mapping], Mapping]:
    """Decorator: register the mapping for these TensorFlow ops, named with spaces between."""

    def register(mapping: Mapping) -> Mapping:
        for name in names.split():
            if MAPPINGS.setdefault(name, mapping) is not mapping:
                raise AssertionError(f"{name} is mapped twice")
        return mapping

    return register


def rename(names: str, op: str, *, inputs: int | None = None, **arguments: Any) -> None:
    """Map these TensorFlow ops to `op` on the same inputs. See `same_inputs` for the rest."""
    maps(names)(lambda node: same_inputs(node, op, inputs=inputs, **arguments))


def same_inputs(node: SourceNode, op: str, *, inputs: int | None = None, **arguments: Any) -> Value:
    """Call `op` on the node's inputs. There must be as many as `op` has, or else `inputs`.

    Each argument is a plain value, or an Attribute to read from the node.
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
    """Refuse the node if `op` is limited to dtypes that the node's T is not among."""
    allowed = _main_dtypes(op)
    dtype = node.read("T", "dtype", None) if allowed else None
    if dtype is not None and dtypes.name_of(dtype) not in allowed:
        raise UnsupportedError(f"dtype {dtype}")


@cache
def _input_count(op: str) -> int | None:
    """Returns how many positional inputs the op has, or None if it takes any number."""
    inputs = [each for each in find_shipped_op(op).op_def.inputs if not each.keyword_only]
    return None if any(each.variadic for each in inputs) else len(inputs)


@cache
def _main_dtypes(op: str) -> tuple[str, ...]:
    """Returns the dtypes allowed for the op's first input that has a dtype group."""
    return next(
        (tuple(each.dtypes) for each in find_shipped_op(op).op_def.inputs if each.group), ()
    )
