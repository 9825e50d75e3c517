"""Prepared calls: the functions that `execute` runs, one for each op and mix of kinds of values.

Where each value goes, which dtype a Python number takes and whether the dtypes fit depend only on
the `kinds` of a call's values. The Binder decides all that once, and its decisions are written out
as straight-line code, followed by the op's inference and dispatch.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes, seeds
from sdops.core.arrays import is_separate
from sdops.core.containers import ArrayList, arrays_in, export_results
from sdops.core.errors import SdopsError, raise_within
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Binder, Call
from sdops.registry.kinds import OPAQUE, kinds_of
from sdops.registry.numbered import NUMBERED, is_numbered
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform, find_platform, load_helpers
from sdops.registry.source import Source
from sdops.registry.translation import run_numbered

# The most prepared calls that one op keeps.
MAX_PREPARED_CALLS = 256


def prepare(
    op: Op, name: str, kinds: tuple[Any, ...], inputs: Sequence[Any], named: Mapping[str, Any]
) -> Callable[..., Any]:
    """Returns the function of `inputs, named, out, device` for calls of these kinds.

    It is kept, unless the call is numbered: a translation depends on the `name` that was called.
    """
    if op.is_shipped and is_numbered(named):
        return partial(_translate_and_run, op, name)
    function = partial(_bind_and_run, op)
    table = op.prepared
    # What a numbered list sets depends on its length.
    if not any(each is OPAQUE for each in kinds) and named.keys().isdisjoint(NUMBERED):
        try:
            example = _bind_example(op.binder, inputs, named)
        except SdopsError:  # Running the call raises its first error, which may be another.
            return function
        if example is not None:
            load_helpers(CPU.name, op.family)
            table = op.prepared
            function = _write(op, inputs, named, example)
    if len(table) >= MAX_PREPARED_CALLS:
        table.clear()
    table[kinds] = function
    return function


def _translate_and_run(
    op: Op, name: str, inputs: Sequence[Any], named: Mapping[str, Any], out: Any, device: str | None
) -> Any:
    """Runs a numbered call as the named calls that it stands for."""

    def run(op: Op, inputs: Sequence[Any], named: Mapping[str, Any], out: Any = None) -> Any:
        kinds = kinds_of(op.binder, inputs, named, out, device)
        prepared = op.prepared.get(kinds) or prepare(op, op.name, kinds, inputs, named)
        return prepared(inputs, named, out, device)

    return run_numbered(op, name, inputs, named, run, last={"out": out})


def _bind_and_run(
    op: Op, inputs: Sequence[Any], named: Mapping[str, Any], out: Any, device: str | None
) -> Any:
    """Runs a call whose kinds do not settle its dtypes or platform, by asking the Binder anew."""
    call = op.binder.convert_inputs(op.binder.bind(inputs, named))
    if op.random and call.arguments["seed"] is None:
        call.arguments["seed"] = seeds.next_seed()
    given = list(arrays_in(call.present()))
    out = None if out is None else dispatch.unpack(out)
    platform = find_platform(device, given if out is None else [*given, *out])
    if device is not None or platform is not CPU:
        call = _move_inputs(op, call, platform)
    results = dispatch.run(op, call, platform, out)
    return dispatch.pack(export_results(results, given, platform.take) if out is None else results)


def _move_inputs(op: Op, call: Call, platform: Platform) -> Call:
    """Returns the call with each input moved to the device where the op needs it.

    Unlike `dispatch.place`, it also moves lists and the arrays that the op only forwards.
    """

    def take(value: Any, kind: str) -> Any:
        if isinstance(value, ArrayList):
            return value.map(platform.take)
        return value if value is None or kind == "array" else platform.take(value)

    call = call.with_values(list(map(take, call.values(), op.binder.kinds(call))))
    return dispatch.place(op, call, platform.take)


def _bind_example(binder: Binder, inputs: Sequence[Any], named: Mapping[str, Any]) -> Call | None:
    """Returns the call with its inputs and dtype arguments converted, and its dtypes checked.

    The other arguments are left as given, since reading one may use up an iterator. The result is
    None if an argument is missing, or an input needs more than `np.array` to convert it.
    """
    placed = binder.place(inputs, named)
    arguments = binder.defaults.copy()
    for name, value in placed.arguments.items():
        if (
            value := binder.convert(name, value) if name in binder.dtype_names else value
        ) is not None:
            arguments[name] = value
    call = binder.convert_inputs(placed._replace(arguments=arguments))
    binder.check_dtypes(call.map(Spec.of))
    # Python numbers reach bfloat16 through float64.
    is_direct = all(
        new is old or (type(new) is np.ndarray and type(new.dtype) in dtypes.BUILTIN_CLASSES)
        for new, old in zip(call.values(), placed.values(), strict=True)
    )
    return call if is_direct and len(arguments) == len(binder.converters) else None


def _write(op: Op, inputs: Sequence[Any], named: Mapping[str, Any], example: Call) -> Any:
    """Returns the function that runs calls of the example's kinds, on the CPU."""
    source = Source("prepared", "inputs, named, out, device")
    call = _write_binding(source, op, inputs, named, example)
    _write_inference(source, op, call)
    by_value = op.binder.by_value(call)
    data = [x for x, is_read in zip(call.values(), by_value, strict=True) if x and not is_read]
    has_empty_input = " or ".join(f"not {x}.size" for x in data) or "False"
    text = dispatch.CallText(_operands(call), _constructor(call), has_empty_input)
    source.add("out = None if out is None else [out]")
    dispatch.write_dispatch(source, op, CPU, text, checks_limits=True)
    source.add(
        _EXPORT.format(given=", ".join(call.present())),
        export_results=export_results,
        is_separate=is_separate,
    )
    return source.function()


