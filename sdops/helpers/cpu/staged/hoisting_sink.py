"""A Sink that reads the operands which all its rows share once, and not again for each row.

Requantising reads several scales and zero points for each vector. LLVM cannot move those loads out
of a loop, since for all it knows the stores change them.
"""

from typing import Any, NamedTuple

from sdops.core.sizes import same
from sdops.helpers.cpu.simd.control import loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I64, Vector, constant
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.tiles import Tile


class _Loaded(NamedTuple):
    """Stands for an Operand whose vector has been loaded."""

    value: Vector

    def start(self, _: Any) -> None:
        return None

    def load(self, *_: Any) -> Vector:
        return self.value


class HoistingSink(NamedTuple):
    """A Sink that is a matrix, and for each of its operands, whether all rows share it."""

    sink: Sink
    is_shared: tuple[bool, ...]

    @classmethod
    def of(cls, sink: Sink) -> "HoistingSink":
        return cls(sink, tuple(bool(same(each.row_strides[0], 0)) for each in sink.operands))

    def at_column(self, column: Vector, count: Vector | None, lanes: int) -> Sink:
        """Loads the shared operands, and returns a Sink for this one vector of each row."""
        operands: list[Any] = [
            _Loaded(each.load(constant(0, I64), column, count, lanes)) if is_shared else each
            for each, is_shared in zip(self.sink.operands, self.is_shared, strict=True)
        ]
        return self.sink._replace(operands=tuple(operands))


def put_block(
    sink: Sink | HoistingSink,
    corner: tuple[Vector, Vector],
    shape: tuple[Vector, Vector],
    sums: Memory,
    tile: Tile,
) -> None:
    """Stores a block of a matrix from a tile's sums, in the order that suits the kind of sink."""
    (top, left), span, lanes = corner, tile.columns, tile.lanes
    if isinstance(sink, HoistingSink):
        for j, count in vectors(0, shape[1], lanes):
            own = sink.at_column(left + j, count, lanes)
            for i in loop(0, shape[0]):
                own.row(top + i).put(left + j, count, sums.load(i * span + j, lanes))
        return
    for i in loop(0, shape[0]):
        row = sink.row(top + i)
        for j, count in vectors(0, shape[1], lanes):
            row.put(left + j, count, sums.load(i * span + j, lanes))
