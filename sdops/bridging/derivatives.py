"""The derivatives of an ArrayFunction, which are traced from the ops' gradient rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from sdops.bridging.functions import ArrayFunction, OpCall
from sdops.core import shapes
from sdops.core.arrays import Array, detached
from sdops.core.caching import cached_property
from sdops.core.critical import lazy_import
from sdops.core.errors import UnsupportedError, raise_within
from sdops.core.spec import Spec, has_static_shape
from sdops.helpers.cpu.workload import WORTH_COMPILING
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.composite import Trace
from sdops.registry.op import Op, Revision
from sdops.registry.platforms import Platform
from sdops.registry.rules import missing_rule, require_fitting
from sdops.registry.tracing import Tracer
from sdops.registry.traits import Trait

_T = TypeVar("_T")
_MAX_CACHED_TRACES = 1024


class _FunctionTrace(Trace):
    """The op calls that an ArrayFunction makes for operands of given shapes and dtypes."""

    def __init__(self, function: ArrayFunction, specs: Sequence[Spec], seed: int | None) -> None:
        def composition(tracer: Tracer, *tensors: Any) -> list[Any]:
            return list(function.record(tracer, tensors, seed))

        # The op is never registered. Its flags let the trace hold any step.
        op = Op(composition, repr(function), "bridging", (), {"random": True, "stateful": True})
        op.composition = composition
        super().__init__(op, Call(list(specs), {}, {}))

    @cached_property
    def is_worth_compiling(self) -> bool:
        """True if there are several steps, and an elementwise one among them is large."""
        return len(self.steps) > 1 and any(
            (shapes.element_count(self.specs[step.outputs[0]].shape) or 0) >= WORTH_COMPILING
            for step in self.steps
            if Trait.ELEMENTWISE in step.op.traits
        )

    def run_steps(
        self, arrays: Sequence[Array], platform: Platform, seed: int | None, out: list[Array] | None
    ) -> list[Array]:
        """Runs the steps. Those without a seed get `seed`, and results go straight into `out`."""
        values = dict(enumerate(arrays)) | self._constants
        targets = dict(zip(self.results, out or (), strict=False))
        for op, call, slots, frees in self.steps:
            call = dispatch.place(op, call.map(values.__getitem__), platform.take)
            if call.arguments.get("seed", 0) is None:
                call = call._replace(arguments={**call.arguments, "seed": seed})
            buffers = self._buffers(slots, targets, platform)
            try:
                values.update(zip(slots, dispatch.run(op, call, platform, buffers), strict=True))
            except Exception as error:
                raise_within(op.name, error)
            for slot in frees:
                del values[slot]
        return [platform.take(values[slot]) for slot in self.results]

    def _buffers(
        self, slots: range, targets: dict[int, Array], platform: Platform
    ) -> list[Array] | None:
        """Returns the arrays for a step to fill, or None unless it is known to give a result."""
        specs: list[Any] = [self.specs[slot] for slot in slots]
        if targets.keys().isdisjoint(slots) or not all(map(has_static_shape, specs)):
            return None
        return [
            targets[slot] if slot in targets else platform.empty(spec.shape, spec.dtype)
            for slot, spec in zip(slots, specs, strict=True)
        ]


@lru_cache(maxsize=_MAX_CACHED_TRACES)
def _cached_trace(
    function: ArrayFunction, kinds: tuple[Any, ...], seed: int | None, revision: int
) -> _FunctionTrace:
    return _FunctionTrace(function, [Spec(*each) for each in kinds], seed)


def _trace(function: ArrayFunction, operands: Sequence[Any], seed: int | None) -> _FunctionTrace:
    """Returns the function's trace for the shapes and dtypes of these arrays, tensors or Specs."""
    kinds = tuple([(x.shape, x.dtype) for x in operands])
    return _cached_trace(function, kinds, seed, Revision.number)


@dataclass(frozen=True, eq=False, repr=False)
class Derivative(ArrayFunction):
    """A derivative of the function `of`, whose `count` operands are its first ones too.

    It relates the operands at the positions `inputs` to the results at the positions `outputs`.
    """

    of: ArrayFunction
    count: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def root(self) -> OpCall:  # type: ignore[override]
        return self.of.root

    def fields(self) -> list[Any]:
        return [type(self).__name__, self.of.fields(), self.count, self.inputs, self.outputs]

    def with_root(self, root: OpCall) -> ArrayFunction:
        return replace(self, of=self.of.with_root(root))

    def check_rules(self, specs: Sequence[Spec]) -> None:
        """Raises now what a run would raise about a missing or wrong gradient rule."""
        try:
            _trace(self, specs, None if self.root.op.is_shipped or not self.root.has_seed else 0)
        except Exception as error:
            raise_within(repr(self), error)

    def run(
        self, arrays: Sequence[Array], platform: Platform, out: list[Array] | None = None
    ) -> list[Array]:
        root = self.root
        try:
            seed = root.seed_in(arrays)
            # A shipped rule only passes the seed on, so one trace serves every seed.
            trace = _trace(self, arrays, None if root.op.is_shipped else seed)
            with np.errstate(all="ignore"):
                results = self._results(trace, arrays, platform, seed, out)
            if not root.op.is_shipped:
                wanted = self.infer(list(map(Spec.of, arrays)))
                for spec, y in zip(wanted, results, strict=True):
                    shapes.merge(
                        "the shapes of an input and the rule's gradient", spec.shape, y.shape
                    )
            if out is None:
                return detached(results, list(arrays))
            for target, y in zip(out, results, strict=True):
                if y is not target:
                    platform.xp.copyto(target, y)
            return out
        except Exception as error:
            raise_within(repr(self), error)

    def _results(
        self,
        trace: _FunctionTrace,
        arrays: Sequence[Array],
        platform: Platform,
        seed: int | None,
        out: list[Array] | None,
    ) -> list[Array]:
        """Runs the trace in the quickest way that suits it. The results may not be in `out` yet."""
        if seed is None and trace.is_worth_compiling:
            compiled = lazy_import("sdops.bridging.compiled")
            results: list[Array] | None = compiled.run_compiled(self, arrays, platform)
            if results is not None:
                return results
        if seed is None and out is None:
            return trace.run(arrays, platform)
        return trace.run_steps(arrays, platform, seed, out)


