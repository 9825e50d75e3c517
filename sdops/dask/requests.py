"""An op's call on whole arrays, and the same call on one block of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
from dask.base import tokenize

from sdops.core.spec import Spec
from sdops.dask.grids import Axes, Grid, Operand, fit
from sdops.dask.tasks import Block, Layer, map_grid, placing_errors
from sdops.registry import calls, dispatch
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.platforms import Platform


@dataclass(frozen=True)
class BlockCall:
    """A call that travels to the workers, without the inputs that arrive there as chunks."""

    op: str
    call: Call
    device: str
    # Those inputs: their places in the call, and their names and axes.
    positions: tuple[int, ...]
    inputs: tuple[tuple[str, Axes], ...]

    def filled(self, chunks: Sequence[Any], others: Mapping[int, Any] | None = None) -> Call:
        given = dict(zip(self.positions, chunks, strict=True)) | dict(others or {})
        return self.call.with_values([given.get(*each) for each in enumerate(self.call.values())])

    def execute(self, call: Call, **changes: Any) -> list[Any]:
        named = call.keyword_inputs | call.arguments | changes
        return dispatch.unpack(calls.execute(self.op, *call.inputs, device=self.device, **named))

    def __call__(self, block: Block, *chunks: Any) -> list[Any]:
        with placing_errors(block, self.inputs):
            return self.execute(self.filled(chunks))


@dataclass(frozen=True)
class Request:
    """A call that has been bound and inferred. Its inputs are Dask's arrays or a platform's."""

    op: Op
    call: Call
    specs: list[Spec]
    platform: Platform
    chunks: Any

    def operands(self, axes_of: Callable[[Any], Axes]) -> dict[int, Operand]:
        """The inputs to cut up, by position: all but values to read and scalars at hand."""
        names = [each.name for each in self.op.op_def.inputs]
        pairs = zip(self.call.values(), self.op.binder.by_value(self.call), strict=True)
        return {
            at: Operand(names[min(at, len(names) - 1)], array, axes_of(array))
            for at, (array, is_read) in enumerate(pairs)
            if array is not None and not is_read and (array.ndim or isinstance(array, da.Array))
        }

    def split(self, operands: Mapping[int, Operand], grid: Grid) -> "Split":
        fitted = [fit(each, grid) for each in operands.values()]
        kept = [None if at in operands else each for at, each in enumerate(self.call.values())]
        inputs = tuple((each.name, each.axes) for each in fitted)
        call = self.call.with_values(kept)
        each = BlockCall(self.op.key, call, self.platform.name, tuple(operands), inputs)
        token = tokenize(each, grid, [operand.array.name for operand in fitted])
        return Split(each, grid, fitted, token)


@dataclass(frozen=True)
class Split:
    """A request whose operands have been cut to a grid."""

    call: BlockCall
    grid: Grid
    operands: list[Operand]
    token: str

    def map(
        self,
        function: Callable[..., Any],
        stage: str = "",
        shared: Callable[[Block], Any] | None = None,
    ) -> Layer:
        name = f"{self.call.op}{stage}-{self.token}"
        return map_grid(name, function, self.grid, self.operands, shared)
