"""Propagation of partly known shapes through a graph's shape arithmetic.

A Spec's value is either wholly known or unknown, so one unknown size in a shape tensor, such as the
batch size, would leave every size of a reshape's output unknown. Here each unknown entry of a shape
tensor gets a code, which is a huge negative number. The ops that only move elements are then run on
those codes.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.spec import Spec
from sdops.graph.dataflow import Ref
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.platforms import CPU
from sdops.registry.traits import Trait

_FIRST_CODE = -(2**62)
_MAX_ENTRIES = 64


def _could_hold_shape(spec: Spec) -> bool:
    """True for a small int32 or int64 array whose own shape is known."""
    is_fixed = spec.kind == "array" and None not in (spec.shape or ())
    count = shapes.element_count(spec.shape) if is_fixed else None
    return count is not None and count <= _MAX_ENTRIES and spec.dtype in (np.int32, np.int64)


class ShapePropagator:
    """Tracks the partly known shape tensors of one graph. It must see the nodes in order."""

    def __init__(self, spec_of: Callable[[Ref], Spec]) -> None:
        self._spec_of = spec_of
        self._partly_known: dict[Ref, Array] = {}
        self._codes: dict[Hashable, int] = {}

    def refine(self, name: str, op: Op, call: Call, specs: list[Spec]) -> list[Spec]:
        """Returns a node's output Specs, with any sizes or values that the tracking adds."""
        if Trait.SHAPE_FROM_INPUT in op.traits:
            specs = [self._with_known_sizes(op, call, specs[0])]
        if not all(spec.value is None and _could_hold_shape(spec) for spec in specs):
            return specs
        for at, entries in enumerate(self._output_entries(op, call)):
            if (entries > _FIRST_CODE).all():
                specs[at] = Spec.of(entries.astype(specs[at].dtype))
            else:
                self._partly_known[Ref(name, at)] = entries
        return specs

    def _code(self, *key: Hashable) -> int:
        """Returns the code of an unknown number. Equal keys have equal codes."""
        return self._codes.setdefault(key, _FIRST_CODE - len(self._codes))

    def _shape(self, ref: Ref) -> list[int]:
        """Returns a tensor's shape, with a code for each unknown size."""
        sizes = enumerate(self._spec_of(ref).shape or ())
        return [self._code("axis", ref, axis) if size is None else size for axis, size in sizes]

    def _entries(self, ref: Ref) -> Array:
        """Returns a tensor's elements, with a code for each unknown element."""
        spec = self._spec_of(ref)
        if spec.value is not None:
            return spec.value.astype(np.int64)
        if ref in self._partly_known:
            return self._partly_known[ref]
        sizes = [size or 0 for size in spec.shape or ()]
        codes = [self._code("entry", ref, at) for at in range(math.prod(sizes))]
        return np.array(codes, np.int64).reshape(sizes)

    def _output_entries(self, op: Op, call: Call) -> list[Array]:
        """Returns the elements of each output, or an empty list if they cannot be tracked."""
        if op.name == "shape_of":
            return [np.array(self._shape(call.inputs[0]), np.int64)]
        keeps_entries = Trait.IDENTITY in op.traits or op.name == "cast"
        if not (call.inputs and (keeps_entries or Trait.MOVES in op.traits)):
            return []
        data = call.inputs if op.op_def.inputs[0].variadic else call.inputs[:1]
        if not all(_could_hold_shape(self._spec_of(ref)) for ref in data):
            return []
        if keeps_entries:
            return list(map(self._entries, data))
        others = [*call.inputs[len(data) :], *call.keyword_inputs.values()]
        if any(ref is not None and self._spec_of(ref).value is None for ref in others):
            return []
        return dispatch.run(op, call.map(self._entries), CPU)

    def _with_known_sizes(self, op: Op, call: Call, spec: Spec) -> Spec:
        """Returns the output's Spec, with the known sizes of the `shape` input merged in."""
        names = (each.name for each in op.op_def.inputs)
        ref = (dict(zip(names, call.inputs, strict=False)) | call.keyword_inputs).get("shape")
        if ref not in self._partly_known or self._partly_known[ref].shape != (spec.rank,):
            return spec
        entries = self._partly_known[ref].tolist()
        # In a reshape, 0 may mean "copy the input's size", so it counts as unknown.
        sizes = [size if size > 0 else None for size in entries]
        if op.name == "reshape" and -1 in entries and 0 not in entries:
            sizes[entries.index(-1)] = self._inferred_size(call.inputs[0], entries)
        return Spec(shapes.merge("sizes", spec.shape, tuple(sizes)), spec.dtype)

    def _inferred_size(self, x: Ref, entries: list[int]) -> int | None:
        """Returns the size that -1 stands for in a reshape, if the unknown sizes cancel."""
        both = self._shape(x), [size for size in entries if size != -1]
        before, after = (Counter(size for size in each if size < 0) for each in both)
        if before != after or self._spec_of(x).shape is None:
            return None
        total, given = (math.prod(size for size in each if size >= 0) for each in both)
        return total // given
