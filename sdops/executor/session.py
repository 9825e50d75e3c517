"""Running a graph for a caller: names to tensors, feeds checked, plans kept."""

import itertools
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

from sdops.core.arrays import Array, as_array, convert
from sdops.core.errors import GraphError, InvalidTypeError, InvalidValueError, raise_within
from sdops.core.spec import Spec, compatible, format_shape
from sdops.executor.loop import run_plan
from sdops.executor.placement import hand_over, place_feed
from sdops.executor.plan import make_plan
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import infer_dataflow
from sdops.registry.catalog import lookup_op
from sdops.registry.platforms import find_platform

_PLANS_KEPT = 32


class Session:
    def __init__(self, dataflow: Dataflow) -> None:
        self.dataflow = dataflow
        self._plan = lru_cache(_PLANS_KEPT)(partial(make_plan, dataflow))
        self._run_numbers = itertools.count()

    @cached_property
    def _inferred(self) -> dict[str, list[Spec]]:
        return infer_dataflow(self.dataflow)

    def spec(self, ref: Ref) -> Spec | None:
        """What is known of a tensor before any run."""
        specs = self._inferred.get(ref.node, ())
        return specs[ref.output].without_value() if ref.output < len(specs) else None

    @cached_property
    def default_outputs(self) -> Mapping[str, Ref]:
        """The graph's own outputs; failing those, every output of its sinks."""
        if self.dataflow.outputs:
            return self.dataflow.outputs
        refs = [
            Ref(name, index)
            for name in self.dataflow.sinks()
            for index in range(self._output_count(name))
        ]
        return {str(ref): ref for ref in refs}

    def _output_count(self, name: str) -> int:
        node = self.dataflow.nodes.get(name)
        op = lookup_op(node.op) if node is not None and node.refusal is None else None
        if op is None:
            return 1
        if op.output_count is None and name in self._inferred:
            return len(self._inferred[name])
        return len(op.outputs)

    def run(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None,
        device: str | None,
        seed: int | None,
    ) -> dict[str, Any]:
        if outputs is None:
            fetches = self.default_outputs
            if not fetches:
                self.dataflow.schedule(self.dataflow.nodes)  # A cycle is the likely cause.
                raise GraphError("the graph has no outputs of its own; name the ones to fetch")
        else:
            refs = [(name, self.dataflow.resolve(name)) for name in outputs]
            fetches = dict(refs)
        fed = self._read_feeds(feeds)
        platform = find_platform(device, fed.values())
        fed = {ref: place_feed(array, platform) for ref, array in fed.items()}
        plan = self._plan(frozenset(fed), tuple(fetches.values()))
        values = run_plan(plan, fed, platform, RunSeeds(seed, next(self._run_numbers)))

        found = {name: values[ref] for name, ref in fetches.items() if ref in values}
        arrays = hand_over(found.values(), list(fed.values()), platform)
        return {**dict.fromkeys(fetches), **dict(zip(found, arrays, strict=True))}

    def _read_feeds(self, feeds: Mapping[str, Any]) -> dict[Ref, Array]:
        if not isinstance(feeds, Mapping):
            raise InvalidTypeError(
                f"feeds are a dict from name to array, got {type(feeds).__name__}; "
                f"the inputs are {list(self.dataflow.inputs)}"
            )
        fed = {}
        for name, value in feeds.items():
            ref = self.dataflow.resolve(name)
            try:
                if ref in fed:
                    raise InvalidValueError("the same tensor is also fed by another name")
                fed[ref] = self._read_feed(ref, value)
            except Exception as error:
                raise_within(f"feed {name!r}", error)
        return fed

    def _read_feed(self, ref: Ref, value: Any) -> Array:
        declared = self.dataflow.inputs.get(ref.node)
        spec = declared or self.spec(ref)
        if spec is None:
            if ref.node in self._inferred:
                raise GraphError(f"the node has {len(self._inferred[ref.node])} outputs")
            return as_array(value)
        array = convert(value, spec.dtype)
        # An inferred shape may rest on other tensors that are being fed, so it is not binding.
        if declared is not None and not compatible(array.shape, declared.shape):
            raise InvalidValueError(
                f"expected shape {format_shape(declared.shape)}, got {format_shape(array.shape)}"
            )
        return array
