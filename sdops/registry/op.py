"""A declared op, and the helpers that compute it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sdops.core.caching import cached_property
from sdops.core.errors import user_errors
from sdops.core.schemas import Message
from sdops.registry.binding import Binder, is_shipped
from sdops.registry.names import shipped_key
from sdops.registry.numbered import NUMBERED, Translation
from sdops.registry.signature import read_signature
from sdops.registry.traits import Trait

Function = TypeVar("Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")


class Revision:
    """A counter that rises when a user adds an op or helper, or changes a limit.

    Caches of plans and traces include it in their keys, so that such a change takes effect.
    """

    number = 0


@dataclass(frozen=True)
class Helper:
    """A function that computes an op, with the options that say how to call it.

    Value checks and gradient rules are wrapped in this class too. See `catalog.helper` for
    `in_place` and `screens`.
    """

    function: Callable[..., Any]
    in_place: bool = False
    screens: bool = False
    # The function needs NumPy arrays, so on a GPU its inputs and outputs are copied.
    on_host: bool = False

    def __post_init__(self) -> None:
        Revision.number += not self.is_shipped

    @property
    def is_shipped(self) -> bool:
        return is_shipped(self.function)

    @cached_property
    def wants(self) -> frozenset[str]:
        """Returns those of `xp`, `out` and `result` that the function names as parameters."""
        with user_errors():  # A user's function may have no signature.
            parameters = inspect.signature(self.function).parameters
        return frozenset({"xp", "out", "result"} & set(parameters))


class Batching(NamedTuple):
    """Declares that an op treats each slice that spans `axes` independently of the others.

    An axis is a number, or the name of the argument that holds one. The inputs broadcast along the
    other (batch) axes, which keep their positions in every output. None of this holds for a call in
    which the argument named by `unless` is true.
    """

    axes: tuple[int | str, ...]
    unless: str | None


class _Implementation(Generic[_Value]):
    """An attribute of an Op that its prepared calls depend on. Setting it discards them."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"_{name}"

    def __get__(self, op: "Op", owner: type) -> _Value:
        value: _Value = getattr(op, self._name)
        return value

    def __set__(self, op: "Op", value: _Value) -> None:
        setattr(op, self._name, value)
        # A new table, so that a thread that is still preparing a call stores it in the old one.
        op.prepared = {}


class Op:
    """A declared op: its shape function, portable body, helpers, value check and gradient rule.

    `sdops.declare` creates it from a shape function.

    The portable body is the implementation that runs on both NumPy and CuPy arrays. A helper is a
    kernel for one platform, which is tried before the body.
    """

    portable = _Implementation[Helper | None]()
    value_check = _Implementation[Helper | None]()
    # The helpers of each platform, in the order in which they are tried.
    helpers = _Implementation[Mapping[str, Sequence[Helper]]]()

    def __init__(
        self,
        shape_function: Callable[..., Any],
        name: str,
        family: str,
        outputs: tuple[str, ...],
        fields: dict[str, Any],
    ) -> None:
        self.shape_function = shape_function
        self.name = name
        # For a shipped op, the last part of its module's name, which also names the module of its
        # helpers. For a user's op, the whole name of its module.
        self.family = family
        self.outputs = outputs
        self.random: bool = fields["random"]
        self.stateful: bool = fields["stateful"]
        self.portable = self.value_check = None
        self.gradient_rule: Helper | None = None
        # For a composite op, the function that defines it in terms of other ops.
        self.composition: Callable[..., Any] | None = None
        self.batching: Batching | None = None
        self.traits = Trait.NONE
        # The op's own name, or that of a more general op which gives the same results.
        self.canonical_name = name
        self.argument_hints: dict[str, str] = {}
        # The optional keyword inputs that the op gained after it was released.
        self.added_inputs: tuple[str, ...] = ()
        # The inputs at which a stored array is a weight whatever its size, and those at which it
        # is never one. `graph.weights` reads both.
        self.weight_inputs: tuple[str, ...] = ()
        self.fixed_inputs: tuple[str, ...] = ()
        # The functions that rewrite numbered calls, where the op's own layout is not enough.
        self.translations: list[Translation] = []
        self.helpers = {}
        # The functions written for the op's calls: for `execute` by the kinds of the values, and
        # for `dispatch.run_inferred` by the platform.
        self.prepared: dict[Any, Callable[..., Any]] = {}
        self._fields = fields
        self.is_shipped = is_shipped(shape_function)
        # The op's name in graphs. A shipped op whose name is not reserved gets a prefix, because a
        # user's op may have the same name.
        self.key = shipped_key(name) if self.is_shipped else name
        Revision.number += not self.is_shipped

    @property
    def is_user_implemented(self) -> bool:
        """True if the op is a user's or has a user's helper, so that no rewrite may replace it."""
        first = (each[0].function for each in self.helpers.values())
        return not (self.is_shipped and all(map(is_shipped, first)))

    @cached_property
    def op_def(self) -> Message:
        """Returns the op's signature as an OpDef, built on first use to keep the import fast."""
        translations = [each.descriptor_fields() for each in self.translations]
        fields = {"name": self.name, "family": self.family, "translations": translations}
        return read_signature(self.shape_function, self.outputs, **fields, **self._fields)

    @cached_property
    def binder(self) -> Binder:
        return Binder(self.op_def, self.argument_hints, Trait.STORAGE_DTYPES in self.traits)

    @cached_property
    def output_count(self) -> int | None:
        """Returns the number of outputs, or None if that depends on the call."""
        return None if any(each.variadic for each in self.op_def.outputs) else len(self.outputs)

    @property
    def numbered(self) -> dict[str, Any]:
        """Returns the options `i_args`, `t_args`, `b_args` and `d_args` given to `declare`."""
        return {form: self._fields[form] for form in NUMBERED}

    def body(self, function: Function) -> Function:
        """Decorator: set the portable body, which runs on any platform if no helper accepts."""
        self.portable = Helper(function)
        return function

    def host_body(self, function: Function) -> Function:
        """Decorator: set a body that needs NumPy. For GPU inputs, the op runs on the host."""
        self.portable = Helper(function, on_host=True)
        return function

    def check(self, function: Function) -> Function:
        """Decorator: set a portable check, which raises if the inputs' contents are invalid."""
        self.value_check = Helper(function)
        return function

    def gradient(self, function: Function) -> Function:
        """Decorator: set the rule by which `sdops.grad` differentiates the op.

        The rule takes `op`, which adds a node as `GraphBuilder.op` does; then the gradient of the
        output (for several outputs, a tuple with None for those that have no gradient); and then
        the op's inputs and arguments. If it names `result`, it is given the forward outputs too. It
        returns a gradient for each input, in order: None for zero, or NotImplemented where it has
        no rule.
        """
        self.gradient_rule = Helper(function)
        return function

    def __repr__(self) -> str:
        return f"<op {self.name}>"
