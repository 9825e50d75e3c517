"""Describes an op's call on whole Dask arrays, and derives the call that runs on each block."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
from dask.base import tokenize

from sdops.core.errors import UnknownNameError
from sdops.core.spec import Spec
from sdops.dask.grids import Axes, Grid, Operand, fit_to_grid
from sdops.dask.tasks import Block, Layer, global_error_positions, map_grid
from sdops.registry import calls, dispatch
from sdops.registry.binding import Call
from sdops.registry.catalog import lookup_op
from sdops.registry.op import Op, Revision
from sdops.registry.platforms import Platform


@dataclass(frozen=True)
class BlockCall:
    """A call that is sent to the workers, without the inputs that arrive there as chunks.

    Calling it with a Block and those chunks runs the op on that block.
    """

    op: str
    call: Call
    device: str
    # The chunked inputs' positions in the call, and their names and axes.
    positions: tuple[int, ...]
    inputs: tuple[tuple[str, Axes], ...]

    def with_chunks(self, chunks: Sequence[Any], others: Mapping[int, Any] | None = None) -> Call:
        """Returns the call with its chunked inputs, and any `others` by position, filled in."""
        given = dict(zip(self.positions, chunks, strict=True)) | dict(others or {})
        return self.call.with_values([given.get(*each) for each in enumerate(self.call.values())])

    def execute(self, call: Call, **changes: Any) -> list[Any]:
        """Runs a call with the arguments in `changes` overridden, and returns its outputs."""
        # Without this check, a shipped op could run in place of a user's op of the same name.
        if lookup_op(self.op) is None:
            raise UnknownNameError(
                f"this worker does not know the op {self.op!r}; "
                "every worker must import the module that declares it"
            )
        named = call.keyword_inputs | call.arguments | changes
        return dispatch.unpack(calls.execute(self.op, *call.inputs, device=self.device, **named))

    def __call__(self, block: Block, *chunks: Any) -> list[Any]:
        with global_error_positions(block, self.inputs):
            return self.execute(self.with_chunks(chunks))


@dataclass(frozen=True)
class Request:
    """A bound call on whole arrays, with its outputs' Specs and the `chunks` that were asked for.

    Its inputs are Dask arrays, or the platform's own in-memory arrays.
    """

    op: Op
    call: Call
    specs: list[Spec]
    platform: Platform
    chunks: Any

    def operands(self, axes_of: Callable[[Any], Axes]) -> dict[int, Operand]:
        """Returns the inputs to split into chunks, by position, with Axes from `axes_of`.

        In-memory scalars are left out, and so are inputs whose values determine an output's shape.
        """
        names = [each.name for each in self.op.op_def.inputs]
        pairs = zip(self.call.values(), self.op.binder.by_value(self.call), strict=True)
        return {
            at: Operand(names[min(at, len(names) - 1)], array, axes_of(array))
            for at, (array, is_read) in enumerate(pairs)
            if array is not None and not is_read and (array.ndim or isinstance(array, da.Array))
        }

    def split(self, operands: Mapping[int, Operand], grid: Grid) -> "Split":
        """Returns the request with its operands rechunked to `grid`."""
        fitted = [fit_to_grid(each, grid) for each in operands.values()]
        kept = [None if at in operands else each for at, each in enumerate(self.call.values())]
        inputs = tuple((each.name, each.axes) for each in fitted)
        call = self.call.with_values(kept)
        each = BlockCall(self.op.key, call, self.platform.name, tuple(operands), inputs)
        # Dask shares the results of equal tokens, and a notebook may declare an op again.
        revision = Revision.number if self.op.is_user_implemented else None
        token = tokenize(each, revision, grid, [operand.array.name for operand in fitted])
        return Split(each, grid, fitted, token)


@dataclass(frozen=True)
class Split:
    """A request whose operands have been rechunked to a grid. `token` makes task names unique."""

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
        """Returns a layer that calls `function` on each block, as `map_grid` does.

        `stage` is added to the layer's name, to tell apart the layers of one op.
        """
        name = f"{self.call.op}{stage}-{self.token}"
        return map_grid(name, function, self.grid, self.operands, shared)
