"""Kernel code for the positions that a sliding window reads. A tap is one place in a window."""

from sdops.core.windows import Slide
from sdops.helpers.cuda.staged.source import Source


def tap_position(code: Source, slide: Slide, window: str, tap: str) -> tuple[str, str]:
    """Returns the position of a window's tap, and the condition that it is inside the array."""
    reach = code.offset([window, tap], [slide.stride, slide.dilation])
    position = code.let(f"{reach} - {code.word(slide.before)}")
    return position.text, f"uint64({position}) < uint64({code.word(slide.size)})"


def window_of_tap(code: Source, slide: Slide, position: str, tap: str) -> tuple[str, str]:
    """Returns the window whose tap is at a position, and the condition that there is one."""
    start = code.let(
        f"{position} + {code.word(slide.before)} - {code.offset([tap], [slide.dilation])}"
    )
    window = code.let(f"{start} / {(stride := code.word(slide.stride))}")
    exists = f"{start} >= 0 && {window} * {stride} == {start}"
    return window.text, f"{exists} && {window} < {code.word(slide.windows)}"
