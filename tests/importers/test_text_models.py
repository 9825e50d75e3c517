"""Models with text, tables, records and images give what TensorFlow gives, also as .sdg files."""

import shutil

import numpy as np
import pytest

import sdops
from sdops.importers.tensorflow.mappings import MAPPINGS, TOPICS
from tests.images import image_file
from tests.importers.programs import BESIDE_TENSORFLOW, new_graph
from tests.importers.samples.text import RECORDS

pytestmark = [*BESIDE_TENSORFLOW, pytest.mark.filterwarnings("ignore:::keras")]

CORPUS = ["The cat sat on the mat.", "A dog, the DOG!", "caf\u00e9 au lait"]
SENTENCES = np.array([["the  Dog sat?"], [""], ["Caf\u00e9 \U0001f600 a\0b"], ["cat"]], object)
WORDS = np.array([b"cat", b"", b"dog", b"\xffowl", b"\xef\xbb\xbfcat"], object)


def assert_same(got, want):
    assert got.keys() == want.keys()
    for name, array in got.items():
        expected = np.asarray(want[name].numpy(), want[name].dtype.as_numpy_dtype)
        if array.dtype.kind == "f":
            np.testing.assert_allclose(array, expected, rtol=1e-5, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(array, expected, err_msg=name, strict=True)


def compare(tf, folder, *runs):
    """Compares the runs in turn, from the SavedModel and then from a .sdg file on its own."""
    loaded = tf.saved_model.load(str(folder))
    function = loaded.signatures["serving_default"]
    expected = [function(**{name: tf.constant(x) for name, x in feeds.items()}) for feeds in runs]
    graph = sdops.load(folder)
    graph.save(saved := folder.parent / "model.sdg")
    shutil.rmtree(folder)
    for each in (graph, sdops.load(saved)):
        for feeds, want in zip(runs, expected, strict=True):
            assert_same(each.run(feeds), want)


def save(tf, folder, function, *tracked, **specs):
    module = tf.Module()
    module.tracked = tracked
    signature = [tf.TensorSpec(*spec, name=name) for name, spec in specs.items()]
    traced = tf.function(function, input_signature=signature, autograph=False)
    tf.saved_model.save(module, str(folder), traced)


def test_the_preprocessing_layers_of_keras(tf, tmp_path):
    import keras
    from keras import layers

    (vocabulary := tmp_path / "words.txt").write_text("cat\ndog\n")
    text, number = (keras.Input((1,), dtype=x, name=x) for x in ("string", "int64"))
    outputs = {}
    for mode, options in {
        "int": {"ngrams": 2},
        "multi_hot": {"split": "character"},
        "count": {"ngrams": (1, 3), "standardize": "lower"},
        "tf_idf": {"max_tokens": 8, "pad_to_max_tokens": True},
    }.items():
        layer = layers.TextVectorization(output_mode=mode, **options)
        layer.adapt(CORPUS)
        outputs[mode] = layer(text)
    ids = layers.TextVectorization(vocabulary=str(vocabulary), output_sequence_length=3)(text)
    outputs |= {
        "scores": layers.Dense(2)(layers.Flatten()(layers.Embedding(4, 2)(ids))),
        "words": layers.StringLookup(vocabulary=["cat", "dog"], invert=True)(ids),
        "word": layers.StringLookup(vocabulary=["cat"], num_oov_indices=3, mask_token="")(text),
        "number": layers.IntegerLookup(vocabulary=[7, 2], output_mode="one_hot")(number),
        "hashed": layers.Hashing(11)(number),
        "salted": layers.Hashing(11, salt=[3, 4], mask_value="")(text),
        "crossed": layers.HashedCrossing(13)([text, number]),
        "counted": layers.CategoryEncoding(9, "count")(number),
    }
    keras.Model([text, number], outputs).export(tmp_path / "model", verbose=False)
    numbers = np.array([[7], [0], [2], [8]])
    # Filling the tables must not keep the weights from being constants.
    assert not sdops.load(tmp_path / "model")._session.dataflow.variables
    runs = ({"string": SENTENCES[at], "int64": numbers[at]} for at in (slice(4), slice(1, 2)))
    compare(tf, tmp_path / "model", *runs)


def test_an_unknown_word_is_named_if_the_model_allows_none(tf, tmp_path):
    import keras

    layer = keras.layers.StringLookup(vocabulary=["cat"], num_oov_indices=0)
    save(tf, tmp_path, lambda x: layer(x), layer.lookup_table, x=([None], "string"))
    graph = sdops.load(tmp_path)
    assert graph.run({"x": ["cat"]})["output_0"].tolist() == [0]
    with pytest.raises(sdops.SdopsError, match="owl"):
        graph.run({"x": ["cat", "owl"]})


def test_mutable_tables_start_from_the_checkpoint_and_keep_their_entries(tf, tmp_path):
    kinds = tf.lookup.experimental
    tables = [
        kinds.MutableHashTable("string", "int64", -1),
        kinds.MutableHashTable("string", "float32", tf.constant([0.0, 0.5])),
        kinds.DenseHashTable("string", "int64", -1, "<empty>", "<gone>", initial_num_buckets=8),
    ]
    for table, values in zip(tables, ([1, 2], [[1, 2], [3, 4]], [5, 6]), strict=True):
        table.insert(tf.constant(["cat", "dog"]), tf.constant(values, table.value_dtype))
    tables[2].remove(tf.constant(["dog"]))
    label = tf.Variable([b"a\0", b"\xff" * 200])

    def function(x):
        found = {f"found_{at}": table.lookup(x) for at, table in enumerate(tables)}
        tables[0].insert(x, tables[0].lookup(x) + 10)
        tables[0].remove(x[-1:])
        in_loop = tf.map_fn(tables[0].lookup, x, fn_output_signature=tf.int64)
        return {**found, "size": tables[0].size(), "in_loop": in_loop, "label": label + "!"}

    save(tf, tmp_path / "model", function, *tables, label, x=([None], "string"))
    compare(tf, tmp_path / "model", {"x": WORDS}, {"x": WORDS[:3]})


def test_records_images_and_ragged_text(tf, tmp_path):
    features = {
        "age": tf.io.FixedLenFeature([], tf.int64),
        "box": tf.io.FixedLenFeature([2], tf.float32, [0, 0]),
        "tags": tf.io.VarLenFeature(tf.string),
        "steps": tf.io.RaggedFeature(tf.int64),
    }

    def picture(file):
        return tf.image.resize(tf.io.decode_image(file, 3, expand_animations=False), [4, 4])

    def function(records, files, text):
        parsed = tf.io.parse_example(records, features)
        words = tf.strings.split(text)
        letters = tf.strings.unicode_split(words, "UTF-8")
        return {
            "age": parsed["age"],
            "box": tf.io.parse_single_example(records[0], features)["box"],
            "tags": tf.sparse.to_dense(parsed["tags"]),
            "steps": parsed["steps"].to_tensor(),
            "pictures": tf.map_fn(picture, files, fn_output_signature=tf.float32),
            "initials": tf.strings.reduce_join(letters[:, :, :1], axis=[1, 2]),
            "pairs": tf.gather(tf.strings.ngrams(words, 2), [2, 0]).to_tensor("-"),
            "distinct": tf.unique(tf.where(words.values == "cat", "dog", words.values))[0],
        }

    specs = dict.fromkeys(("records", "files", "text"), ([None], "string"))
    save(tf, tmp_path / "model", function, **specs)
    files = np.array([image_file("JPEG"), image_file("PNG", "P", (5, 7))], object)
    compare(tf, tmp_path / "model", {"records": RECORDS, "files": files, "text": SENTENCES[:, 0]})


@pytest.fixture(scope="module")
def with_asset(tf, tmp_path_factory):
    """A SavedModel whose table has keys from the lines of assets/words.txt."""
    folder = tmp_path_factory.mktemp("asset")
    (folder / "words.txt").write_text("cat\ndog\n")
    initializer = tf.lookup.TextFileInitializer(
        str(folder / "words.txt"), "string", -2, "int64", -1
    )
    table = tf.lookup.StaticVocabularyTable(initializer, 2)
    save(tf, folder / "model", lambda x: table.lookup(x), table, x=([None], "string"))
    return folder / "model"


@pytest.mark.parametrize(
    "data", [b"dog\r\ncat\r\n", b"\xef\xbb\xbfcat\ndog", b"d\rog\ncat\r\r\n\xffowl\n\r"]
)
def test_a_vocabulary_is_read_as_tensorflow_reads_it(tf, with_asset, tmp_path, data):
    folder = shutil.copytree(with_asset, tmp_path / "model")
    (folder / "assets/words.txt").write_bytes(data)
    compare(tf, folder, {"x": WORDS})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"cat\n\ndog\n", "words.txt.: line 2 is empty"),
        (b"", "words.txt.: it has 0 lines"),
        ("cat\n".encode("utf-16"), "saved as UTF-16"),
        (b"cat\ndog\ncat\n", "two values for the keys .*cat"),
        ("missing", "'words.txt', which is not in the model's folder"),
        ("link", "leads out of the model's folder"),
    ],
)
def test_a_bad_vocabulary_is_named(with_asset, tmp_path, data, message):
    folder = shutil.copytree(with_asset, tmp_path / "model")
    (asset := folder / "assets/words.txt").unlink()
    if data == "link":
        asset.symlink_to(with_asset.parent / "words.txt")
    elif data != "missing":
        asset.write_bytes(data)
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.load(folder).run({"x": WORDS})


