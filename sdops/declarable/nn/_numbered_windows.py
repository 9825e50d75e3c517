"""libnd4j's numbered description of a sliding window, which convolution and pooling share."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.registry.catalog import numbered_form
from sdops.registry.op import Function, Op

_PARTS = ("kernel", "stride", "pad", "dilation")
_AXES = ("depth", "height", "width")
_LAYOUT = {
    name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
    for name in ("channels_last", "channels_first")
}


class NumberedWindow(NamedTuple):
    """A window as libnd4j's `i_args` give it, with an entry for each spatial axis."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    pads: tuple[int, ...]
    dilations: tuple[int, ...]
    # 0 is "valid", 1 is "same", and 2 is causal in the ops that have it.
    padding_mode: int
    channels_first: bool

    def placement(self, *, may_be_causal: bool = False) -> dict[str, Any]:
        """Returns the named arguments for the dilations and padding. Only "valid" uses the pads."""
        if self.padding_mode not in (0, 1, 2):
            raise InvalidValueError(f"padding_mode must be 0, 1 or 2, got {self.padding_mode}")
        if self.padding_mode == 2 and may_be_causal:
            return self.padded_to_keep_size(self._reaches())
        if self.padding_mode:
            return {"dilations": self.dilations, "padding": "same"}
        return {"dilations": self.dilations, "pads": self.pads}

    def padded_to_keep_size(self, before: Sequence[int]) -> dict[str, Any]:
        """Returns a `placement` of ceil(size / stride) windows, with these pads at the starts."""
        pairs = zip(before, self._reaches(), strict=True)
        pads = [each for first, reach in pairs for each in (first, reach - first)]
        return {"dilations": self.dilations, "pads": pads}

    def _reaches(self) -> list[int]:
        """Returns the distance from a window's first element to its last, along each axis."""
        return [(size - 1) * step for size, step in zip(self.kernel, self.dilations, strict=True)]


def is_channels_first(channels_last: int | None, channels_first: bool | None) -> bool:
    """Returns the layout that a call gives by number or by name. libnd4j's default is True."""
    if channels_first is None:
        return not channels_last
    if channels_last is not None:
        raise InvalidTypeError("'channels_first' is given both by name and by number")
    return channels_first


def numbered_window_form(
    op: Op, rank: int, *names: str, then: Sequence[str] = (), **other_lists: Sequence[str]
) -> Callable[[Function], Function]:
    """Decorator: a `numbered_form` whose `i_args` start with a window along `rank` axes.

    The function is given that as its keyword `window`. `then` names the numbers that follow the
    padding mode. If "channels_last" is one of them, it too goes into the window.
    """
    parts = [[f"{part}_{axis}" for axis in _AXES[-rank:]] for part in _PARTS]
    slots = [*(slot for part in parts for slot in part), "padding_mode"]

    def register(function: Function) -> Function:
        def translation(*inputs: Any, **named: Any) -> Any:
            kernel, strides, pads, dilations = (tuple(map(named.pop, part)) for part in parts)
            layout = is_channels_first(*(named.pop(name, None) for name in _LAYOUT))
            mode = named.pop("padding_mode")
            window = NumberedWindow(kernel, strides, pads, dilations, mode, layout)
            return function(*inputs, window=window, **named)

        own = inspect.signature(function).parameters
        parameters = [each for name, each in own.items() if name != "window"]
        parameters += [inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY) for x in slots]
        if "channels_last" in then:
            parameters += _LAYOUT.values()
        translation.__dict__["__signature__"] = inspect.Signature(parameters)
        translation.__doc__ = function.__doc__
        numbered_form(op, *names, i_args=[*slots, *then], **other_lists)(translation)
        return function

    return register
