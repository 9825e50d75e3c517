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
from sdops.core.caching import cached_property
from sdops.core.errors import InvalidTypeError, raise_within
from sdops.core.gpu import to_host
from sdops.core.limits import within_array_limit
from sdops.core.spec import Spec, has_static_shape
from sdops.registry import dispatch, shortcuts
from sdops.registry.binding import Call
from sdops.registry.catalog import declare
from sdops.registry.folding import infer_and_fold
from sdops.registry.op import Op, Revision
from sdops.registry.platforms import CPU, Platform, find_platform
from sdops.registry.rules import apply_rule, carries_gradient, missing_rule
from sdops.registry.tracing import RuleTensor, Tracer

_MAX_CACHED_TRACES = 1024
_traces: dict[tuple[Any, ...], "Trace"] = {}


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
    # The slots that no later step reads, and that are not results.
    frees: tuple[int, ...] = ()


def _as_traced(spec: Spec, by_value: bool) -> Spec:
    """Returns an input's Spec with a copy of its value if `by_value`, and otherwise no value."""
    if not by_value or spec.value is None:
        return spec.without_value()
    value = spec.value.copy()
    value.flags.writeable = False
    return Spec.of(value)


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
        call = call.map(self._tensor)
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
        """Returns the trace of a call on Specs, from the cache if an equal call was traced."""
        given = zip(call.values(), op.binder.by_value(call), strict=True)
        call = call.with_values([x and _as_traced(x, is_read) for x, is_read in given])
        if op.binder.takes_graphs:
            return cls._in_working_precision(op, call)
        inputs = (x and (x, x.value is not None and x.value.tobytes()) for x in call.values())
        # Arguments are compared by their repr, since 0.0 equals -0.0.
        key = op, Revision.number, repr(call.arguments), *inputs
        if (trace := _traces.get(key)) is None:
            if len(_traces) >= _MAX_CACHED_TRACES:
                _traces.clear()
            trace = _traces[key] = cls._in_working_precision(op, call)
        return trace

    @classmethod
    def _in_working_precision(cls, op: Op, call: Call) -> "Trace":
        """Traces a call so that, as in any op, 16-bit floats compute in float32."""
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
        copy = to_host(as_array(array)).copy()
        copy.flags.writeable = False  # Later calls share it.
        tensor = self._tensor(Spec.of(copy))
        self._constants[tensor.slot] = copy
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
                kept.append(step._replace(frees=tuple({*step.call.present()} - needed)))
                needed.update(step.call.present())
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

    def run(self, inputs: Sequence[Any], platform: Platform) -> list[Any]:
        """Returns the op's results on arrays, freeing each intermediate after its last use."""
        values = dict(enumerate(inputs)) | self._constants
        for step, body in zip(self.steps, self._bound_bodies, strict=True):
            call = step.call.map(values.__getitem__)
            try:
                if body is not None and platform is CPU:
                    dtype = self.specs[step.outputs[0]].dtype
                    outputs = [shortcuts.as_result(body(*call.values()), dtype)]
                else:
                    outputs = _run_step(step.op, call, platform)
            except Exception as error:
                raise_within(step.op.name, error)
            values.update(zip(step.outputs, outputs, strict=True))
            for slot in step.frees:
                del values[slot]
        return [platform.take(values[slot]) for slot in self.results]

    @cached_property
    def _bound_bodies(self) -> list[Callable[..., Any] | None]:
        """For each step, a function that runs its portable body without dispatch, or None.

        A step has such a function only if tracing has already made every check of shapes and sizes
        that dispatch would make.
        """

        def bound(step: _Step) -> Callable[..., Any] | None:
            call, specs = (
                step.call.map(self.specs.__getitem__),
                [self.specs[x] for x in step.outputs],
            )
            given = zip(call.values(), step.op.binder.by_value(call), strict=True)
            is_inferred = (
                all(x.value is not None for x, by_value in given if x and by_value)
                and all(map(has_static_shape, (*call.present(), *specs)))
                and all(map(within_array_limit, specs))
            )
            if step.op.random or not is_inferred:
                return None
            return shortcuts.bind_portable_body(step.op, call, specs)

        return list(map(bound, self.steps))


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
            return Trace.of(op, as_call(inputs, named)).outputs

        def body(*inputs: Array | None, xp: Any, **named: Any) -> list[Any]:
            call, platform = as_call(inputs, named), find_platform("cpu" if xp is np else "cuda")
            return Trace.of(op, call.map(Spec.of)).run(call.present(), platform)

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


def _run_step(op: Op, call: Call, platform: Platform) -> list[Any]:
    """Runs one step through dispatch, with all the checks that `execute` makes."""
    if op.random and call.arguments["seed"] is None:
        call = call._replace(arguments={**call.arguments, "seed": seeds.next_seed()})
    return dispatch.run(op, dispatch.place(op, call, platform.take), platform)


def _pull_back(tracer: Tracer, op: Op, call: Call, grads: Sequence[Any]) -> list[Any]:
    """Returns the gradient of each input, by applying the steps' own rules from last to first.

    `grads` are the gradients of the op's outputs. An input's gradient is None if it is zero, and
    NotImplemented if it passes through a step that has no rule.
    """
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