def test_every_op_on_tables(tf, tmp_path):
    (words := tmp_path / "words.txt").write_text("7\n-3\n")
    raw, kinds = tf.raw_ops, {"key_dtype": "int64", "value_dtype": "int64"}
    keys, asked, results = np.int64([7, 2, 7]), np.int64([7, 2, -3, 0]), []

    def use(table, fill, suffix, default=-1):
        with tf.control_dependencies([fill]):
            find = getattr(raw, f"LookupTableFind{suffix}")
            results.append(find(table_handle=table, keys=asked, default_value=np.int64(default)))
            results.append(getattr(raw, f"LookupTableSize{suffix}")(table_handle=table))

    with new_graph(tf), tf.compat.v1.Session() as session:
        for name in ("HashTable", "HashTableV2", "AnonymousHashTable"):
            suffix = "" if name == "HashTable" else "V2"
            first, second = (getattr(raw, name)(**kinds) for _ in range(2))
            fill = getattr(raw, f"InitializeTable{suffix}")
            use(first, fill(table_handle=first, keys=keys, values=keys * 2), suffix)
            fill = getattr(raw, f"InitializeTableFromTextFile{suffix}")
            options = {"filename": str(words), "key_index": -2, "value_index": -1, "offset": 5}
            use(second, fill(table_handle=second, **options), suffix)
        for name in (op for op in MAPPINGS if "Mutable" in op):
            suffix = "V2" if "V2" in name or "Anonymous" in name else ""
            row = [-1, -2] if "Tensors" in name else -1
            options = {"value_shape": np.shape(row), **kinds} if "Tensors" in name else kinds
            if "Dense" in name:
                options = {
                    "empty_key": np.int64(8),
                    "deleted_key": np.int64(9),
                    "value_dtype": "int64",
                }
            table = getattr(raw, name)(**options)
            entries = {"keys": keys, "values": np.multiply.outer(np.int64([1, 2, 3]), row)}
            fill = getattr(raw, f"LookupTableInsert{suffix}")(table_handle=table, **entries)
            with tf.control_dependencies([fill]):
                fill = (
                    raw.LookupTableRemoveV2(table_handle=table, keys=keys[1:2]) if suffix else fill
                )
            use(table, fill, suffix, row)
            if "Dense" not in name:
                with tf.control_dependencies([fill]):
                    export = getattr(raw, f"LookupTableExport{suffix}")
                    entries = export(table_handle=table, Tkeys="int64", Tvalues="int64")._asdict()
                copy = getattr(raw, name)(**options)
                use(
                    copy,
                    getattr(raw, f"LookupTableImport{suffix}")(table_handle=copy, **entries),
                    suffix,
                    row,
                )
        want, graph_def = session.run(results), session.graph_def
    assert {op for op in MAPPINGS if TOPICS[op] == "tables"} <= {x.op for x in graph_def.node}
    (tmp_path / "graph.pb").write_bytes(graph_def.SerializeToString())
    got = sdops.load(tmp_path / "graph.pb").run({}, [each.name for each in results])
    assert [x.tolist() for x in got.values()] == [x.tolist() for x in want]