_ARGUMENT = """
try: {variable} = {convert}({text})
except Exception as error: raise_within({place!r}, error)
"""
# The conversion fails only if a number does not fit its dtype, and the Binder words that error.
_CONVERT = """
try: {variable} = array({text}, {dtype})
except Exception: {variable} = op.binder.convert_inputs({call}).values()[{position}]
"""
_SPEC = """
spec_{x} = new(Spec)
spec_{x}.shape, spec_{x}.dtype, spec_{x}.value = {x}.shape, {x}.dtype, {x}
"""
_INFER = """
try: result = op.shape_function({operands})
except Exception as error: raise_from(op.shape_function, error)
"""
_EXPORT = """
if results is new_results or out is not None:
    return results[0]
if len(results) == 1 and is_separate(results[0], [{given}]):
    return results[0]
return outputs.pack(export_results(results, [{given}], platform.take))
"""


def _write_binding(
    source: Source, op: Op, inputs: Sequence[Any], named: Mapping[str, Any], example: Call
) -> Call:
    """Adds the code that converts a call's values. Returns a Call of their variables' names."""
    binder = op.binder
    given = {f"inputs[{at}]": value for at, value in enumerate(inputs)}
    given |= {f"named[{name!r}]": value for name, value in named.items()}
    # The Binder places the source text of each value as it would place the value.
    texts = [None if value is None else text for text, value in given.items()]
    placed = binder.place(texts[: len(inputs)], dict(zip(named, texts[len(inputs) :], strict=True)))

    arguments = {}
    for name, value in example.arguments.items():
        is_constant = placed.arguments.get(name) is None or name in binder.dtype_names
        arguments[name] = source.refer("constant", value) if is_constant else f"argument_{name}"
    for name, text in placed.arguments.items():
        if text is not None and name not in binder.dtype_names:
            convert, place = source.refer("convert", binder.converters[name]), f"argument {name!r}"
            lines = _ARGUMENT.format(
                variable=arguments[name], convert=convert, text=text, place=place
            )
            source.add(lines, raise_within=raise_within)

    unconverted = _constructor(placed._replace(arguments=arguments))
    variables = [text and f"x{at}" for at, text in enumerate(placed.values())]
    for at, (text, array) in enumerate(zip(placed.values(), example.values(), strict=True)):
        if text is not None and array is given[text]:
            source.add(f"x{at} = {text}")
        elif text is not None:
            dtype = source.refer("dtype", array.dtype)
            lines = _CONVERT.format(
                variable=f"x{at}", text=text, dtype=dtype, call=unconverted, position=at
            )
            source.add(lines, array=np.array)

    if op.random and example.arguments["seed"] is None:
        source.add("argument_seed = seeds.next_seed()", seeds=seeds)
        arguments["seed"] = "argument_seed"
    return placed.with_values(variables)._replace(arguments=arguments)


def _write_inference(source: Source, op: Op, call: Call) -> None:
    """Adds the code that calls the shape function and sets `specs`. The dtypes are checked."""
    for x in call.present():
        source.add(_SPEC.format(x=x), new=object.__new__)
    specs = call.map(lambda x: f"spec_{x}")
    source.add(_INFER.format(operands=_operands(specs)), Call=Call)
    checked = f"output_specs(op, result, [{', '.join(specs.present())}])"
    if op.output_count == 1:
        for spec in specs.present():  # To return an input's Spec is not to return its value.
            source.add("result.value = None", when=f"result is {spec}")
        checked = f"[result] if type(result) is Spec and result.value is None else {checked}"
    source.add(f"specs = {checked}", output_specs=dispatch.output_specs)


def _operands(call: Call) -> str:
    """Returns the source that passes a call's values, given a Call of the source of each."""
    keywords = (f"{name}={x}" for name, x in (call.keyword_inputs | call.arguments).items())
    return ", ".join([*map(str, call.inputs), *keywords])


def _constructor(call: Call) -> str:
    """Returns the source that makes a Call, given a Call of the source of each value."""
    keyword_inputs, arguments = (
        ", ".join(f"{name!r}: {x}" for name, x in each.items()) for each in call[1:]
    )
    return f"Call([{', '.join(map(str, call.inputs))}], {{{keyword_inputs}}}, {{{arguments}}})"