class Pullback(Derivative):
    """The vector-Jacobian product: the gradients of `inputs`, given those of `outputs`.

    Its operands are those of `of`, then all or none of that function's results, and then the
    gradients of `outputs`.
    """

    def infer(self, specs: Sequence[Spec]) -> list[Spec]:
        return [specs[at].without_value() for at in self.inputs]

    def spread(self, by_input: Sequence[_T], by_output: Sequence[_T]) -> tuple[list[_T], list[_T]]:
        operands, results = self.of.spread(by_input, by_output)
        saved, grads = (
            results if self.of.saves_results else [],
            [results[at] for at in self.outputs],
        )
        return [*operands, *saved, *grads], [operands[at] for at in self.inputs]

    def record(self, tracer: Tracer, tensors: Sequence[Any], seed: int | None) -> Sequence[Any]:
        operands, first_grad = tensors[: self.count], len(tensors) - len(self.outputs)
        trace = _trace(self.of, operands, seed)
        values = trace.replay(operands, tracer.constant, tracer.add)
        for slot, saved in zip(trace.results, tensors[self.count : first_grad], strict=False):
            if saved.dtype == values[slot].dtype:  # Otherwise the library has narrowed it.
                values[slot] = saved
        grads = [None] * len(trace.results)
        for at, grad in zip(self.outputs, tensors[first_grad:], strict=True):
            grads[at] = _with_dtype(tracer, grad, trace.outputs[at].dtype)
        totals = trace.pull_back(tracer, values, grads)
        return [self._gradient(tracer, trace, values, at, totals.get(at)) for at in self.inputs]

    def _gradient(
        self, tracer: Tracer, trace: Trace, values: dict[int, Any], position: int, total: Any
    ) -> Any:
        """Returns an operand's gradient, given what the rules gave. Raises if there is none."""
        if total is None:
            return tracer("zeros_as", values[position])
        if total is NotImplemented:
            raise UnsupportedError(
                f"there is no gradient rule for {_lacking(trace, values, position)}"
            )
        require_fitting(tracer, position, total, values[position].spec)
        return total

    def __repr__(self) -> str:
        return f"the gradient of {self.of!r}"


class Pushforward(Derivative):
    """The Jacobian-vector product: the tangents of `outputs`, given those of `inputs`.

    Its operands are those of `of`, then all that function's results, and then the tangents of
    `inputs`. A pull-back is linear in its gradients, so its own pull-back is this function.
    """

    @property
    def transposed(self) -> Pullback:
        return Pullback(self.of, self.count, self.inputs, self.outputs)

    def infer(self, specs: Sequence[Spec]) -> list[Spec]:
        return [specs[self.count + at].without_value() for at in self.outputs]

    def spread(self, by_input: Sequence[_T], by_output: Sequence[_T]) -> tuple[list[_T], list[_T]]:
        operands, results = self.of.spread(by_input, by_output)
        tangents = [operands[at] for at in self.inputs]
        return [*operands, *results, *tangents], [results[at] for at in self.outputs]

    def record(self, tracer: Tracer, tensors: Sequence[Any], seed: int | None) -> Sequence[Any]:
        end = len(tensors) - len(self.inputs)
        zeros = [tracer("zeros_as", tensors[self.count + at]) for at in self.outputs]
        known = tensors[: end if self.of.saves_results else self.count]
        operands = [*known, *zeros]
        positions = tuple(range(len(known), len(operands)))
        twice = Pullback(self.transposed, len(operands), positions, tuple(range(len(self.inputs))))
        return twice.record(tracer, [*operands, *tensors[end:]], seed)

    def __repr__(self) -> str:
        return f"the forward-mode derivative of {self.of!r}"


def _with_dtype(tracer: Tracer, x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else tracer("cast", x, dtype=dtype)


def _lacking(trace: Trace, values: dict[int, Any], position: int) -> str:
    """Describes what stops the gradient of an operand: the ops after it that have no rule."""
    reached, found, readers = {position}, dict[str | None, None](), dict[str, None]()
    for op, call, slots, _ in trace.steps:
        if not reached.isdisjoint(call.present()):
            reached.update(slots)
            found[missing_rule(op, [values[slot] for slot in (*call.present(), *slots)])] = None
            for name, slot in zip(op.binder.names(call), call.values(), strict=True):
                if slot == position:
                    readers[f"input {name!r} of {op.name}"] = None
    return " or ".join(filter(None, found)) or " or ".join(readers)
