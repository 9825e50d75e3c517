"""Padding, reversing, blocks and diagonals."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs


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
        upper, lower = node.choice("align", choices, "RIGHT_LEFT").lower().split("_")
        return same_inputs(node, op, align_upper=upper, align_lower=lower)


_banded("MatrixDiag", "matrix_diag")
_banded("MatrixDiagPart", "matrix_diag_part")
_banded("MatrixSetDiag", "matrix_set_diag")


def is_symmetric(node: SourceNode) -> bool:
    node.ignore("Tpaddings")
    return node.choice("mode", ("REFLECT", "SYMMETRIC")) == "SYMMETRIC"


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
        first = node.choice("data_format", ("NHWC", "NCHW"), "NHWC") == "NCHW"
        return same_inputs(
            node, op, block_size=Attribute("block_size", "int"), channels_first=first
        )


_deep_blocks("SpaceToDepth", "space_to_depth")
_deep_blocks("DepthToSpace", "depth_to_space")


def _layouts(node: SourceNode) -> tuple[str, str]:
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
def _axis_in_layout(node: SourceNode) -> Node:
    dtype, (source, target) = node.read("T", "dtype", dtypes.INT32), _layouts(node)
    places = node.add(np.array([target.index(axis) for axis in source], dtype))
    rank = node.add(np.array(len(source), dtype))
    return call("gather", places, node.add(call("mod", *node.inputs(1), rank)))


@maps("DataFormatVecPermute")
def _vector_in_layout(node: SourceNode) -> Node:
    """A vector that is two entries short has only the spatial axes."""
    op, (x,), (source, target) = Composer(node), node.inputs(1), _layouts(node)
    spatial = [axis for axis in source if axis not in "NC"]
    order = [source.index(axis) for axis in target]
    order += [spatial.index(axis) for axis in target if axis in spatial]
    length = op("gather", op("shape_of", x), node.add(np.array(0)))
    message = "x must have an entry for each axis, or for each spatial one"
    length = op("check_among", length, allowed=(len(source), len(spatial)), message=message)
    zero, whole = node.add(np.array(0)), node.add(np.array(len(source)))
    start = op("select", op("less", length, whole), whole, zero)
    places = op("range", start, op("add", start, length))
    return call("gather", x, op("gather", node.add(np.array(order)), places))
