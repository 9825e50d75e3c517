"""TensorArrays and TensorLists give what TensorFlow gives."""

import numpy as np
import pytest

from sdops.importers.tensorflow import mappings  # noqa: F401
from sdops.importers.tensorflow.table import TOPICS
from tests.importers.programs import BESIDE_TENSORFLOW, compare, each_form, export, ops_in

pytestmark = BESIDE_TENSORFLOW

X = np.arange(8, dtype=np.float32).reshape(4, 2)
CALLS = [(X, n) for n in (0, 1, 3, 4, 9)]


def scanning(tf, x, n):
    rows = tf.map_fn(lambda row: tf.map_fn(tf.square, row), x[: n + 1])
    return tf.scan(lambda a, b: a * 0.5 + b, rows, reverse=True), tf.foldl(tf.add, x)


def growing(tf, x, n):
    def body(i, entries):
        return i + 1, tf.cond(
            i > 1, lambda: entries.write(i, x[0]), lambda: entries.write(i, -x[1])
        )

    entries = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
    _, entries = tf.while_loop(lambda i, _: i < n, body, (0, entries))
    return entries.stack(), entries.size()


def unset_entries(tf, x, n):
    entries = tf.TensorArray(tf.float32, 4, element_shape=[2], clear_after_read=False)
    entries = entries.write(n, x[1])
    return entries.read(2), entries.gather([3, 0]), entries.stack()


def scattering(tf, x, n):
    entries = tf.TensorArray(tf.float32, 4, clear_after_read=False).scatter([3, 1, 0, 2], x)
    with tf.control_dependencies([entries.read(n)]):
        return entries.read(n), entries.concat()


def splitting(tf, x, n):
    entries = tf.TensorArray(tf.float32, 3, infer_shape=False, clear_after_read=False)
    # The largest n asks for too many rows. A negative length would abort TensorFlow.
    entries = entries.split(x, [n, 0, tf.maximum(4 - n, 0)])
    return entries.read(2), entries.concat()


def closing(tf, x, n):
    entries = tf.TensorArray(tf.float32, 4).unstack(x)
    with tf.control_dependencies([stacked := entries.stack()]):
        closed = entries.close()
    with tf.control_dependencies([closed]):
        return tf.identity(stacked)


def raw_lists(tf, x, n):
    raw, typed = tf.raw_ops, {"element_dtype": tf.float32}

    def stack(entries):
        return raw.TensorListStack(input_handle=entries, element_shape=[2], **typed)

    def shape(entries):
        return raw.TensorListElementShape(input_handle=entries, shape_type=tf.int64)

    empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, **typed)
    pushed = raw.TensorListPushBack(input_handle=empty, tensor=x[0])
    rows = raw.TensorListFromTensor(tensor=x, element_shape=[-1])
    popped, last = raw.TensorListPopBack(input_handle=rows, element_shape=-1, **typed)
    resized = raw.TensorListResize(input_handle=popped, size=n)
    scattered = {"tensor": x[:2], "indices": [n + 1, 0], "element_shape": -1}
    lists = [
        empty,
        pushed,
        resized,
        raw.TensorListResize(input_handle=resized, size=3),
        raw.TensorListConcatLists(input_a=rows, input_b=resized, **typed),
        raw.TensorListScatter(**scattered),
        raw.TensorListScatterV2(**scattered, num_elements=-1),
        raw.TensorListScatterV2(**scattered, num_elements=12),
        raw.TensorListSetItem(
            input_handle=rows, index=n, item=x[0], resize_if_index_out_of_bounds=True
        ),
    ]
    parts = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=np.int64([1, 3]))
    longer = raw.TensorListResize(input_handle=parts, size=3)
    leading = {"element_shape": -1, "leading_dims": np.int64([1, 3, 2])}
    return (
        list(map(stack, lists)),
        last,
        shape(empty),
        shape(rows),
        list(raw.TensorListConcat(input_handle=parts, **typed)),
        list(raw.TensorListConcat(input_handle=empty, element_shape=[None, 5], **typed)),
        list(raw.TensorListConcatV2(input_handle=longer, **leading, **typed)),
    )


PROGRAMS = [scanning, growing, unset_entries, scattering, splitting, closing, raw_lists]


@each_form
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program(tf, load, tmp_path, form, program):
    compare(tf, load, form, program, CALLS, tmp_path)


def test_every_mapping_is_exercised(tf):
    forms = [(form, each) for form in ("v1", "functions") for each in PROGRAMS]
    used = {op for pair in forms for op in ops_in(export(tf, *pair, (X, np.int32(0)))[0])}
    # TensorFlow no longer runs those before V3; test_untidy_graphs.py has them.
    current = {op for op in TOPICS if TOPICS[op] == "lists" and ("List" in op or "V3" in op)}
    assert current - used == set()
