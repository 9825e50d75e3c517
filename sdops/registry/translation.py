"""The reading of a numbered call as libnd4j reads it, by translation into named calls.

A translation's calls are recorded, and then replayed through the entry point that was called:
`execute`, `infer`, a graph's builder, or the bridge to Dask, PyTorch or JAX.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, Numbers, as_array, as_array_or_numbers
from sdops.core.caching import cached_property
from sdops.core.containers import ArrayList
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, raise_within
from sdops.core.gpu import is_on_gpu, to_host
from sdops.core.spec import Spec
from sdops.registry.arguments import NUMBERED_CONVERTERS
from sdops.registry.binding import Call, InputRule
from sdops.registry.catalog import find_shipped_op
from sdops.registry.folding import infer_and_fold, is_small
from sdops.registry.names import SHIPPED_PREFIX
from sdops.registry.numbered import NUMBERED, Translation, take_numbered
from sdops.registry.op import Op
from sdops.registry.outputs import pack, unpack
from sdops.registry.tracing import RuleTensor, Tensor, Tracer
from sdops.registry.traits import Trait


def spec_of_input(value: Any) -> Spec:
    """Returns the Spec of a tensor, Spec, list or anything that converts to an array."""
    if isinstance(value, Tensor):
        return value.spec
    if isinstance(value, Spec):
        return value
    spec = Spec.of(value if isinstance(value, ArrayList) else as_array(value))
    return Spec.of(to_host(value)) if is_on_gpu(value) and is_small(spec) else spec


def run_numbered(
    op: Op,
    name: str,
    inputs: Sequence[Any],
    named: Mapping[str, Any],
    run: Callable[..., Any],
    *,
    spec_of: Callable[[Any], Spec] = spec_of_input,
    last: Mapping[str, Any] | None = None,
) -> Any:
    """Makes the numbered call of a shipped op, called as `name`, and returns its result.

    `run(op, inputs, arguments)` makes one named call. The one that gives the results is also passed
    the keywords in `last`, such as `out`. `spec_of` describes an input or a result of `run`.
    """
    recorder, named = _Recorder(op, spec_of), dict(named)
    translation = _translation(op, name.removeprefix(SHIPPED_PREFIX), named)
    if translation is None:
        given = _by_name(op, op.numbered, named, op.binder.converters)
        results = recorder.call(op, inputs, *given)
    else:
        results = unpack(_translate(recorder, translation, inputs, named))
    return pack(recorder.replay(results, run, last or {}))


def _translation(op: Op, name: str, named: Mapping[str, Any]) -> Translation | None:
    """Returns the translation for a call, or None if the op's own signature serves."""
    found = next((x for x in op.translations if name in x.names), None)
    found = found or next((x for x in op.translations if not x.names), None)
    # libnd4j would refuse such a call, so its arguments can only be meant by name.
    if found and found.needs_numbers and all(_is_empty(named.get(x)) for x in NUMBERED):
        return None
    return found


def _is_empty(given: Any) -> bool:
    return given is None or (isinstance(given, list | tuple | np.ndarray) and not np.size(given))


