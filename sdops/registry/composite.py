"""Composite ops: ops that are written as calls of other ops.

The op's function is traced on Specs into a list of steps, which gives the op's output shapes.
Replaying the steps gives its results on either platform, its gradient, and the nodes that the
executor fuses.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.arrays import Array, as_array
from sdops.core.caching import cached_property
from sdops.core.errors import InvalidTypeError, raise_within
from sdops.core.gpu import to_host
from sdops.core.limits import LIMITS, within_array_limit
from sdops.core.spec import Container, Spec, has_static_shape
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.catalog import declare
from sdops.registry.direct_calls import as_result, bind_portable_body, needs_result
from sdops.registry.folding import infer_and_fold
from sdops.registry.op import Op, Revision
from sdops.registry.platforms import CPU, Platform, find_platform
from sdops.registry.rules import apply_rule, carries_gradient, missing_rule
from sdops.registry.tracing import RuleTensor, Tracer

# It is given the values and the Specs by slot, and adds a step's outputs to the values.
_Runner: TypeAlias = Callable[[dict[Any, Any], list[Spec]], None]

_MAX_CACHED_TRACES = 1024
# Apart from a plain Spec, these stand for lists and variables.
_OTHER_KINDS = (Spec, Container)
# Traces by all that they depend on: the op, the arguments, and the inputs' dtypes and shapes.
_traces: dict[tuple[Any, ...], "Trace"] = {}
# The latest trace whose function read no shape, by the same key without the shapes.
_resizable_traces: dict[tuple[Any, ...], "Trace"] = {}


@dataclass(frozen=True, eq=False)
class _Tensor(RuleTensor):
    """A symbolic value in the trace of a composite op."""

    _tracer: "Trace"
    # The tensor's index in `Trace.specs`.
    slot: int

    @property
    def spec(self) -> Spec:  # type: ignore[override]
        self._tracer.has_read_shapes = True
        return self._tracer.specs[self.slot]

    @property
    def dtype(self) -> dtypes.DType:
        return self._tracer.specs[self.slot].dtype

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


def _as_spec(value: Any) -> Spec:
    return value if isinstance(value, Spec) else Spec.of(value)


def _as_traced(op: Op, call: Call) -> Call:
    """Returns a call on Specs with a copy of each value that is read, and without the others."""

    def traced(spec: Spec, is_read: bool) -> Spec:
        if not is_read or spec.value is None:
            return spec.without_value()
        value = spec.value.copy()
        value.flags.writeable = False
        return Spec.of(value)

    given = zip(call.map(_as_spec).values(), op.binder.by_value(call), strict=True)
    return call.with_values([x and traced(x, is_read) for x, is_read in given])


def _is_like(new: Any, old: Spec) -> bool:
    """True if a step that was prepared to give `old` can as well give `new`."""
    if not (type(new) is type(old) is Spec and new.value is old.value is None):
        return False
    shape: Any = new.shape
    if shape is None or None in shape:
        return new.dtype == old.dtype and not has_static_shape(old)
    return (
        new.dtype == old.dtype and 0 < math.prod(shape) * new.dtype.itemsize <= LIMITS.array_bytes
    )


class Trace(Tracer):
    """The op calls that a composite op makes for inputs with given Specs."""

    def __init__(
        self,
        op: Op,
        call: Call,
        narrow: Sequence[Spec] | None = None,
        function: Callable[..., Any] | None = None,
    ) -> None:
        """Traces `function`, by default the op's own, for a call whose inputs are Specs.

        With `narrow`, 16-bit float inputs are widened to float32, and float outputs are converted
        back to the dtypes of the Specs in `narrow`.
        """
        function = function or op.composition
        assert function is not None
        self._op = op
        self.specs: list[Spec] = []
        self.steps: list[_Step] = []
        self._constants: dict[int, Array] = {}
        # Unless the function reads a tensor's Spec, it makes the same calls for any shapes.
        self.has_read_shapes = False
        # The trace that this one is a resized copy of, if any.
        self._original: Trace | None = None
        call = call.map(self._tensor)
        self._input_count = len(self.specs)
        if narrow is not None:
            call = call.map(lambda x: self._with_precision(x, dtypes.working_dtype(x.dtype)))
        with self.resolving_names_for(function):
            returned = call._replace(inputs=[self, *call.inputs]).apply(function)
        results = dispatch.unpack(returned)
        for each in results:
            if not isinstance(each, _Tensor) or each._tracer is not self:
                raise InvalidTypeError(f"a composite op returns tensors, got {each!r}")
        if narrow is not None and len(narrow) == len(results):
            results = [
                self._with_precision(y, x.dtype) for y, x in zip(results, narrow, strict=True)
            ]
        self.results = [each.slot for each in results]
        self._all_steps = self.steps
        self._drop_unused_steps()

    @classmethod
    def of(cls, op: Op, call: Call) -> "Trace":
        """Returns the trace of a call on Specs or arrays. The function runs only if it must."""
        if op.binder.takes_graphs:
            return cls._in_working_precision(op, _as_traced(op, call))
        # Arguments are compared by their repr, since 0.0 equals -0.0.
        kinds: list[Any] = [op, Revision.number, repr(call.arguments)]
        shapes = []
        for x, rule in zip(call.values(), op.binder.rules(call)):  # noqa: B905 (it takes time)
            if x is None or (type(x) is not Spec and isinstance(x, _OTHER_KINDS)):
                kinds.append(x and _as_spec(x))
            elif rule.by_value and (value := _as_spec(x).value) is not None:
                kinds.append((x.dtype, x.shape, value.tobytes()))
            else:
                kinds.append((x.dtype,))
                shapes.append(x.shape)
        any_shapes = tuple(kinds)
        key = any_shapes, *shapes
        if (trace := _traces.get(key)) is not None:
            return trace
        if len(_traces) >= _MAX_CACHED_TRACES:
            _traces.clear()
            _resizable_traces.clear()
        similar = _resizable_traces.get(any_shapes)
        if similar is None or (trace := similar._resized(shapes)) is None:
            trace = cls._in_working_precision(op, _as_traced(op, call))
            is_static = all(shape is not None and None not in shape for shape in shapes)
            similar = trace if is_static and not trace.has_read_shapes else None
        if similar is not None:
            _resizable_traces[any_shapes] = similar
        _traces[key] = trace
        return trace

    def _resized(self, shapes: list[Any]) -> "Trace | None":
        """Returns the same steps, inferred for these shapes of the inputs that have no value.

        The result is None if the function must be traced again: to raise an error, or because a
        step's outputs differ in more than their shapes, or are empty or too large.
        """
        specs: Any = self.specs.copy()
        for slot, shape in zip(self._resizable_inputs, shapes, strict=True):
            specs[slot] = Spec(shape, specs[slot].dtype)
        for step in self._resizable_steps:
            op, (inputs, keyword_inputs, arguments) = step.op, step.call
            if keyword_inputs:
                arguments = arguments | step.call.map(specs.__getitem__).keyword_inputs
            given = [None if slot is None else specs[slot] for slot in inputs]
            try:
                outputs = dispatch.unpack(op.shape_function(*given, **arguments))
            except Exception:
                return None
            if len(outputs) != len(step.outputs):
                return None
            for slot, new in enumerate(outputs, step.outputs.start):
                if not _is_like(new, specs[slot]):
                    return None
                specs[slot] = new
        trace = object.__new__(Trace)
        vars(trace).update(vars(self), specs=specs, _original=self)
        vars(trace).pop("_runners", None)
        return trace

    @cached_property
    def _resizable_inputs(self) -> list[int]:
        """The slots of the array inputs that have no value."""
        inputs = enumerate(self.specs[: self._input_count])
        return [slot for slot, x in inputs if type(x) is Spec and x.value is None]

    @cached_property
    def _resizable_steps(self) -> list[_Step]:
        """The steps whose inputs' shapes may change. The unused ones can still raise errors."""
        varying, steps = set(self._resizable_inputs), []
        for step in self._all_steps:
            if not varying.isdisjoint(step.call.present()):
                varying.update(step.outputs)
                steps.append(step)
        return steps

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
        return list(map(self.specs.__getitem__, self.results))

    def _tensor(self, spec: Spec) -> _Tensor:
        """Returns a new tensor with this Spec, in the next free slot."""
        self.specs.append(spec)
        return _Tensor(self, len(self.specs) - 1)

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
            specs = infer_and_fold(op, call.map(lambda each: self.specs[each.slot]))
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

    def pull_back(
        self, tracer: Tracer, values: dict[int, Any], grads: Sequence[Any]
    ) -> dict[int, Any]:
        """Applies the steps' rules from last to first, and returns the gradients by slot.

        `values` are the tensors from a `replay` on `tracer`, and `grads` the results' gradients.
        """
        totals: dict[int, Any] = {}

        def accumulate(slot: int | None, share: Any) -> None:
            if slot is None or share is None or not carries_gradient(self.specs[slot]):
                return
            earlier = totals.get(slot)
            if earlier is NotImplemented or share is NotImplemented:
                totals[slot] = NotImplemented
            else:
                totals[slot] = share if earlier is None else earlier + share

        for slot, grad in zip(self.results, grads, strict=True):
            accumulate(slot, grad)
        for step in reversed(self.steps):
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
        return totals

    def run(self, inputs: Sequence[Any], platform: Platform) -> list[Any]:
        """Returns the op's results on arrays, freeing each intermediate after its last use."""
        values = dict(enumerate(inputs)) | self._constants
        for step, runner in zip(self.steps, self._runners):  # noqa: B905 (it takes time)
            try:
                if runner is None or platform is not CPU:
                    outputs = _run_step(step.op, step.call.map(values.__getitem__), platform)
                    values.update(zip(step.outputs, outputs, strict=True))
                else:
                    runner(values, self.specs)
            except Exception as error:
                raise_within(step.op.name, error)
            for slot in step.frees:
                del values[slot]
        results = list(map(values.__getitem__, self.results))
        return results if platform is CPU else list(map(platform.take, results))

    @cached_property
    def _runners(self) -> list[_Runner | None]:
        if self._original is not None:
            return self._original._runners_for_any_shapes
        return [_runner(step, self.specs, is_exact=True) for step in self.steps]

    @cached_property
    def _runners_for_any_shapes(self) -> list[_Runner | None]:
        return [_runner(step, self.specs, is_exact=False) for step in self.steps]


