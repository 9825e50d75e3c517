"""The table of ops by name, and the decorators that declare ops and their helpers."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, overload

from sdops.core.errors import (
    InvalidTypeError,
    InvalidValueError,
    raise_within,
    unknown_name,
    user_errors,
)
from sdops.registry import shipped
from sdops.registry.arguments import type_name
from sdops.registry.names import RESERVED, SHIPPED_PREFIX, shipped_key
from sdops.registry.numbered import Translation
from sdops.registry.op import Batching, Function, Helper, Op
from sdops.registry.platforms import PLATFORM_NAMES
from sdops.registry.plugins import load_plugins
from sdops.registry.shipped import all_shipped_ops, shipped_op
from sdops.registry.traits import Trait

_SHIPPED_OPS = f"{shipped.PACKAGE}."
_SHIPPED_HELPERS = "sdops.helpers."
# By name and by synonym. A user's op hides a shipped op of the same name.
_user_ops: dict[str, Op] = {}


@overload
def declare(name: Callable[..., Any], /) -> Op: ...
@overload
def declare(
    name: str | None = None,
    /,
    *,
    synonyms: Sequence[str] = (),
    outputs: Sequence[str] = ("output",),
    i_args: Sequence[str] = (),
    t_args: Sequence[str] = (),
    b_args: Sequence[str] = (),
    d_args: Sequence[str] = (),
    random: bool = False,
    stateful: bool = False,
    data_dependent: bool = False,
    core_axes: Sequence[int | str] | None = None,
    doc: str | None = None,
) -> Callable[[Callable[..., Any]], Op]: ...
def declare(
    name: Callable[..., Any] | str | None = None,
    /,
    *,
    synonyms: Sequence[str] = (),
    outputs: Sequence[str] = ("output",),
    i_args: Sequence[str] = (),
    t_args: Sequence[str] = (),
    b_args: Sequence[str] = (),
    d_args: Sequence[str] = (),
    random: bool = False,
    stateful: bool = False,
    data_dependent: bool = False,
    core_axes: Sequence[int | str] | None = None,
    doc: str | None = None,
) -> Op | Callable[[Callable[..., Any]], Op]:
    """Decorator: declare an op by its shape function.

    The function takes a Spec for each input and the op's arguments by keyword. It returns a Spec
    for each output, and raises if the call is wrong. The op takes the function's signature, and
    also its name and docstring unless others are given.

    `i_args`, `t_args`, `b_args` and `d_args` name the parameters that a call may pass by position
    in lists of integers, floats, bools and dtypes, as in libnd4j. A `random` op is given a fresh
    `seed` when a call has none. A `stateful` op is never evaluated ahead of time. A
    `data_dependent` op has an output whose size is known only by running the op.

    `core_axes` lists the axes that the op needs whole, and so promises that it treats each position
    along the other axes independently. Dask may then split it along those. It is `[]` for an
    elementwise op, `[-2, -1]` for one on a batch of matrices, and may name an integer argument.
    """
    if callable(name):
        return declare()(name)
    if not isinstance(name, str | None):
        raise InvalidTypeError(f"an op's name is a string, got {name!r}")
    for names in (synonyms, outputs, i_args, t_args, b_args, d_args):
        if isinstance(names, str):
            raise InvalidTypeError(f"declare takes a list of names: [{names!r}], not {names!r}")

    def register(function: Callable[..., Any]) -> Op:
        fields = {
            "synonyms": synonyms,
            "doc": inspect.cleandoc(doc or function.__doc__ or ""),
            "i_args": i_args,
            "t_args": t_args,
            "b_args": b_args,
            "d_args": d_args,
            "random": random,
            "stateful": stateful,
            "data_dependent": data_dependent,
        }
        module = _module_of(function)
        family = module.rpartition(".")[2] if module.startswith(_SHIPPED_OPS) else module
        op = Op(function, name or function.__name__, family, tuple(outputs), fields)
        try:
            if not module.startswith(_SHIPPED_OPS):
                op.binder  # noqa: B018 (reports a bad signature now, not at the first call)
            if core_axes is not None:
                op.batching = _checked_batching(op, core_axes)
            _add(op, [op.name, *synonyms])
        except Exception as error:
            raise_within(f"declaring {op.name!r}", error)
        return op

    return register


def _checked_batching(op: Op, core_axes: Sequence[int | str]) -> Batching:
    """Returns the Batching that `declare`'s `core_axes` stands for. Raises if it cannot hold."""
    if not isinstance(core_axes, list | tuple):
        raise InvalidTypeError(f"core_axes must be a list of axes, got {core_axes!r}")
    names = [each.name for each in op.op_def.arguments if type_name(each) == "INT"]
    for axis in core_axes:
        if type(axis) is not int and not (isinstance(axis, str) and axis in names):
            raise InvalidValueError(
                f"each of core_axes must be an integer or an int argument's name, got {axis!r}"
            )
    for option in ("random", "stateful", "data_dependent"):
        if getattr(op.op_def, option):
            raise InvalidValueError(f"a {option} op cannot be split, so it cannot have core_axes")
    return Batching(tuple(core_axes), None)


