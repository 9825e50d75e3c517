"""Choosing, making and running the plans of one graph and set of outputs.

A plan serves every request whose inputs have its *signature* and pass its guards. The signature has
the dtypes, the ranks, and the sizes that are fixed, 0 or 1. Each other size is a symbol. No request
fits two plans, so its results do not depend on which requests came before it.
"""

import weakref
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from sdops.compiler.options import Options
from sdops.compiler.pipeline import compile_region
from sdops.compiler.region import Region, can_read
from sdops.core.collector import collector_paused
from sdops.core.containers import ArrayList, Variable
from sdops.core.errors import internal_errors
from sdops.core.gpu import to_host
from sdops.core.sizes import SMALLEST_SYMBOL, NeedsNumber, SizeScope, size_array
from sdops.core.spec import UNKNOWN, ListSpec, Spec
from sdops.executor.plan import Plan
from sdops.executor.steps import Values
from sdops.executor.streams import RunSeeds
from sdops.registry.platforms import Platform

PLANS_KEPT = 32
_BINDINGS_KEPT = 64
# Planning the rest of a graph looks at all its nodes, so a huge graph is split only so often.
_MAX_NODE_VISITS = 2**20
_MIN_SPLITS = 16
# In a signature, these stand for a symbol and for the negative of one.
_SYMBOL, _NEGATED = "+", "-"
_SHAPE_AND_DTYPE = attrgetter("shape", "dtype")

_Binding: TypeAlias = tuple[Plan, "Planner | None", Values]


