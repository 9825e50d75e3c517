"""Telling an invalid node from a bug in its mapping, once the mapping has raised an exception.

A mapping is the function that translates one ONNX op, and it may assume that its node follows
ONNX's specification. Nodes are not validated beforehand, because many invalid ones can be
translated all the same, or fail only if a run needs them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sdops.core.spec import Spec, format_shape
from sdops.importers.onnx.tensors import tensor_type_name

# The ranks of the inputs whose values mappings read, by the names that the schemas give them.
_RANKS = {
    **dict.fromkeys(("delta", "max", "min", "position", "ratio"), 0),
    **dict.fromkeys(("axes", "ends", "pads", "scales", "sizes", "starts", "steps"), 1),
}


def find_violation(
    schema: Any, inputs: Sequence[Spec | None], attributes: Mapping[str, Any]
) -> str | None:
    """Returns a description of how a node breaks the specification, or None if none is found."""
    formal = list(schema.inputs)
    formal += formal[-1:] * (len(inputs) - len(formal))  # The last may be variadic.
    given = [
        (each, spec)
        for each, spec in zip(formal, inputs, strict=False)
        if spec is not None and spec.kind != "unknown"
    ]
    violations = [found for pair in given for found in _input_violations(*pair)]
    if "strides" in schema.attributes:
        counts = dict(_spatial_ranks({each.name: spec for each, spec in given}, attributes))
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{count:g} for {name}" for name, count in counts.items())
            violations.append(f"the number of spatial axes must agree, but is {listed}")
    return violations[0] if violations else None


def _input_violations(formal: Any, spec: Spec) -> Iterator[str]:
    """Yields a message for each way in which an input's type or rank breaks the schema."""
    name = tensor_type_name(spec.dtype)
    name = f"seq({name})" if spec.kind == "list" else name
    if name not in formal.types and f"optional({name})" not in formal.types:
        yield f"input {formal.name!r} cannot be {spec}"
    rank = _RANKS.get(formal.name)
    if rank is not None and spec.rank not in (None, rank):
        yield f"input {formal.name!r} must have rank {rank}, got shape {format_shape(spec.shape)}"


def _spatial_ranks(
    inputs: Mapping[str, Spec], attributes: Mapping[str, Any]
) -> Iterator[tuple[str, float]]:
    """Yields each input's or attribute's name, and the number of spatial axes that it implies.

    This is for ops with a sliding window, such as convolution and pooling.
    """
    for name, spec in inputs.items():
        if name in ("X", "x", "W", "w") and spec.rank is not None:
            yield name, spec.rank - 2
        elif name in ("image_shape", "block_shape") and spec.shape and spec.shape[0] is not None:
            yield name, spec.shape[0]
    for name in ("kernel_shape", "strides", "dilations", "pads"):
        if isinstance(attributes.get(name), tuple) and attributes[name]:
            yield name, len(attributes[name]) / (2 if name == "pads" else 1)