def _module_of(function: Callable[..., Any]) -> str:
    """Returns the name of the module that defines the function."""
    # A function made by `exec` may have no module.
    return getattr(function, "__module__", None) or "__main__"


def _add(op: Op, names: list[str]) -> None:
    """Registers an op under its name and synonyms. Raises if a name is invalid or taken."""
    module = _module_of(op.shape_function)
    ops = shipped.declared if op.is_shipped else _user_ops
    for name in names:
        if not name.isidentifier():
            raise InvalidValueError(f"{name!r} is not an identifier")
        holder = shipped_op(name) if name in RESERVED and not op.is_shipped else ops.get(name)
        owner = None if holder is None else _module_of(holder.shape_function)
        # A reloaded module or a notebook cell may declare its own op again.
        if owner is not None and (owner != module or op.is_shipped):
            raise InvalidValueError(f"the name {name!r} is taken by an op from {owner}")
    replaced = ops.get(op.name)
    if replaced is not None and replaced.name == op.name:
        for name in [name for name, each in ops.items() if each is replaced]:
            del ops[name]
    ops.update(dict.fromkeys(names, op))


def helper(
    op: Op | str, platform: str = "cpu", *, in_place: bool = False, screens: bool = False
) -> Callable[[Function], Function]:
    """Decorator: register a kernel that computes an op on one platform.

    The function takes the op's inputs and arguments, all checked. It returns the outputs, or
    NotImplemented to pass the call on: to helpers registered earlier, then those that ship with
    sdops, then the portable body (the op's implementation for both NumPy and CuPy).

    The function is also given any of these that it names as a parameter: `out`, C-contiguous arrays
    to fill instead of returning (such a helper is not called when they are all empty); `result`,
    the inferred Specs; `xp`, the platform's array module.

    With `in_place`, `out` may be the same memory as an input. With `screens`, the helper looks for
    bad values as it works, so the op's check need not run first.
    """
    if not isinstance(op, Op | str):
        raise InvalidTypeError("helper takes the op first, as in @helper('name', 'cpu')")
    if isinstance(op, str) and op not in _user_ops and shipped_op(op) is None:
        find_op(op)  # Reports an unknown name at the decorator.
    if platform not in PLATFORM_NAMES:
        raise unknown_name("platform", platform, PLATFORM_NAMES)

    def register(function: Function) -> Function:
        is_ours = _module_of(function).startswith(_SHIPPED_HELPERS)
        target = op if isinstance(op, Op) else find_op(shipped_key(op) if is_ours else op)
        known = target.helpers.get(platform, [])
        called = function if is_ours else _without_inputs(function, target.added_inputs)
        added = Helper(called, in_place, screens)
        ordered = [*known, added] if is_ours else [added, *known]
        target.helpers = {**target.helpers, platform: ordered}
        return function

    return register