class Planner:
    """Runs a Region, with a plan that it has or makes. Several threads may use it at once.

    `check` is called with the inputs' Specs whenever their shapes are new.
    """

    def __init__(
        self,
        region: Region,
        platform: Platform,
        options: Options,
        nested: Callable[..., Any],
        constant_cache: MutableMapping[Any, Any] | None = None,
        *,
        check: Callable[[list[Spec]], None] | None = None,
        splits: int | None = None,
    ) -> None:
        self._region, self._platform, self._options = region, platform, options
        self._nested, self._check = nested, check
        self._cache = weakref.WeakValueDictionary() if constant_cache is None else constant_cache
        self._has_symbols = "symbolic_sizes" in options.passes
        most = max(_MIN_SPLITS, _MAX_NODE_VISITS // max(len(region.nodes), 1))
        self._splits = splits if splits is not None else most * self._has_symbols
        reads = self._has_symbols and "fold_constants" in options.passes
        self._is_read = [reads and ref in region.sizing for ref in region.inputs]
        self._read_positions = [at for at, is_read in enumerate(self._is_read) if is_read]
        # Both are replaced, or changed by one atomic operation, so they need no lock.
        self.plans: list[tuple[Any, Plan, Planner | None]] = []
        self._bindings: dict[Any, _Binding] = {}

    def run(
        self, given: Sequence[Any], seeds: RunSeeds, step_hook: Any = None
    ) -> tuple[list[Any], frozenset[int]]:
        """Returns the fetched values, and the positions of those that may not be new arrays."""
        planner: Planner | None = self
        while planner is not None:
            try:
                key: Any = tuple(map(_SHAPE_AND_DTYPE, given))
            except AttributeError:
                key = tuple(map(_kind_of, given))
            if planner._read_positions:
                key = key, *[_elements(given[at]) for at in planner._read_positions]
            plan, planner, values = planner._bindings.get(key) or planner._bind(key, given)
            given = plan.run(values, given, seeds, step_hook)
        return given, plan.shared_results  # type: ignore[return-value]

    def _bind(self, key: Any, given: Sequence[Any]) -> _Binding:
        """Finds or makes the plan for these inputs, and evaluates its sizes."""
        if self._check is not None:
            self._check(list(map(Spec.of, given)))
        symbols: list[int] = []
        inputs = zip(given, self._region.inputs.values(), self._is_read, strict=True)
        signature = [self._describe(*each, symbols) for each in inputs]
        bound = ((x, rest, x.bind(symbols)) for own, x, rest in self.plans if own == signature)
        binding: Any = next((each for each in bound if each[2] is not None), None)
        if binding is None:
            plan, rest = self._make_plan(signature, symbols)
            if len(self.plans) >= PLANS_KEPT:
                self._bindings = {}
            self.plans = [(signature, plan, rest), *self.plans[: PLANS_KEPT - 1]]
            binding = plan, rest, plan.bind(symbols)
        if len(self._bindings) >= _BINDINGS_KEPT:
            self._bindings = {}
        self._bindings[key] = binding
        return binding  # type: ignore[no-any-return]

    def _describe(self, x: Any, expected: Spec, is_read: bool, symbols: list[int]) -> Any:
        """Returns an input's part of the signature, and appends the values of its symbols."""
        if x is None or isinstance(x, ArrayList | Variable):
            return _kind_of(x)

        def entry(number: int) -> Any:
            if abs(number) < SMALLEST_SYMBOL or not self._has_symbols:
                return number
            symbols.append(abs(number))
            return _SYMBOL if number > 0 else _NEGATED

        if is_read and (elements := _elements(x)) is not None:
            return x.dtype, x.shape, tuple(map(entry, elements))
        fixed = expected.shape if expected.rank == x.ndim else (None,) * x.ndim
        shape = [n if n == own else entry(n) for n, own in zip(x.shape, fixed or (), strict=True)]
        return x.dtype, tuple(shape), None

    @collector_paused()
    @internal_errors()
    @np.errstate(all="ignore")
    def _make_plan(self, signature: list[Any], symbols: list[int]) -> tuple[Plan, "Planner | None"]:
        try:
            return self._compile(signature, symbols, SizeScope.symbol)
        except NeedsNumber:  # The plan must then be for these very sizes.
            return self._compile(signature, symbols, SizeScope.pinned_symbol)

    def _compile(
        self, signature: list[Any], symbols: list[int], symbol: Callable[[SizeScope, int], Any]
    ) -> tuple[Plan, "Planner | None"]:
        scope = SizeScope()
        made = iter([symbol(scope, each) for each in symbols])

        def size(entry: Any) -> Any:
            return next(made) if entry == _SYMBOL else -next(made) if entry == _NEGATED else entry

        specs = {
            ref: _spec(entry, expected, size)
            for (ref, expected), entry in zip(self._region.inputs.items(), signature, strict=True)
        }
        options = self._options
        compiled = compile_region(
            self._region, specs, options, self._cache, may_stop=self._splits > 0
        )
        wrap = partial(self._nested, options=replace(options, is_nested=True))
        plan = Plan(compiled, scope, self._platform, wrap)
        if compiled.rest is None:
            return plan, None
        shared = self._platform, options, self._nested, self._cache
        return plan, Planner(compiled.rest, *shared, splits=self._splits - 1)


def _kind_of(x: Any) -> Any:
    """Returns what a plan may assume of any input, apart from an array's elements."""
    if isinstance(x, ArrayList):
        return ListSpec(None, x.dtype)
    if isinstance(x, Variable):
        return x.spec
    return UNKNOWN if x is None else (x.shape, x.dtype)


def _elements(x: Any) -> tuple[int, ...] | None:
    """Returns an input's elements, or None if a plan cannot take them as sizes."""
    if not hasattr(x, "shape") or not can_read(Spec.of(x)):
        return None
    return tuple(to_host(x).ravel().tolist())


def _spec(entry: Any, expected: Spec, size: Callable[[Any], Any]) -> Spec:
    """Returns the Spec for an input's part of a signature."""
    if isinstance(entry, Spec):  # A variable that cannot change is expected with its value.
        return expected if entry.kind == "variable" and expected.value is not None else entry
    dtype, shape, elements = entry
    if elements is None:
        return Spec(list(map(size, shape)), dtype)
    return Spec(shape, dtype, size_array(map(size, elements), shape, dtype))