def test_the_tables_of_tensorflow_1(tf, tmp_path):
    v1 = tf.compat.v1
    (source := tmp_path / "prices.tsv").write_text("cat\t1.5\ndog\t-2\nowl\t0\n")
    with new_graph(tf), v1.Session() as session:
        x = v1.placeholder(tf.string, [None], "x")
        by_file = tf.lookup.TextFileInitializer(str(source), "string", 0, "float32", 1, 2)
        by_tensors = tf.lookup.KeyValueTensorInitializer(
            ["dog", "cat"], tf.range(2, dtype=tf.int64)
        )
        mutable = tf.lookup.experimental.MutableHashTable("string", "int64", -7)
        tables = [v1.lookup.StaticHashTable(each, -1) for each in (by_file, by_tensors)]
        ys = {
            f"y{at}": tf.identity(t.lookup(x), f"y{at}") for at, t in enumerate([*tables, mutable])
        }
        session.run([init := v1.tables_initializer(), mutable.insert(["dog"], np.int64([5]))])
        want = {name: value.tolist() for name, value in session.run(ys, {x: WORDS}).items()}
        (tmp_path / "graph.pb").write_bytes(session.graph_def.SerializeToString())
        v1.train.Saver(save_relative_paths=True).save(session, str(tmp_path / "checkpoint_1"))
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, ys, init)

    def results(path):
        found = sdops.load(tmp_path / path).run({"x": WORDS}, list(want))
        return {name: value.tolist() for name, value in found.items()}

    assert results("checkpoint_1.meta") == want
    assert results("graph.pb") == {**want, "y2": [-7] * len(WORDS)}
    source.unlink()
    assert results("saved") == want
