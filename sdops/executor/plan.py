"""A plan: the steps of a run, each bound to a function and to the slots of its tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.partition import CompiledProgram
from sdops.compiler.pipeline import Compiled
from sdops.compiler.size_code import size_function
from sdops.core.errors import SdopsError, raise_within
from sdops.core.sizes import SizeScope
from sdops.executor.steps import SEEDS_SLOT, SYMBOLS_SLOT, Frame, Step, Values
from sdops.executor.streams import RunSeeds
from sdops.registry.platforms import Platform


class Plan:
    """The steps for one compiled region, which are valid wherever the scope's guards hold.

    `wrap_graph` makes a nested graph runnable.
    """

    def __init__(
        self, compiled: Compiled, scope: SizeScope, platform: Platform, wrap_graph: Any
    ) -> None:
        sources, results = compiled.steps, compiled.results
        touched = [[*_reads(each), *each.outputs] for each in sources]
        tensors = dict.fromkeys([*results, *(x for each in touched for x in each)])
        frame = Frame(tensors, compiled.sizes, platform, wrap_graph)
        self.slots, self.platform, self.given = frame.slots, platform, compiled.given
        self._given = [
            (position, self.slots[tensor])
            for position, tensor in enumerate(compiled.given)
            if tensor in tensors and not tensor.is_known
        ]
        self._results = [self.slots[each] for each in results]
        last_use = {tensor: at for at, each in enumerate(touched) for tensor in each}
        frees: list[list[int]] = [[] for _ in sources]
        for tensor in last_use.keys() - set(results):
            if not tensor.is_known:
                frees[last_use[tensor]].append(self.slots[tensor])
        self.steps = [
            Step(frame.bind(each), each, tuple(freed))
            for each, freed in zip(sources, frees, strict=True)
        ]
        programs = [each for each in sources if isinstance(each, CompiledProgram)]
        # The positions of the results that may need a copy to be the caller's own. A program's
        # output needs none, where it first appears.
        made = {tensor for each in programs for tensor in each.outputs}
        firsts = {tensor: at for at, tensor in reversed(list(enumerate(results))) if tensor in made}
        self.shared_results = frozenset(range(len(results))) - set(firsts.values())
        self._run_steps: Callable[..., None] = (
            _run_steps if len(programs) == len(sources) else _run_steps_ignoring_float_errors
        )
        self._values, self._prepared = frame.values, frame.prepared
        self._evaluate = size_function(scope, compiled.sizes.sizes)

    def bind(self, symbols: Sequence[int]) -> Values | None:
        """Returns the values that a run starts from at these sizes, or None if a guard fails."""
        sizes = self._evaluate(symbols)
        if sizes is None:
            return None
        values = self._values.copy()
        values[SYMBOLS_SLOT] = symbols
        for slot, prepare in self._prepared:
            values[slot] = prepare(sizes)
        return values

    def run(
        self, bound: Values, given: Sequence[Any], seeds: RunSeeds, step_hook: Any
    ) -> list[Any]:
        """Runs the steps from the values that `bind` gave, and returns the results.

        A `step_hook`, such as a profiler, is called with the plan and yields the steps to run.
        """
        values = bound.copy()
        values[SEEDS_SLOT] = seeds
        for position, slot in self._given:
            values[slot] = given[position]
        self._run_steps(self.steps if step_hook is None else step_hook(self), values)
        return list(map(values.__getitem__, self._results))


def _reads(source: Operation | CompiledProgram) -> list[Tensor]:
    """Returns the tensors that a step needs in slots."""
    if isinstance(source, Operation):
        return source.call.present()
    return [*source.inputs, *(each for each in source.sources if not each.is_known)]


def _run_steps(steps: Any, values: Values) -> None:
    try:
        for step in steps:
            step.run(values)
            for slot in step.frees:
                values[slot] = None
    except Exception as error:
        if isinstance(step.source, Operation):
            raise_within(step.source.description, error)
        if isinstance(error, SdopsError):  # The message already names the node.
            raise
        raise_within("a compiled program", error)


_run_steps_ignoring_float_errors = np.errstate(all="ignore")(_run_steps)
