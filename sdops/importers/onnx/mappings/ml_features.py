"""Mappings for the ops of `ai.onnx.ml` that scale, encode and rearrange features."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.onnx.forests import require_same_length
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    rank_of,
    ravel,
    require,
    require_positive,
    reshape,
    shape_of,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.scores import as_rows, class_labels
from sdops.importers.onnx.table import MAPPINGS, SourceNode, maps
from sdops.importers.onnx.values import Emitter, Value

_Floats = tuple[float, ...]
_Ints = tuple[int, ...]
_Texts = tuple[str, ...]
# The dtype of each suffix that the attributes of LabelEncoder have.
_SUFFIXES = {"floats": dtypes.FLOAT32, "int64s": dtypes.INT64, "strings": dtypes.STRING}
_DEFAULTS = {"f": "default_float", "i": "default_int64", "O": "default_string"}


def _as_float(x: Value) -> Value:
    """Returns `x` in float32, unless it is float64."""
    return x if x.dtype == dtypes.FLOAT64 else cast(x, dtypes.FLOAT32)


def _literal(emit: Emitter, given: Any, dtype: dtypes.DType) -> Value:
    return emit.strings(given) if dtype == dtypes.STRING else emit.constant(given, dtype)


@maps("ai.onnx.ml.Scaler")
def _scaler(
    node: SourceNode, x: Value, *, offset: _Floats = (0.0,), scale: _Floats = (1.0,)
) -> Value:
    wide = _as_float(x)
    y = (wide - np.array(offset, wide.dtype)) * np.array(scale, wide.dtype)
    return cast(y, dtypes.FLOAT32)


@maps("ai.onnx.ml.Normalizer")
def _normalizer(node: SourceNode, x: Value, *, norm: str) -> Value:
    """A row whose norm is 0 is left as it is. MAX is the largest element, with its sign."""
    emit, x = node.emit, cast(x, dtypes.FLOAT32)
    ops = {"MAX": "reduce_max", "L1": "reduce_sum", "L2": "reduce_norm2"}
    size = emit(
        look_up_option("norm", norm, ops), abs(x) if norm == "L1" else x, -1, keep_dims=True
    )
    return x / emit("select", emit("equals", size, 0), 1, size)


@maps("ai.onnx.ml.Imputer")
def _imputer(
    node: SourceNode,
    x: Value,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: _Floats = (),
    imputed_value_int64s: _Ints = (),
) -> Value:
    emit, is_float = node.emit, dtypes.is_float(x.dtype)
    old = replaced_value_float if is_float else replaced_value_int64
    new = imputed_value_floats if is_float else imputed_value_int64s
    if not new:
        raise GraphError(f"it has no imputed values for {x.dtype}")
    is_missing = emit("is_nan", x) if math.isnan(old) else emit("equals", x, old)
    return emit("select", is_missing, cast(emit.constant(new), x.dtype), x)


@maps("ai.onnx.ml.Binarizer")
def _binarizer(node: SourceNode, x: Value, *, threshold: float) -> Value:
    return cast(_as_float(x) > threshold, x.dtype)


@maps("ai.onnx.ml.ArrayFeatureExtractor")
def _extract_features(node: SourceNode, x: Value, indices: Value) -> Value:
    """Picks along the last axis. As in ONNX Runtime, a vector gives a matrix with one row."""
    emit = node.emit
    y = emit("gather", x, ravel(indices), -1)
    if x.rank is not None:
        return expand_dims(y, 0) if x.rank == 1 else y
    row = emit("tile", emit.constant([1]), ravel(cast(rank_of(x) < 2, dtypes.INT64)))
    return reshape(y, row, shape_of(y))


@maps("ai.onnx.ml.FeatureVectorizer")
def _join_features(node: SourceNode, *inputs: Value, inputdimensions: _Ints = ()) -> Value:
    """Each input is cut to its number of columns, or padded with zeros."""
    require_same_length(inputdimensions=inputdimensions, inputs=inputs)
    emit, parts = node.emit, []
    for x, width in zip(inputs, inputdimensions, strict=True):
        count = emit("select", rank_of(x) < 2, 1, size_of(x, 0))
        rows = slice_axis(reshape(cast(x, dtypes.FLOAT32), count, -1), 1, 0, width)
        padding = int_vector(emit, 0, 0, 0, width - size_of(rows, 1))
        parts.append(emit("pad", rows, reshape(padding, 2, 2)).with_shape((None, width)))
    return emit("concat", *parts, axis=1)


@maps("ai.onnx.ml.OneHotEncoder")
def _one_hot_encoder(
    node: SourceNode, x: Value, *, zeros: int, cats_int64s: _Ints = (), cats_strings: _Texts = ()
) -> Value:
    emit, categories = node.emit, class_labels(node.emit, cats_int64s, cats_strings)
    positions = emit("lookup", x if cats_strings else cast(x, dtypes.INT64), categories)
    if not zeros:
        positions = require(positions >= 0, positions, "a value is none of the categories")
    return emit("onehot", positions, size_of(categories, 0), dtype=dtypes.FLOAT32)


@maps("ai.onnx.ml.CategoryMapper")
def _category_mapper(
    node: SourceNode,
    x: Value,
    *,
    default_int64: int,
    default_string: str,
    cats_int64s: _Ints = (),
    cats_strings: _Texts = (),
) -> Value:
    require_same_length(cats_int64s=cats_int64s, cats_strings=cats_strings)
    emit = node.emit
    numbers, texts = emit.constant(cats_int64s, dtypes.INT64), emit.strings(cats_strings)
    if x.dtype == dtypes.STRING:
        return emit("lookup", x, texts, numbers, default_int64)
    return emit("lookup", x, numbers, texts, emit.strings(default_string))


def _listed(emit: Emitter, attributes: Mapping[str, Any], stem: str) -> Value:
    """Returns a LabelEncoder's keys or values, from the one attribute that has them."""
    given = {name: x for name, x in attributes.items() if name.startswith(stem)}
    if len(given) != 1:
        raise GraphError(f"it must have one attribute for its {stem}, got {sorted(given)}")
    ((name, entries),) = given.items()
    if isinstance(entries, Value):
        return entries
    return _literal(emit, entries, _SUFFIXES[name.removeprefix(f"{stem}_")])


