"""The ops on strings, and scikit-learn's text models, give what ONNX Runtime gives."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import sdops
from tests.onnx_import.samples import Sample
from tests.onnx_import.support import assert_close, loaded, model_of, run_here, session_of


def text(values):
    return np.array(values, object)


def sample(op, x, outputs=1, **attributes):
    return Sample(op, 21, (x,), attributes, outputs, False)


LINES = text([["The cat,  the \u00c9t\u00e9 ", ""], [" a;b", "x"]])
WORDS = text([["The", "cat", "\u00c9T\u00c9", "the"]])
TOKENIZER = "com.microsoft.Tokenizer"
TEXT_SAMPLES = [
    *(
        sample("StringSplit", LINES, 2, **options)
        for options in ({}, {"maxsplit": 1}, {"delimiter": " "}, {"delimiter": ",", "maxsplit": 0})
    ),
    sample("RegexFullMatch", LINES, pattern=r".*\pL\s?"),
    *(
        sample(
            "StringNormalizer", x, stopwords=["the", "\u00e9t\u00e9"], locale="C.UTF-8", **options
        )
        for x in (WORDS, WORDS[0], WORDS[:, :1])
        for options in ({"case_change_action": "UPPER"}, {"is_case_sensitive": 1})
    ),
    *(
        sample(TOKENIZER, x, mark=mark, mincharnum=least, pad_value="#", **options)
        for x, mark in ((LINES, 0), (LINES, 1), (text([""]), 1))
        for least, options in (
            (1, {"tokenexp": "."}),
            (2, {"tokenexp": r"a|[a-z]*|\pL+"}),
            (1, {"separators": [" +", "[,;]"]}),
        )
    ),
    sample("com.microsoft.MurmurHash3", LINES, seed=7),
    sample("com.microsoft.MurmurHash3", np.int32([1, -5]), positive=0),
    *(
        sample("Cast", x, to=TensorProto.STRING)
        for x in (np.float32([0.1, 1e-9, 3e9, np.nan, -np.inf]), np.int8([-3]), np.array([True]))
    ),
    sample("Cast", np.array([1 / 3, 2.0]), to=TensorProto.STRING),
    sample("Cast", text(["1.5", "-INF", "NaN", "1e-3"]), to=TensorProto.FLOAT),
    sample("Cast", text(["12", "-100.9"]), to=TensorProto.INT64),
    sample("Unique", text(["b", "a", "b", "\u00e9"]), 4),
    sample("Unique", text(["b", "a", "b"]), 4, sorted=0),
    sample("Transpose", LINES),
    Sample("ScatterElements", 21, (LINES, np.array([[1, 0]]), WORDS[:, :2]), {}, 1, False),
    Sample("ScatterND", 21, (LINES, np.array([[1]]), WORDS[:, :2]), {}, 1, False),
    Sample("Where", 21, (np.array([True, False]), LINES, text("?")), {}, 1, False),
    Sample("OneHot", 21, (np.array([1, 0]), np.array(2), text(["no", "yes"])), {}, 1, False),
]


@pytest.mark.parametrize("sample", TEXT_SAMPLES, ids=lambda each: each.op)
def test_a_node(sample):
    node, feeds = sample.node(), sample.feeds()
    want = session_of(model_of([node], feeds, node.output)).run(None, feeds)
    for given, kept, shape in (
        (feeds, {}, "symbolic"),
        (feeds, {}, "unranked"),
        ({}, feeds, "exact"),
    ):
        model = model_of([node], given, node.output, stored=kept, shape=shape)
        assert_close(run_here(model, given), want)


def test_every_byte_survives_as_text(tmp_path):
    nodes = [
        helper.make_node("Constant", [], ["end"], value_strings=[b"\xff\0"]),
        helper.make_node("StringConcat", ["x", "end"], ["y"]),
    ]
    loaded(model_of(nodes, {"x": text(["", ""])}, ["y"]), tmp_path).save(tmp_path / "model.sdg")
    y = sdops.load(tmp_path / "model.sdg").run({"x": [b"a\0", "\u00e9"]})["y"]
    assert y.tolist() == ["a\0\udcff\0", "\u00e9\udcff\0"]


@pytest.mark.peer
@pytest.mark.filterwarnings("ignore")
def test_the_vectorizers_of_scikit_learn(tmp_path):
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

    corpus = ["The cat sat on the mat.", "A dog, the DOG!", "caf\u00e9 au lait"]
    x = text([["the dog sat on the cat"], [""], ["CAF\u00c9 au lait, the mat"]])
    for vectorizer in (
        CountVectorizer(stop_words=["on"], binary=True),
        TfidfVectorizer(ngram_range=(1, 3), sublinear_tf=True),
        TfidfVectorizer(analyzer="char", ngram_range=(2, 2), norm="l1"),
        FeatureHasher(8, input_type="string"),
    ):
        options = None if isinstance(vectorizer, FeatureHasher) else {"locale": "C.UTF-8"}
        types = [("x", StringTensorType([None, 1]))]
        model = to_onnx(vectorizer.fit(corpus), initial_types=types, options=options)
        loaded(model, tmp_path).save(tmp_path / "model.sdg")
        for rows in (x, x[:1]):
            want = session_of(model).run(None, {"x": rows})
            assert_close(list(sdops.load(tmp_path / "model.sdg").run({"x": rows}).values()), want)