def _runner(step: _Step, specs: list[Spec], *, is_exact: bool) -> _Runner | None:
    """Returns a function that runs a step on the CPU without inferring it again, or None.

    A step has one only if tracing has already made every check of shapes and sizes that dispatch
    would make. Unless `is_exact`, the function serves the resized traces too.
    """
    op, call = step.op, step.call.map(specs.__getitem__)
    outputs = [specs[slot] for slot in step.outputs]
    given = zip(call.values(), op.binder.by_value(call), strict=True)
    is_inferred = (
        all(x.value is not None for x, by_value in given if x and by_value)
        and all(map(has_static_shape, (*call.present(), *outputs)))
        and all(map(within_array_limit, outputs))
    )
    # A user's shape function may check the contents of any input.
    if op.random or not op.is_shipped or not is_inferred:
        return None
    can_bind = is_exact or not needs_result(op, call)
    body: Any = bind_portable_body(op, call, outputs) if can_bind else None

    def direct(values: dict[Any, Any], specs: list[Spec]) -> None:
        y = body(*map(values.get, reads))
        values[write] = y if type(y) is np.ndarray and y.dtype is dtype else as_result(y, dtype)

    def dispatched(values: dict[Any, Any], specs: list[Spec]) -> None:
        slots = step.outputs
        call, inferred = step.call.map(values.__getitem__), specs[slots.start : slots.stop]
        values.update(zip(slots, dispatch.run_inferred(op, call, inferred, CPU), strict=True))

    if body is None:
        return dispatched
    reads, write, dtype = step.call.inputs, step.outputs[0], outputs[0].dtype
    return direct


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
            names = op.binder.keyword_names
            by_keyword = {name: named.pop(name) for name in names} if names else {}
            return Call(list(inputs), by_keyword, named)

        @wraps(composition)
        def shape_function(*inputs: Spec | None, **named: Any) -> Any:
            return dispatch.pack(Trace.of(op, as_call(inputs, named)).outputs)

        def body(*inputs: Array | None, xp: Any, **named: Any) -> Any:
            call, platform = as_call(inputs, named), CPU if xp is np else find_platform("cuda")
            return dispatch.pack(Trace.of(op, call).run(call.present(), platform))

        def rule(tracer: Tracer, grad: Any, /, *inputs: Any, **named: Any) -> list[Any]:
            grads = [grad] if op.output_count == 1 else list(grad)
            call = as_call(inputs, named)
            trace = Trace.of(op, call.map(lambda each: each.spec))
            found = iter(pull_back(tracer, trace, call.present(), grads))
            return [None if each is None else next(found) for each in call.values()]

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


def pull_back(
    tracer: Tracer, trace: Trace, inputs: Sequence[Any], grads: Sequence[Any]
) -> list[Any]:
    """Returns the gradient of each input, by applying the steps' own rules from last to first.

    `grads` are the gradients of the trace's results. An input's gradient is None if it is zero, and
    NotImplemented if it passes through a step that has no rule.
    """
    totals = trace.pull_back(tracer, trace.replay(inputs, tracer.constant, tracer.add), grads)
    return list(map(totals.get, range(len(inputs))))
