"""Running a graph from given feeds to given outputs: checking feeds and handing back results."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

from numpy import ndarray

from sdops.compiler import passes
from sdops.compiler.backend import find_backend
from sdops.compiler.options import Options
from sdops.compiler.outline import Outline, make_outline
from sdops.compiler.region import whole_region
from sdops.core import strings
from sdops.core.arrays import Array, as_array, convert
from sdops.core.caching import cached_property
from sdops.core.collector import collector_paused
from sdops.core.containers import ArrayList, Variable, arrays_in
from sdops.core.dtypes import STRING
from sdops.core.errors import InvalidValueError, internal_errors, raise_within
from sdops.core.spec import Spec, VariableSpec, compatible, format_shape
from sdops.executor.nested import PlannedGraph
from sdops.executor.placement import place_feed, results_for_caller
from sdops.executor.planner import Planner
from sdops.executor.python_values import find_conversion
from sdops.executor.state import State
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import Dataflow, Ref
from sdops.registry.platforms import CPU, Platform, find_platform


class Feed:
    """A tensor that is fed under `name`, and the Spec that its values must have.

    `usual` is the Spec of the constant or variable that the feed stands in for. A plan keeps its
    sizes fixed for a value that has them, since kernels are chosen by the sizes of weights.
    """

    def __init__(self, name: str, ref: Ref, spec: Spec, usual: Spec | None = None) -> None:
        self.name, self.ref, self.spec, self.usual = name, ref, spec, usual or spec
        # A caller's array of objects must be read, to learn whether it holds strings.
        is_plain = spec.kind == "array" and spec.dtype != STRING
        self._dtype, self._rank = spec.dtype if is_plain else None, spec.rank
        axes = [axis for axis, size in enumerate(spec.shape or ()) if size is not None]
        self._fixed_sizes: Any = itemgetter(*axes) if axes else len
        self._expected = self._fixed_sizes(spec.shape or ())

    def is_ready(self, x: Any) -> bool:
        """True for a NumPy array that needs no conversion. This is quicker than `read`."""
        return (
            type(x) is ndarray
            and x.dtype is self._dtype
            and (
                self._rank is None
                or (x.ndim == self._rank and self._fixed_sizes(x.shape) == self._expected)
            )
        )

    def read(self, value: Any) -> Any:
        """Returns a fed value converted to the tensor's kind and dtype, with its shape checked."""
        spec = self.spec
        try:
            if spec.kind == "unknown":
                return as_array(value)
            if spec.kind == "list":
                entries = ArrayList.of(value, spec.dtype).map(self._fitted)
                return replace(entries, dtype=spec.dtype, element_shape=spec.shape)
            if spec.kind == "variable":  # The feed replaces the variable for this run only.
                array = self._fitted(value)
                shape = array.shape if array.shape == self.usual.shape else None
                return Variable(self.ref.node, VariableSpec(shape, spec.dtype), array)
            return self._fitted(value)
        except Exception as error:
            raise_within(f"feed {self.name!r}", error)

    def _fitted(self, value: Any) -> Array:
        array, shape = convert(value, self.spec.dtype), self.spec.shape
        if not compatible(array.shape, shape):
            raise InvalidValueError(
                f"expected shape {format_shape(shape)}, got {format_shape(array.shape)}"
            )
        return array


def _decoded(result: Any) -> Any:
    """Returns a result, which is an array or a list of them, with `str` in place of `bytes`."""
    if type(result) is list:
        return list(map(_decoded, result))
    return strings.decoded(result) if result is not None and result.dtype.hasobject else result


class Endpoint:
    """The runs of a graph that have the same feeds and outputs, with their plans."""

    def __init__(
        self,
        dataflow: Dataflow,
        feeds: Sequence[Feed],
        fetches: Mapping[str, Ref],
        state: State,
        constant_cache: MutableMapping[Any, Any],
    ) -> None:
        self._dataflow, self._feeds = dataflow, feeds
        self._state, self._constant_cache = state, constant_cache
        self._has_variables = bool(dataflow.variables)
        fed = {each.ref for each in feeds}
        found = {name: find_conversion(dataflow, ref, fed) for name, ref in fetches.items()}
        self._fetches = {name: x.source if x else fetches[name] for name, x in found.items()}
        self._conversions = [(name, each.function) for name, each in found.items() if each]
        self.planners: dict[Any, Planner] = {}

    @cached_property
    def _outline(self) -> Outline:
        fed = [each.ref for each in self._feeds]
        with collector_paused(), internal_errors():
            return make_outline(self._dataflow, fed, list(self._fetches.values()))

    def run(
        self,
        feeds: Mapping[str, Any],
        device: str | None,
        seeds: RunSeeds,
        optimize: bool,
        step_hook: Any,
    ) -> dict[str, Any]:
        """Runs the graph on `feeds`, whose names are those of this endpoint's, in order."""
        given = list(feeds.values())
        if device is None and all(map(Feed.is_ready, self._feeds, given)):
            platform = CPU
        else:
            given = list(map(Feed.read, self._feeds, given))
            platform = find_platform(device, arrays_in(given))
            given = [place_feed(each, platform) for each in given]
        if self._has_variables:
            outline = self._outline
            run = partial(self._run_with_variables, given, platform, seeds, optimize, step_hook)
            values, shared = self._state.transact(outline.variables, outline.assigns, run)
        else:
            values, shared = self._planner(platform, optimize, False).run(given, seeds, step_hook)
        results = dict(zip(self._fetches, values))  # noqa: B905 (the check takes time)
        if shared:
            pairs = enumerate(results.items())
            found = {name: x for at, (name, x) in pairs if at in shared and x is not None}
            others = [*arrays_in(given), *(x for at, x in enumerate(values) if at not in shared)]
            try:
                arrays = results_for_caller(found.values(), others, platform)
            except Exception as error:
                raise_within("copying the results", error)
            if self._dataflow.decodes_strings:
                arrays = list(map(_decoded, arrays))
            results.update(zip(found, arrays, strict=True))
        for name, convert_result in self._conversions:
            results[name] = convert_result(results[name])
        return results

    def _run_with_variables(
        self,
        given: list[Any],
        platform: Platform,
        seeds: RunSeeds,
        optimize: bool,
        step_hook: Any,
        variables: list[Variable],
    ) -> tuple[list[Any], frozenset[int]]:
        initial = self._state.initial
        is_frozen = not self._outline.assigns and all(
            x.value is initial[x.name].value for x in variables
        )
        planner = self._planner(platform, optimize, is_frozen)
        return planner.run([*given, *variables], seeds, step_hook)

    def _planner(self, platform: Platform, optimize: bool, is_frozen: bool) -> Planner:
        """Returns the Planner for these settings.

        `is_frozen` says that the variables hold their initial values, which can then be folded.
        """
        key = platform, not optimize, is_frozen, passes.skip_setting()
        if (planner := self.planners.get(key)) is None:
            inputs = {each.ref: each.usual for each in self._feeds}
            _ = self._outline, self._state.initial  # A model's init op runs even with no variables.
            for name in self._outline.variables:
                spec = self._dataflow.variables[name].spec
                value = self._state.initial[name].value if is_frozen else None
                inputs[Ref(name)] = VariableSpec(spec.shape, spec.dtype, value)
            options = Options(passes.enabled_passes(optimize), find_backend(platform))
            with collector_paused(), internal_errors():
                region = whole_region(self._outline, inputs)
            planner = Planner(region, platform, options, PlannedGraph, self._constant_cache)
            self.planners[key] = planner
        return planner
