"""Padding, reversing, blocks and diagonals."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value


def _rename_ignoring(names: str, op: str, *dtype_names: str, inputs: int | None = None) -> None:
    """Map these ops as `rename` does, ignoring attributes that only restate input dtypes."""

    @maps(names)
    def mapping(node: SourceNode) -> Value:
        node.ignore(*dtype_names)
        return same_inputs(node, op, inputs=inputs)


_rename_ignoring("Pad", "pad", "Tpaddings", inputs=2)
_rename_ignoring("PadV2", "pad", "Tpaddings", inputs=3)
_rename_ignoring("Roll", "roll", "Tshift")
_rename_ignoring("SpaceToBatchND", "space_to_batch_nd", "Tblock_shape", "Tpaddings")
_rename_ignoring("BatchToSpaceND", "batch_to_space_nd", "Tblock_shape", "Tcrops")
_rename_ignoring("MatrixBandPart BatchMatrixBandPart", "matrix_band_part", "Tindex")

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


def _map_diagonal_op(name: str, op: str) -> None:
    """Map versions 2 and 3 of an op on a band of diagonals. Only version 3 has `align`."""
    rename(f"{name}V2", op, align_upper="left", align_lower="left")

    @maps(f"{name}V3")
    def mapping(node: SourceNode) -> Value:
        choices = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
        upper, lower = node.choice("align", choices, "RIGHT_LEFT").lower().split("_")
        return same_inputs(node, op, align_upper=upper, align_lower=lower)


_map_diagonal_op("MatrixDiag", "matrix_diag")
_map_diagonal_op("MatrixDiagPart", "matrix_diag_part")
_map_diagonal_op("MatrixSetDiag", "matrix_set_diag")


def is_symmetric(node: SourceNode) -> bool:
    """True if a mirror padding repeats the edge, and false if it reflects about the edge."""
    node.ignore("Tpaddings")
    return node.choice("mode", ("REFLECT", "SYMMETRIC")) == "SYMMETRIC"


@maps("MirrorPad")
def _mirror_pad(node: SourceNode) -> Value:
    return same_inputs(node, "mirror_pad", symmetric=is_symmetric(node))


@maps("Reverse")
def _reverse(node: SourceNode) -> Value:
    op, (x, flags) = node.emit, node.inputs(2)
    # The reshape fails unless there is a flag for each axis.
    flags = op("reshape", flags, op("rank", x))
    return op("reverse", x, op("reshape", op("Where", flags), np.array([-1])))


def _map_batch_blocks(name: str, op: str) -> None:
    """Map SpaceToBatch or BatchToSpace, whose one block size serves both spatial axes."""

    @maps(name)
    def mapping(node: SourceNode) -> Value:
        node.ignore("Tpaddings")
        x, margins = node.inputs(2)
        return node.emit(op, x, np.full(2, node.read("block_size", "int")), margins)


_map_batch_blocks("SpaceToBatch", "space_to_batch_nd")
_map_batch_blocks("BatchToSpace", "batch_to_space_nd")


def _map_depth_blocks(name: str, op: str) -> None:
    """Map SpaceToDepth or DepthToSpace."""

    @maps(name)
    def mapping(node: SourceNode) -> Value:
        first = node.choice("data_format", ("NHWC", "NCHW"), "NHWC") == "NCHW"
        return same_inputs(
            node, op, block_size=Attribute("block_size", "int"), channels_first=first
        )


_map_depth_blocks("SpaceToDepth", "space_to_depth")
_map_depth_blocks("DepthToSpace", "depth_to_space")


def _layouts(node: SourceNode) -> tuple[str, str]:
    """Returns the source and target layouts, such as NHWC and NCHW, which have the same axes."""
    source, target = (
        node.read("src_format", "string", "NHWC"),
        node.read("dst_format", "string", "NCHW"),
    )
    if (
        sorted(source) != sorted(set(target))
        or len(source) != len(target)
        or len(source) not in (4, 5)
    ):
        raise GraphError(f"{target!r} is not a rearrangement of the 4 or 5 axes {source!r}")
    return source, target


@maps("DataFormatDimMap")
def _axis_in_layout(node: SourceNode) -> Value:
    dtype, (source, target) = node.read("T", "dtype", dtypes.INT32), _layouts(node)
    places = np.array([target.index(axis) for axis in source], dtype)
    (axes,) = node.inputs(1)
    return node.emit("gather", places, axes % np.array(len(source), dtype))


@maps("DataFormatVecPermute")
def _vector_in_layout(node: SourceNode) -> Value:
    """Reorders a vector with an entry for each axis, from the source layout to the target one.

    A vector that is two entries short has entries only for the spatial axes.
    """
    op, (x,), (source, target) = node.emit, node.inputs(1), _layouts(node)
    spatial = [axis for axis in source if axis not in "NC"]
    # `order` holds the permutation for a full vector, followed by the one for a spatial vector. The
    # length of `x` selects between them at run time.
    order = [source.index(axis) for axis in target]
    order += [spatial.index(axis) for axis in target if axis in spatial]
    length = op("gather", op("shape_of", x), np.int64(0))
    message = "x must have an entry for each axis, or for each spatial one"
    length = op("check_among", length, allowed=(len(source), len(spatial)), message=message)
    rank = np.int64(len(source))
    start = op("select", length < rank, rank, np.int64(0))
    places = op("range", start, start + length)
    return op("gather", x, op("gather", np.array(order), places))