@maps(
    "ai.onnx.ml.LabelEncoder",
    shared=[
        *(f"{stem}_{suffix}" for stem in ("keys", "values") for suffix in (*_SUFFIXES, "tensor")),
        *_DEFAULTS.values(),
    ],
)
def _label_encoder(
    node: SourceNode,
    x: Value,
    *,
    classes_strings: _Texts = (),
    default_tensor: Value | None = None,
    **attributes: Any,
) -> Value:
    if node.version == 1:
        positions = tuple(range(len(classes_strings)))
        return _category_mapper(
            node, x, cats_int64s=positions, cats_strings=classes_strings, **attributes
        )
    emit = node.emit
    keys, values = (_listed(emit, attributes, stem) for stem in ("keys", "values"))
    if default_tensor is not None:
        return emit("lookup", x, keys, values, reshape(default_tensor, []))
    given = attributes[look_up_option("the kind of values", values.dtype.kind, _DEFAULTS)]
    default = emit.strings(given) if isinstance(given, str) else emit.constant(given)
    return emit("lookup", x, keys, values, cast(default, values.dtype))


@maps("ai.onnx.ml.ZipMap")
def _zip_map(
    node: SourceNode, x: Value, *, classlabels_int64s: _Ints = (), classlabels_strings: _Texts = ()
) -> Value:
    labels = class_labels(node.emit, classlabels_int64s, classlabels_strings)
    return node.emit("zip_map", as_rows(x), labels)


def _keys_of(values: Value) -> Value:
    """Returns the keys of a map, whose values are the tensor that stands for it."""
    if (keys := values.emit.map_keys.get(values.ref)) is None:
        raise UnsupportedError("a map must be one of the model's inputs")
    return keys


@maps("ai.onnx.ml.DictVectorizer")
def _dict_vectorizer(
    node: SourceNode, x: Value, *, int64_vocabulary: _Ints = (), string_vocabulary: _Texts = ()
) -> Value:
    vocabulary = class_labels(node.emit, int64_vocabulary, string_vocabulary)
    return expand_dims(node.emit("lookup", vocabulary, _keys_of(x), x), 0)


@maps("ai.onnx.ml.CastMap")
def _cast_map(node: SourceNode, x: Value, *, cast_to: str, map_form: str, max_map: int) -> Value:
    """Returns the values in the order of their keys or, if SPARSE, with the keys as positions."""
    emit, keys = node.emit, _keys_of(x)
    codes = {
        "TO_FLOAT": TensorProto.FLOAT,
        "TO_INT64": TensorProto.INT64,
        "TO_STRING": TensorProto.STRING,
    }
    values = MAPPINGS["Cast"].mapping(node, x, to=look_up_option("cast_to", cast_to, codes))
    if cast_to == "TO_STRING" and dtypes.is_float(x.dtype):  # ONNX Runtime writes 6 decimals.
        values = emit("as_string", x, precision=6)
    if look_up_option("map_form", map_form, {"DENSE": True, "SPARSE": False}):
        return expand_dims(emit("lookup", emit("sort", keys), keys, values), 0)
    require_positive(max_map=max_map)
    padding = emit.strings("0.f") if cast_to == "TO_STRING" else None
    return expand_dims(emit("lookup", arange(emit.constant(max_map)), keys, values, padding), 0)