def _by_name(
    op: Op, layout: Any, named: dict[str, Any], arguments: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns a call's keywords with its numbered `arguments` added, and its numbered inputs."""
    binder, numbered, inputs = op.binder, dict[str, Any](), {}
    # libnd4j ignores the numbers that it does not read. An op that has arguments but no layout is
    # not libnd4j's, and the caller may have meant the numbers for those arguments.
    allows_surplus = any(layout.values()) or bool(op.translations) or not binder.converters
    for form, name, value in take_numbered(layout, named, allows_surplus=allows_surplus):
        if name not in arguments:
            inputs[name] = value
        elif named.get(name) is not None:
            raise InvalidTypeError(f"{name!r} is given both by name and by number")
        elif name in binder.converters:
            value = bool(value) if name in binder.bool_names and isinstance(value, Real) else value
            value = binder.merge(name, numbered.get(name), value)
            numbered[name] = value
        else:
            numbered[name] = _convert(form, name, value, is_list=f"*{name}" in layout[form])
    return named | {x: value for x, value in numbered.items() if value is not None}, inputs


def _convert(form: str, name: str, value: Any, *, is_list: bool) -> Any:
    """Validates a numbered value, or a list of them, that only a translation takes."""
    convert = NUMBERED_CONVERTERS[form]
    try:
        return tuple(map(convert, value)) if is_list else convert(value)
    except Exception as error:
        raise_within(f"{name!r} in {form}", error)


def _translate(
    recorder: "_Recorder", translation: Translation, inputs: Sequence[Any], named: dict[str, Any]
) -> Any:
    """Calls the translation with the values that it names. The rest go to its call of the op."""
    op, parameters = recorder.op, translation.signature.parameters
    arguments = {
        name: x
        for name, x in parameters.items()
        if x.kind is x.KEYWORD_ONLY and name not in op.binder.input_names
    }
    slots = {x.removeprefix("*") for each in translation.layout.values() for x in each}
    passed_on = {x: None for x in slots - parameters.keys() if x in op.binder.converters}
    for name in arguments.keys() - op.binder.converters.keys():
        if name in named:
            raise op.binder.unknown_keyword_error(name)
    named, numbered_inputs = _by_name(op, translation.layout, named, arguments | passed_on)
    keywords = {}
    for name in parameters.keys() & named.keys():
        if (value := named.pop(name)) is not None:
            is_argument = name in op.binder.converters and name in arguments
            keywords[name] = op.binder.convert(name, value) if is_argument else value
    try:
        bound = translation.signature.bind_partial(*inputs, **keywords)
        for name in numbered_inputs.keys() & parameters.keys():
            value = numbered_inputs.pop(name)
            if bound.arguments.get(name) is None:
                bound.arguments[name] = value
    except TypeError as error:
        listed = ", ".join(translation.descriptor_fields()["inputs"])
        raise InvalidTypeError(f"a numbered call takes the inputs ({listed}): {error}") from None
    for name, x in parameters.items():
        value = bound.arguments.get(name)
        if x.kind is x.VAR_POSITIONAL:
            bound.arguments[name] = tuple(map(recorder.input, value or ()))
        elif value is None and x.default is x.empty:
            raise InvalidTypeError(_missing(translation, name))
        elif value is not None and name not in arguments:
            bound.arguments[name] = recorder.input(value)
    recorder.pending = {x: value for x, value in named.items() if value is not None}
    recorder.pending_inputs = numbered_inputs
    results = translation.function(recorder, *bound.args, **bound.kwargs)
    if recorder.pending:
        raise InvalidTypeError(f"this numbered call does not take {min(recorder.pending)!r}")
    return results


def _missing(translation: Translation, name: str) -> str:
    """Returns the message for a required input or numbered argument that was left out."""
    for form, slots in translation.layout.items():
        if name in slots or f"*{name}" in slots:
            return f"{form} takes [{', '.join(slots)}], and lacks {name}"
    return f"missing input {name!r}"


@dataclass(frozen=True, eq=False)
class _Tensor(RuleTensor):
    """An input of a numbered call, or an output of one of the steps that it is translated to."""

    _tracer: "_Recorder"
    # For an input, the value that the caller gave. For an output, its index in the step's.
    source: Any
    step: "_Step | None" = None

    @cached_property
    def spec(self) -> Spec:
        if self.step is None:
            return self._tracer.spec_of(self.source)
        spec: Spec = self.step.specs[self.source]
        return spec

    @property
    def dtype(self) -> DType:
        """An array's dtype is read without its Spec, which may need a copy from a GPU."""
        return dtypes.as_dtype(self.source.dtype) if is_on_gpu(self.source) else self.spec.dtype

    @cached_property
    def is_number(self) -> bool:
        """True for Python numbers, which take the dtype of an array that they meet."""
        is_python = self.step is None and type(self.source) in (bool, int, float, list, tuple)
        return is_python and isinstance(as_array_or_numbers(self.source), Numbers)


@dataclass(eq=False)
class _Step:
    """A named call. It is inferred only if the translation asks about its outputs."""

    op: Op
    call: Call
    outputs: list[_Tensor] = field(default_factory=list)

    @cached_property
    def specs(self) -> list[Spec]:
        call = self.call.map(lambda x: x.source if x.is_number else x)
        call = self.op.binder.convert_inputs(call, keep=Tensor)
        return infer_and_fold(self.op, call.map(spec_of_input))


class _Recorder(Tracer):
    """Records a translation's calls, and casts their inputs to dtypes that the ops take."""

    def __init__(self, op: Op, spec_of: Callable[[Any], Spec]) -> None:
        self.op, self.spec_of = op, spec_of
        self._steps: list[_Step] = []
        # The caller's keywords and numbered inputs that the translation does not name.
        self.pending: dict[str, Any] = {}
        self.pending_inputs: dict[str, Any] = {}

    def input(self, value: Any) -> Any:
        """Returns the tensor that stands for a caller's value. None stays None."""
        return value if value is None or isinstance(value, _Tensor) else _Tensor(self, value)

    def constant(self, array: Array) -> _Tensor:
        return _Tensor(self, array)

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Any:
        declared, numbered_inputs = find_shipped_op(op), {}
        if declared is self.op:
            for name in self.pending:
                if arguments.get(name) is not None:
                    raise InvalidTypeError(f"{name!r} is given both by name and by number")
            arguments, numbered_inputs = arguments | self.pending, self.pending_inputs
            self.pending, self.pending_inputs = {}, {}
        return pack(self.call(declared, inputs, arguments, numbered_inputs))

    def call(
        self, op: Op, inputs: Sequence[Any], named: Mapping[str, Any], numbered: dict[str, Any]
    ) -> list[_Tensor]:
        """Records a call. The values in `numbered` stand for inputs that it leaves out."""
        return self.add(op, op.binder.bind(inputs, named, numbered).map(self.input))

    def add(self, op: Op, call: Call) -> list[_Tensor]:
        step = _Step(op, self._with_accepted_dtypes(op, call))
        self._steps.append(step)
        count = len(step.specs) if op.output_count is None else op.output_count
        step.outputs += [_Tensor(self, index, step) for index in range(count)]
        return step.outputs

    def _with_accepted_dtypes(self, op: Op, call: Call) -> Call:
        """Returns the call with the casts that libnd4j makes as it reads its inputs."""
        rules, values = op.binder.rules(call), call.values()
        groups: dict[Any, list[int]] = {}
        for at, (rule, x) in enumerate(zip(rules, values, strict=True)):
            if x is not None and rule.kind == "array":
                groups.setdefault((not rule.loose and rule.group) or at, []).append(at)
        for members in groups.values():
            rule = rules[members[0]]
            try:
                dtype = _common_dtype(op, rule, [values[at] for at in members])
            except Exception as error:
                raise_within(f"input {rule.name!r}", error)
            if dtype is None:
                continue
            for at in members:
                x = values[at]
                if x.dtype != dtype and not (x.is_number and dtypes.is_float(dtype)):
                    values[at] = self("cast", x, dtype=dtype)
        return call.with_values(values)

    def replay(
        self, results: list[_Tensor], run: Callable[..., Any], last: Mapping[str, Any]
    ) -> list[Any]:
        """Makes the recorded calls through `run`, and returns the values of `results`."""
        ids = list(map(id, results))
        is_last = bool(self._steps) and ids == list(map(id, self._steps[-1].outputs))
        is_new = all(x.step for x in results) and len(set(ids)) == len(ids)
        if not is_last and (not is_new or any(x is not None for x in last.values())):
            results = unpack(self("identity_n", *results))
        values: dict[_Step, list[Any]] = {}

        def value(x: _Tensor) -> Any:
            return x.source if x.step is None else values[x.step][x.source]

        for step in self._steps:
            inputs, keyword_inputs, arguments = step.call.map(value)
            options = last if step is self._steps[-1] else {}
            try:
                given = run(step.op, inputs, keyword_inputs | arguments, **options)
            except Exception as error:
                if step.op is self.op:
                    raise
                raise_within(step.op.name, error)
            # A single output may itself be a list.
            values[step] = [given] if len(step.outputs) == 1 else list(given)
        return list(map(value, results))


def _common_dtype(op: Op, rule: InputRule, group: list[_Tensor]) -> DType | None:
    """Returns the dtype for inputs that must share one, or None if they are to stay as they are.

    As in libnd4j, it is that of the first float, or else of the first input. Where the op takes no
    such dtype, it is the nearest that it does take: floats are read as indices, for example.
    """
    found = [x.dtype for x in sorted(group, key=lambda x: x.is_number)]
    names = [dtypes.name_of(dtype) for dtype in found]
    if not all(name in dtypes.REALS or name in dtypes.BOOL for name in names):
        return None
    name = next((x for x in names if x in dtypes.FLOATS), names[0])
    arrays = {x.dtype for x in group if not x.is_number}
    # Python numbers have their own rule, which also checks that they fit.
    if arrays <= {dtypes.as_dtype(name)} and name in rule.dtypes:
        return None
    if name in rule.dtypes:
        return dtypes.as_dtype(name)
    # Truncating the operands of an op on bits would hide a mistake.
    if name in dtypes.FLOATS and Trait.ELEMENTWISE in op.traits and rule.dtypes != dtypes.BOOL:
        return None
    if not arrays and name not in dtypes.FLOATS and rule.dtypes != dtypes.BOOL:
        return None
    nearest = ("float32", "int64") if name in dtypes.FLOATS else ("int64", "int32", "float32")
    accepted = [x for x in (*nearest, "int32", "bool") if x in rule.dtypes]
    return dtypes.as_dtype(accepted[0]) if accepted else None
