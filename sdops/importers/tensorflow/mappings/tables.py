"""Mappings for lookup tables. importers/tensorflow/tables.py says how a table is held."""

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, InvalidValueError, UnsupportedError
from sdops.core.spec import VariableSpec
from sdops.graph.dataflow import Ref, StoredVariable
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.tables import (
    IMMUTABLE_TABLES,
    TABLE_IMPORTS,
    NewTable,
    Table,
    read_column,
    read_lines,
)
from sdops.importers.tensorflow.values import Value

_FLAT = np.array([-1], np.int64)


def _new_table(
    node: SourceNode, *, is_mutable: bool, free_keys: tuple[Array, ...] = ()
) -> NewTable:
    node.ignore("container", "shared_name", "use_node_name_sharing")
    inner = node.read("value_shape", "shape", ())
    if inner is None or None in inner:
        raise GraphError("value_shape must be known")

    def variable(attribute: str, *sizes: int) -> StoredVariable:
        dtype = node.read(attribute, "dtype")
        empty = np.empty((0, *sizes), dtype) if is_mutable else None
        return StoredVariable(VariableSpec((None, *sizes), dtype), empty)

    return NewTable(variable("key_dtype"), variable("value_dtype", *inner), is_mutable, free_keys)


@maps(" ".join(IMMUTABLE_TABLES))
def _immutable_table(node: SourceNode) -> NewTable:
    node.inputs(0)
    return _new_table(node, is_mutable=False)


@maps("MutableHashTable MutableHashTableV2 MutableHashTableOfTensors MutableHashTableOfTensorsV2")
@maps("AnonymousMutableHashTable AnonymousMutableHashTableOfTensors")
def _mutable_table(node: SourceNode) -> NewTable:
    node.inputs(0)
    return _new_table(node, is_mutable=True)


@maps("MutableDenseHashTableV2 AnonymousMutableDenseHashTable")
def _dense_table(node: SourceNode) -> NewTable:
    node.ignore("initial_num_buckets", "max_load_factor")
    given = map(node.constant, node.inputs(2))
    free_keys = tuple(each for each in given if each is not None and each.ndim == 0)
    if len(free_keys) < 2:
        raise UnsupportedError("its empty and deleted keys are not constant scalars")
    return _new_table(node, is_mutable=True, free_keys=free_keys)


def _table_and_inputs(node: SourceNode, count: int) -> tuple[Table, list[Value]]:
    """Returns the table that is the node's first input, and the `count` inputs after it."""
    node.ignore("Tin", "Tout", "Tkey", "Tval", "Tkeys", "Tvalues")
    handle, *others = node.inputs(count + 1)
    return node.table(handle), others


def _contents(node: SourceNode, table: Table, *after: Value) -> tuple[Value, Value]:
    """Returns a table's keys and values, as they are once `after` have been computed."""
    op = node.emit
    keys = op("read_variable", Value(op, Ref(table.keys))).amended(after=after)
    return keys, op("read_variable", Value(op, Ref(table.values))).amended(after=[keys])


def _assigned(node: SourceNode, table: Table, keys: Value, values: Value) -> Value:
    """Returns a call that has no outputs, and makes these the table's keys and values."""
    op = node.emit
    last = op("assign_variable", Value(op, Ref(table.values)), values).amended(after=[keys])
    last = op("assign_variable", Value(op, Ref(table.keys)), keys).amended(after=[last])
    return op("noop").amended(after=[last])


def _flattened(node: SourceNode, table: Table, keys: Value, values: Value) -> tuple[Value, Value]:
    """Returns keys of any shape as a vector, and their values with one row for each."""
    inner = (table.declared.values.spec.shape or ())[1:]
    rows = node.emit("reshape", values, np.array([-1, *inner], np.int64))
    return node.emit("reshape", keys, _FLAT), rows


def _filled(node: SourceNode, table: Table, keys: Value, values: Value) -> Value:
    """Replaces a table's entries. Only a mutable table may be given two values for a key."""
    op = node.emit
    distinct = op("unique", keys)
    latest = op("lookup", distinct, keys, values)
    if not table.declared.is_mutable:
        last = op("lookup", keys, keys)
        is_repeated = op("not_equals", last, op("range", np.int64(0), op("size", keys)))
        differs = op(
            "boolean_and", is_repeated, op("not_equals", op("gather", values, last), values)
        )
        clashes = op("gather_nd", keys, op("Where", differs))
        is_sound = op("equals", op("size", clashes), np.int64(0))
        check = op("Assert", is_sound, clashes, message="the table has two values for the keys {}")
        latest = latest.amended(after=[check])
    return _assigned(node, table, distinct, latest)


@maps(" ".join(["InitializeTable", "InitializeTableV2", *TABLE_IMPORTS]))
def _initialize(node: SourceNode) -> Value:
    table, entries = _table_and_inputs(node, 2)
    if table.declared.free_keys:
        raise UnsupportedError("a dense table's slots")
    return _filled(node, table, *_flattened(node, table, *entries))


@maps("InitializeTableFromTextFile InitializeTableFromTextFileV2")
def _initialize_from_file(node: SourceNode) -> Value:
    table, (file,) = _table_and_inputs(node, 1)
    if (path := node.constant_string(file)) is None:
        raise UnsupportedError("it touches files that are not assets of the model")
    delimiter, offset = node.read("delimiter", "bytes", b"\t"), node.read("offset", "int", 0)
    columns = node.read("key_index", "int"), node.read("value_index", "int")
    try:
        lines = read_lines(node.tables.read_file(path), node.read("vocab_size", "int", -1))
        entries = [
            node.emit.constant(read_column(lines, column, delimiter, variable.spec.dtype, offset))
            for column, variable in zip(columns, table.declared[:2], strict=True)
        ]
    except InvalidValueError as error:
        raise error.within(f"vocabulary {path!r}") from None
    return _filled(node, table, *entries)


@maps("LookupTableFind LookupTableFindV2")
def _find(node: SourceNode) -> Value:
    table, (x, default) = _table_and_inputs(node, 2)
    return node.emit("lookup", x, *_contents(node, table, x), default)


@maps("LookupTableInsert LookupTableInsertV2")
def _insert(node: SourceNode) -> Value:
    table, entries = _table_and_inputs(node, 2)
    pairs = zip(_contents(node, table, *entries), _flattened(node, table, *entries), strict=True)
    return _filled(node, table, *(node.emit("concat", *pair) for pair in pairs))


@maps("LookupTableRemoveV2")
def _remove(node: SourceNode) -> Value:
    op, (table, (removed,)) = node.emit, _table_and_inputs(node, 1)
    keys, values = _contents(node, table, removed)
    kept = op("listdiff", keys, op("reshape", removed, _FLAT))
    return _assigned(node, table, kept, op("gather", values, kept.output(1)))


@maps("LookupTableSize LookupTableSizeV2")
def _size(node: SourceNode) -> Value:
    return node.emit("size", _contents(node, _table_and_inputs(node, 0)[0])[0])


@maps("LookupTableExport LookupTableExportV2")
def _export(node: SourceNode) -> Value:
    table, _ = _table_and_inputs(node, 0)
    if table.declared.free_keys:
        raise UnsupportedError("a dense table's slots")
    return node.emit("identity_n", *_contents(node, table))
