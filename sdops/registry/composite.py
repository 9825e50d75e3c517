"""Composite ops: ops that are written as calls of other ops.

The op's function is traced on Specs into a list of steps, which gives the op's output shapes.
Replaying the steps gives its results on either platform, its gradient, and the nodes that the
executor fuses.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, overload

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.arrays import Array, as_array
from sdops.core.errors import InvalidTypeError, raise_within
from sdops.core.gpu import to_host
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.catalog import declare
from sdops.registry.folding import infer_and_fold
from sdops.registry.op import Op
from sdops.registry.platforms import find_platform
from sdops.registry.rules import apply_rule, carries_gradient, missing_rule
from sdops.registry.tracing import RuleTensor, Tracer


@dataclass(frozen=True, eq=False)
class _Tensor(RuleTensor):
    """A symbolic value in the trace of a composite op."""

    _tracer: "Trace"
    spec: Spec
    # The tensor's index in `Trace.specs`.
    slot: int

    @property
    def name(self) -> str:
        return str(self.slot)


class _Step(NamedTuple):
    """One op call in a trace."""

    op: Op
    # The call's inputs, like the outputs, are slots: indices into `Trace.specs`.
    call: Call
    outputs: range


class Trace(Tracer):
    """The op calls that a composite op makes for inputs with given Specs."""

    def __init__(self, op: Op, call: Call, narrow: Sequence[Spec] | None = None) -> None:
        """Traces the op's function for a call whose inputs are Specs.

        With `narrow`, 16-bit float inputs are widened to float32, and float outputs are converted
        back to the dtypes of the Specs in `narrow`.
        """
        assert op.composition is not None
        self._op = op
        self.specs: list[Spec] = []
        self.steps: list[_Step] = []
        self._constants: dict[int, Array] = {}
        given = zip(call.values(), op.binder.by_value(call), strict=True)
        call = call.with_values(
            [x and self._tensor(x if is_read else x.without_value()) for x, is_read in given]
        )
        if narrow is not None:
            call = call.map(lambda x: self._with_precision(x, dtypes.working_dtype(x.dtype)))
        with self.resolving_names_for(op.composition):
            returned = call._replace(inputs=[self, *call.inputs]).apply(op.composition)
        results = dispatch.unpack(returned)
        for each in results:
            if not isinstance(each, _Tensor) or each._tracer is not self:
                raise InvalidTypeError(f"a composite op returns tensors, got {each!r}")
        if narrow is not None and len(narrow) == len(results):
            results = [
                self._with_precision(y, x.dtype) for y, x in zip(results, narrow, strict=True)
            ]
        self.results = [each.slot for each in results]
        self._drop_unused_steps()

    @classmethod
    def of(cls, op: Op, call: Call) -> "Trace":
        """Returns the trace of a call on Specs. As in any op, 16-bit floats compute in float32."""
        trace = cls(op, call)
        if all(dtypes.working_dtype(each.dtype) == each.dtype for each in call.present()):
            return trace
        wide = cls(op, call, trace.outputs)
        # The outputs differ if the op depends on the dtype's width, as a bitcast does.
        return wide if wide.outputs == trace.outputs else trace

    @property
    def outputs(self) -> list[Spec]:
        return [self.specs[slot] for slot in self.results]

    def _tensor(self, spec: Spec) -> _Tensor:
        """Returns a new tensor with this Spec, in the next free slot."""
        self.specs.append(spec)
        return _Tensor(self, spec, len(self.specs) - 1)

    def _with_precision(self, x: _Tensor, dtype: dtypes.DType) -> Any:
        """Returns `x` converted to `dtype` if both are floats, and otherwise `x` unchanged."""
        is_change = x.dtype != dtype and dtypes.is_float(x.dtype) and dtypes.is_float(dtype)
        return self("change_precision", x, dtype=dtype) if is_change else x

    def constant(self, array: Array) -> _Tensor:
        tensor = self._tensor(Spec.of(to_host(as_array(array)).copy()))
        assert tensor.spec.value is not None
        self._constants[tensor.slot] = tensor.spec.value
        return tensor

    def add(self, op: Op, call: Call) -> list[_Tensor]:
        try:
            for trait in ("random", "stateful"):
                if getattr(op, trait) and not getattr(self._op, trait):
                    raise InvalidTypeError(f"it is {trait}, so declare {self._op.name} {trait} too")
            if any(each._tracer is not self for each in call.present()):
                raise InvalidTypeError("an input is a tensor from outside the composite op")
            specs = infer_and_fold(op, call.map(lambda each: each.spec))
        except Exception as error:
            raise_within(op.name, error)
        slots = range(len(self.specs), len(self.specs) + len(specs))
        self.steps.append(_Step(op, call.map(lambda each: each.slot), slots))
        return list(map(self._tensor, specs))

    def _drop_unused_steps(self) -> None:
        """Removes the steps and constants that neither the results nor a stateful step need."""
        needed, kept = set(self.results), []
        for step in reversed(self.steps):
            if step.op.stateful or not needed.isdisjoint(step.outputs):
                needed.update(step.call.present())
                kept.append(step)
        self.steps = kept[::-1]
        self._constants = {slot: x for slot, x in self._constants.items() if slot in needed}

    def replay(
        self,
        inputs: Sequence[Any],
        constant: Callable[[Array], Any],
        call: Callable[[Op, Call], Sequence[Any]],
    ) -> dict[int, Any]:
        """Runs the steps on arrays or another tracer's tensors, and returns all values by slot.

        `inputs` omits the inputs that were left out. `constant` converts each constant, and `call`
        runs each step.
        """
        values = dict(enumerate(inputs)) | {at: constant(x) for at, x in self._constants.items()}
        for step in self.steps:
            outputs = call(step.op, step.call.map(values.__getitem__))
            values.update(zip(step.outputs, outputs, strict=True))
        return values


@overload
def composite(name: Callable[..., Any], /) -> Op: ...
@overload
def composite(name: str | None = None, /, **options: Any) -> Callable[[Callable[..., Any]], Op]: ...
def composite(name: Any = None, /, **options: Any) -> Op | Callable[[Callable[..., Any]], Op]:
    """Decorator: declare an op as a composition of other ops. The options are those of `declare`.

    The function takes `op`, which adds a call as `GraphBuilder.op` does, and then the inputs and
    arguments, annotated as for a shape function. It is given tensors, and returns tensors. The op
    gets shape inference, CPU and GPU execution, a gradient and fusion from the ops that it calls.
    """
    if callable(name):
        return composite()(name)

    def register(composition: Callable[..., Any]) -> Op:
        def as_call(inputs: Sequence[Any], named: dict[str, Any]) -> Call:
            by_keyword = {x.name: named.pop(x.name) for x in op.op_def.inputs if x.keyword_only}
            return Call(list(inputs), by_keyword, named)

        @wraps(composition)
        def shape_function(*inputs: Spec | None, **named: Any) -> list[Spec]:
            return Trace(op, as_call(inputs, named)).outputs

        def body(*inputs: Array | None, xp: Any, **named: Any) -> list[Any]:
            return _run(op, as_call(inputs, named), xp)

        def rule(tracer: Tracer, grad: Any, /, *inputs: Any, **named: Any) -> list[Any]:
            grads = [grad] if op.output_count == 1 else list(grad)
            return _pull_back(tracer, op, as_call(inputs, named), grads)

        parameters = list(inspect.signature(composition).parameters.values())
        shape_function.__dict__["__signature__"] = inspect.Signature(parameters[1:])
        op: Op = declare(name, **options)(shape_function)
        op.composition = composition
        op.body(body)
        op.gradient(rule)
        return op

    return register


def _run(op: Op, call: Call, xp: Any) -> list[Any]:
    """Computes a composite op on arrays, by dispatching each step of its trace."""
    platform, trace = find_platform("cpu" if xp is np else "cuda"), Trace.of(op, call.map(Spec.of))

    def run_step(inner: Op, step: Call) -> list[Any]:
        if inner.random and step.arguments["seed"] is None:
            step = step._replace(arguments={**step.arguments, "seed": seeds.next_seed()})
        try:
            return dispatch.run(inner, dispatch.place(inner, step, platform.take), platform)
        except Exception as error:
            raise_within(inner.name, error)

    values = trace.replay(call.present(), lambda array: array, run_step)
    return [platform.take(values[slot]) for slot in trace.results]


def _pull_back(tracer: Tracer, op: Op, call: Call, grads: Sequence[Any]) -> list[Any]:
    """Returns the gradient of each input, by applying the steps' own rules from last to first."""
    trace = Trace.of(op, call.map(lambda each: each.spec))
    values = trace.replay(call.present(), tracer.constant, tracer.add)
    totals: dict[int, Any] = {}

    def accumulate(slot: int | None, share: Any) -> None:
        if slot is None or share is None or not carries_gradient(trace.specs[slot]):
            return
        earlier = totals.get(slot)
        if earlier is NotImplemented or share is NotImplemented:
            totals[slot] = NotImplemented
        else:
            totals[slot] = share if earlier is None else earlier + share

    for slot, grad in zip(trace.results, grads, strict=True):
        accumulate(slot, grad)
    for step in reversed(trace.steps):
        upstream, slots = list(map(totals.get, step.outputs)), step.call.values()
        if all(each is None for each in upstream):
            continue
        inner, outputs = step.call.map(values.get), [values[slot] for slot in step.outputs]
        is_blocked = any(each is NotImplemented for each in upstream)
        if is_blocked or missing_rule(step.op, [*inner.values(), *upstream]):
            shares = [NotImplemented] * len(slots)
        else:
            shares = apply_rule(tracer, step.op, inner, upstream, outputs)
        for source, share in zip(slots, shares, strict=False):
            accumulate(source, share)
    positions = iter(range(len(call.present())))
    return [None if each is None else totals.get(next(positions)) for each in call.values()]