def _without_inputs(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    """Makes a helper decline the calls that give one of these inputs, unless it names it."""
    with user_errors():  # A user's function may have no signature.
        unknown = [name for name in names if name not in inspect.signature(function).parameters]
    if not unknown:
        return function

    @functools.wraps(function)
    def declining(*inputs: Any, **named: Any) -> Any:
        given = [named.pop(name) for name in unknown]
        return function(*inputs, **named) if all(x is None for x in given) else NotImplemented

    declining.__module__ = _module_of(function)
    return declining


def added_inputs(*names: str) -> Callable[[Op], Op]:
    """Decorator, above `declare`: the op gained these optional keyword inputs after its release.

    A user's helper that does not name one is not passed it, nor any call that gives it.
    """

    def mark(op: Op) -> Op:
        op.added_inputs = names
        return op

    return mark


def numbered_form(
    op: Op,
    *names: str,
    i_args: Sequence[str] = (),
    t_args: Sequence[str] = (),
    b_args: Sequence[str] = (),
    d_args: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Decorator: declares how libnd4j reads a numbered call of the op, or of these of its `names`.

    The function is written as a composite op's is: it takes `op`, libnd4j's inputs as tensors, and
    by keyword the numbered arguments, with libnd4j's defaults. It returns libnd4j's outputs. The
    lists name the parameter of each position. What the function does not name, whether the caller
    gave it by name or by number, goes straight to the function's first call of the op itself.
    """
    layout = {"i_args": i_args, "t_args": t_args, "b_args": b_args, "d_args": d_args}

    def register(function: Function) -> Function:
        op.translations.append(Translation(function, layout, names))
        return function

    return register


def batched(*axes: int | str, unless: str | None = None) -> Callable[[Op], Op]:
    """Decorator, above `declare`: the op may run on slices of its inputs. See `Batching`."""

    def mark(op: Op) -> Op:
        op.batching = Batching(axes, unless)
        return op

    return mark


def traits(*given: Trait) -> Callable[[Op], Op]:
    """Decorator, above `declare`: the op has these traits."""

    def mark(op: Op) -> Op:
        for trait in given:
            op.traits |= trait
        return op

    return mark


def weight_inputs(*names: str) -> Callable[[Op], Op]:
    """Decorator, above `declare`: these inputs take a layer's weights, even of one element."""

    def mark(op: Op) -> Op:
        op.weight_inputs = names
        return op

    return mark


def fixed_inputs(*names: str) -> Callable[[Op], Op]:
    """Decorator, above `declare`: a constant at these inputs is no weight.

    It is a setting or a statistic, such as an exponent, a bound, a variance or an initial state.
    """

    def mark(op: Op) -> Op:
        op.fixed_inputs = names
        return op

    return mark


def special_case_of(general: Op) -> Callable[[Op], Op]:
    """Decorator, above `declare`: the op is a special case of `general`.

    `general` must give the same results for every call of the op, since the executor's patterns
    then match the op under the name of `general`.
    """

    def mark(op: Op) -> Op:
        op.canonical_name = general.name
        return op

    return mark


def argument_hints(**hints: str) -> Callable[[Op], Op]:
    """Decorator, above `declare`: what to tell a caller who passes each of these unknown names.

    A hint says what to pass instead, as in `scale="use 'rate', which is 1 / scale"`.
    """

    def mark(op: Op) -> Op:
        op.argument_hints.update(hints)
        return op

    return mark


def lookup_op(key: str) -> Op | None:
    """Returns the op that a graph node refers to by this key (see `Op.key`), or None."""
    if key in RESERVED or key.startswith(SHIPPED_PREFIX):
        return shipped_op(key.removeprefix(SHIPPED_PREFIX))
    if key not in _user_ops:
        load_plugins()
    return _user_ops.get(key)


def find_op(name: str) -> Op:
    """Returns the op with this name, synonym or key, preferring a user's. Raises if unknown."""
    if not isinstance(name, str):
        raise InvalidTypeError(f"an op's name is a string, got {type(name).__name__}")
    op = shipped_op(name) if name in RESERVED else lookup_op(name) or shipped_op(name)
    if op is None:
        raise unknown_name("op", name, [*all_shipped_ops(), *_user_ops])
    return op


def find_shipped_op(name: str) -> Op:
    """Returns the shipped op with this name, even if a user's op has the same name."""
    return find_op(shipped_key(name))


def shipped_ops_with(trait: Trait) -> list[Op]:
    """Returns the ops that ship with sdops and have this trait."""
    return [op for name, op in all_shipped_ops().items() if name == op.name and trait in op.traits]


def op_names(*, synonyms: bool = False) -> list[str]:
    """Returns the sorted names of all shipped and user ops, optionally with their synonyms."""
    load_plugins()
    return sorted(
        x for x, op in (all_shipped_ops() | _user_ops).items() if synonyms or x == op.name
    )
