"""Padding, reversing, blocks and diagonals."""

from typing import Any

import numpy as np

from sdops.core.errors import UnsupportedError
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs


def _choice(node: SourceNode, name: str, choices: tuple[str, ...], *default: str) -> Any:
    value = node.read(name, "string", *default)
    if value not in choices:
        raise UnsupportedError(f"{name} {value!r}")
    return value


def _typed_row(names: str, op: str, *dtype_names: str, inputs: int | None = None) -> None:
    """A table row for ops with attributes of their own that restate their inputs' dtypes."""

    @maps(names)
    def mapping(node: SourceNode) -> Node:
        node.ignore(*dtype_names)
        return same_inputs(node, op, inputs=inputs)


_typed_row("Pad", "pad", "Tpaddings", inputs=2)
_typed_row("PadV2", "pad", "Tpaddings", inputs=3)
_typed_row("Roll", "roll", "Tshift")
_typed_row("SpaceToBatchND", "space_to_batch_nd", "Tblock_shape", "Tpaddings")
_typed_row("BatchToSpaceND", "batch_to_space_nd", "Tblock_shape", "Tcrops")
_typed_row("MatrixBandPart BatchMatrixBandPart", "matrix_band_part", "Tindex")

rename("ReverseV2", "reverse")
rename(
    "ReverseSequence",
    "reverse_sequence",
    axis=Attribute("seq_dim", "int"),
    batch_axis=Attribute("batch_dim", "int", 0),
)
rename("InvertPermutation", "invert_permutation")
rename("Diag", "diag")
rename("DiagPart", "diag_part")
rename("MatrixDiag BatchMatrixDiag", "matrix_diag", inputs=1)
rename("MatrixDiagPart BatchMatrixDiagPart", "matrix_diag_part", inputs=1)
rename("MatrixSetDiag BatchMatrixSetDiag", "matrix_set_diag", inputs=2)


def _banded(name: str, op: str) -> None:
    rename(f"{name}V2", op, align_upper="left", align_lower="left")

    @maps(f"{name}V3")
    def mapping(node: SourceNode) -> Node:
        choices = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
        upper, lower = _choice(node, "align", choices, "RIGHT_LEFT").lower().split("_")
        return same_inputs(node, op, align_upper=upper, align_lower=lower)


_banded("MatrixDiag", "matrix_diag")
_banded("MatrixDiagPart", "matrix_diag_part")
_banded("MatrixSetDiag", "matrix_set_diag")


def is_symmetric(node: SourceNode) -> bool:
    node.ignore("Tpaddings")
    return bool(_choice(node, "mode", ("REFLECT", "SYMMETRIC")) == "SYMMETRIC")


@maps("MirrorPad")
def _mirror_pad(node: SourceNode) -> Node:
    return same_inputs(node, "mirror_pad", symmetric=is_symmetric(node))


@maps("Reverse")
def _reverse(node: SourceNode) -> Node:
    x, flags = node.inputs(2)
    # The reshape fails unless there is a flag for each axis.
    flags = node.add(call("reshape", flags, node.add(call("rank", x))))
    axes = node.add(call("reshape", node.add(call("Where", flags)), node.add(np.array([-1]))))
    return call("reverse", x, axes)


def _square_blocks(name: str, op: str) -> None:
    @maps(name)
    def mapping(node: SourceNode) -> Node:
        node.ignore("Tpaddings")
        x, margins = node.inputs(2)
        return call(op, x, node.add(np.full(2, node.read("block_size", "int"))), margins)


_square_blocks("SpaceToBatch", "space_to_batch_nd")
_square_blocks("BatchToSpace", "batch_to_space_nd")


def _deep_blocks(name: str, op: str) -> None:
    @maps(name)
    def mapping(node: SourceNode) -> Node:
        first = _choice(node, "data_format", ("NHWC", "NCHW"), "NHWC") == "NCHW"
        return same_inputs(
            node, op, block_size=Attribute("block_size", "int"), channels_first=first
        )


_deep_blocks("SpaceToDepth", "space_to_depth")
_deep_blocks("DepthToSpace", "depth_to_space")
