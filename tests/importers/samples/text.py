"""The ops on strings, records, images and ragged tensors."""

import numpy as np

from sdops.core.schemas import message_class
from tests.images import animation, image_file
from tests.importers.samples import ints, samples
from tests.ops.case import Call


def once(names):
    """Registers calls that have dtypes of their own."""
    return lambda calls: samples(names)(lambda make: calls() if make.dtype == "float32" else ())


def text(values):
    array = np.array(values, object)
    items = [x.encode() if isinstance(x, str) else x for x in array.flat]
    return np.fromiter(items, object).reshape(array.shape)


def longs(*values):
    return np.array(values, np.int64)


WORDS = text(["", " Two\t words \n", "a,b,,c;", "a\0b\0", "\u00c9t\u00e9 Stra\u00dfe \U0001f600"])
INVALID = text([b"\xffa\xe2\x82", b"\xed\xa0\x80z\xf0\x9f\x98", b"\x80\x80b", b"\x01ok"])
GRID = text([["a", "bb", ""], ["d", "", "ff"]])
NONE = text([])


@once("StringStrip EncodeBase64")
def of_each_string():
    for x in (WORDS, INVALID, GRID, text("\v one\f"), NONE):
        yield Call(x)


@once("StringLower StringUpper")
def case_changes():
    yield Call(WORDS)
    yield Call(text(["\u039f\u0394\u039f\u03a3 \u0130 \u00df \ufb01", "Ab"]), encoding="utf-8")


@once("StringLength")
def length():
    for unit in ("BYTE", "UTF8_CHAR"):
        yield Call(WORDS, unit=unit)


@once("Substr")
def substr():
    for unit in ("BYTE", "UTF8_CHAR"):
        for start, count in ((0, 3), (2, -1), (-3, 2), (4, 99), (99, 1), (-99, 1)):
            if count > 0 or unit == "BYTE":  # Against its docs, TensorFlow then gives nothing.
                yield Call(WORDS[1:], start, count, unit=unit)
    yield Call(WORDS[3:], ints([0, 1], [2, 3]), ints([1, 2], [0, 5]))


@once("StringJoin")
def join():
    yield Call([GRID, text("-"), GRID], separator="\0")
    yield Call([WORDS])


@once("ReduceJoin")
def reduce_join():
    for axes in (ints(0), ints(0, 1), ints(1, 0), ints(), -1):
        yield Call(GRID, axes, separator="+")
    yield Call(GRID[:, :0], ints(1), keep_dims=True)


@once("UnsortedSegmentJoin")
def segment_join():
    yield Call(GRID.T, ints(2, 0, 2), 4, separator="+")
    yield Call(GRID, ints([0, 1, 0], [1, 1, 0]), 2)
    yield Call(GRID, ints(0, 2), 2)


@samples("AsString")
def as_string(make):
    x = make(4, low=-99, high=99)
    for fill in ("", "0", "+", "-", " ") if make.dtype.name in ("float32", "int8", "uint8") else ():
        yield Call(x, width=11, fill=fill)
    yield Call(x)
    if make.is_float:
        x = make.array([0, -0.0, 1e-5, 1234.5, np.inf, -np.inf, np.nan])
        yield Call(x, precision=2, scientific=True)
        yield Call(x, shortest=True, width=6, fill="0")


@once("StringToNumber")
def to_number():
    floats = [" 1.5 ", "-2e-3", "+.5", "Inf", "-infinity", "NaN", "1e60", "0x1A", "7."]
    for dtype in ("float32", "float64"):
        yield Call(text(floats), out_type=dtype)
    for dtype in ("int32", "int64", "uint64"):
        yield Call(text([" 12 ", "007", "2147483647"]), out_type=dtype)
    for bad in ("", "1.5", "2147483648", "1_0", "1 2"):
        yield Call(text([bad]), out_type="int32")
    for bad in ("", "1_0", "1,5", "one"):
        yield Call(text([bad]))


@once("StringFormat")
def string_format():
    yield Call([WORDS, longs(*range(9))], template="%s and %s.")
    yield Call([text("a"), ints(*range(28)).reshape(2, 2, 7)], template="%s %s", summarize=1)
    yield Call([np.float32([0.1, 2, 1e-7]), np.array([True]), NONE], template="%s%s%s")


@once("StringSplit")
def split():
    for delimiter in (" ", ",;", "", "]^-\\"):
        for skip_empty in (True, False):
            yield Call(WORDS, text(delimiter), skip_empty=skip_empty)


@once("StringSplitV2")
def split_v2():
    for separator in ("", ",", ",,"):
        for most in (-1, 0, 1, 2):
            yield Call(WORDS, text(separator), maxsplit=most)
    yield Call(NONE, text(""))


@once("StringNGrams")
def ngrams():
    for pad_width, keeps in ((0, False), (0, True), (-1, False), (1, True), (5, False)):
        for tokens, splits in ((text(list("abcde")), longs(0, 4, 4, 5)), (NONE, ints(0, 0))):
            pads = {"left_pad": "<", "right_pad": ">", "pad_width": pad_width}
            options = {"ngram_widths": [4, 2], "preserve_short_sequences": keeps, **pads}
            yield Call(tokens, splits, separator=" ", **options)


PATTERNS = (r"\w*", r"[[:punct:]]|\s+", r"(?i)(\pL)(t)?", "^.", r"\b", "", "(")


@once("RegexFullMatch")
def full_match():
    for pattern in (r"(?s).*\s.*", r"[a-c,;]*", "("):
        yield Call(WORDS, text(pattern))


@once("StaticRegexFullMatch")
def static_full_match():
    yield Call(GRID, pattern=r"(\w)\w")


@once("RegexReplace")
def replace():
    for pattern in PATTERNS:
        yield Call(WORDS, text(pattern), text(r"<\0\\>"))
    yield Call(WORDS, text(PATTERNS[2]), text(r"\2\1"), replace_global=False)


@once("StaticRegexReplace")
def static_replace():
    yield Call(np.concatenate([WORDS, INVALID]), pattern=r"[^a-z]", rewrite="")


@once("UnicodeDecode UnicodeDecodeWithOffsets")
def decode():
    yield Call(WORDS, input_encoding="UTF-8")
    yield Call(text(["a\U0001f600b".encode("utf-16-be")]), input_encoding="UTF-16-BE")
    yield Call(INVALID, input_encoding="ISO-8859-1", Tsplits="int32")
    for errors in ("replace", "ignore", "strict"):
        yield Call(INVALID, input_encoding="utf8", errors=errors, replacement_char=63)
        yield Call(
            INVALID[3:], input_encoding="utf8", errors=errors, replace_control_characters=True
        )


@once("UnicodeEncode")
def encode():
    for encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE"):
        yield Call(ints(97, 0, 0x1F600, 233), longs(0, 2, 2, 4), output_encoding=encoding)
    for errors in ("replace", "ignore", "strict"):
        points = ints(97, -1, 0xD800, 0x110000, 98)
        yield Call(points, longs(0, 2, 5), output_encoding="UTF-8", errors=errors)


@once("UnicodeTranscode")
def transcode():
    yield Call(INVALID.reshape(2, 2), input_encoding="UTF-8", output_encoding="UTF-16-BE")


@once("DecodeBase64")
def decode_base64():
    yield Call(text(["", "YQ", "YQ==", "YWI=", "-_-_"]))
    for bad in ("+/+/", "Y", "YQ=a"):
        yield Call(text([bad]))


@samples("DecodeRaw")
def decode_raw(make):
    x = text([[bytes(range(1, 17))], [b"0123456789abcde\0"]])
    if make.dtype != bool:
        yield Call(x, out_type=make.dtype, little_endian=make.dtype.itemsize != 4)
    if make.dtype == "int32":
        yield Call(GRID, out_type="int32")
        yield Call(text(["", ""]), out_type="int32")


@once("DecodePaddedRaw")
def decode_padded_raw():
    yield Call(WORDS, 6, out_type="int16")
    yield Call(WORDS, 3, out_type="int16")


@once("StringToHashBucket StringToHashBucketFast")
def hashes():
    yield Call(
        text([b"abcdefg\0" * (n // 8) + b"\xff" * (n % 8) for n in range(140)]),
        num_buckets=2**62 + 1,
    )


@once("StringToHashBucketStrong")
def keyed_hashes():
    yield Call(WORDS, num_buckets=1_000_003, key=[-5, 2**62])


SPARSE = [longs([0, 0], [0, 1], [2, 0])], [text(["x", "y", "z"])], [longs(3, 2)]
DENSE = [longs([1, -2], [3, 4], [5, 6]), GRID.T]


@once("SparseCross")
def sparse_cross():
    for buckets in (0, 1000):
        kinds = {"out_type": "int64", "internal_type": "int64"}
        yield Call(
            *SPARSE, DENSE, hashed_output=True, num_buckets=buckets, hash_key=956888297470, **kinds
        )
    kinds = {"out_type": "string", "internal_type": "string"}
    yield Call(*SPARSE, DENSE[1:], hashed_output=False, num_buckets=0, hash_key=0, **kinds)


@once("SparseCrossV2")
def sparse_cross_v2():
    yield Call(*SPARSE, DENSE, text("|"))


@once("RaggedCross")
def ragged_cross():
    inputs = [longs(7, 8, 9)], [longs(0, 1, 1, 3)], *SPARSE, DENSE
    options = {
        "input_order": "DSRD",
        "num_buckets": 99,
        "hash_key": 5,
        "out_row_splits_type": "int64",
    }
    yield Call(*inputs, hashed_output=True, out_values_type="int64", **options)
    yield Call(*inputs, hashed_output=False, out_values_type="string", **options)


@once("SparseSlice")
def sparse_slice():
    for start, size in (((0, 1), (9, 1)), ((1, 0), (2, 2)), ((5, 0), (1, 1))):
        yield Call(*(x[0] for x in SPARSE), longs(*start), longs(*size))


NESTED = [longs(0, 2, 2, 3), longs(0, 3, 3, 5)]
PAIRS = np.arange(10, dtype=np.float32).reshape(5, 2)


@once("RaggedTensorToTensor")
def ragged_to_dense():
    for shape in (np.int64(-1), longs(-1, -1), longs(2, 2), longs(4, 4)):
        yield Call(shape, WORDS, text("?"), NESTED[1:], row_partition_types=["ROW_SPLITS"])
    kinds = ["ROW_SPLITS"] * 2
    yield Call(longs(-1, 1, -1, 2), PAIRS, np.float32([-1, -2]), NESTED, row_partition_types=kinds)
    kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"]
    partitions = [np.int64(4), longs(0, 0, 2), longs(0, 0, 0, 1, 1)]
    yield Call(np.int64(-1), PAIRS, np.float32(9), partitions, row_partition_types=kinds)
    yield Call(longs(-1, -1), NONE, text(""), [np.int64(2), longs()], row_partition_types=kinds[:2])


@once("RaggedTensorToSparse")
def ragged_to_sparse():
    yield Call(NESTED, PAIRS)
    yield Call(NESTED[1:], WORDS)
    yield Call([longs(0, 3, 2, 5)], WORDS)


@once("RaggedGather")
def ragged_gather():
    yield Call(NESTED, PAIRS, ints(2, 0, 1, 0), OUTPUT_RAGGED_RANK=2)
    yield Call(NESTED[1:], WORDS, longs([[2, 0]], [[1, 0]]), OUTPUT_RAGGED_RANK=3)
    yield Call(NESTED[1:], WORDS, ints(3), OUTPUT_RAGGED_RANK=1)


@once("RaggedBincount")
def ragged_bincount():
    for weights, is_binary in ((PAIRS[:, 1], False), (PAIRS[:0, 0], False), (PAIRS[:0, 0], True)):
        yield Call(NESTED[1], ints(1, 1, 7, 0, 2), 3, weights, binary_output=is_binary)
    yield Call(NESTED[1], ints(1, 1, 0, -1, 2), 3, PAIRS[:, 1])


@once("SparseBincount")
def sparse_bincount():
    yield Call(SPARSE[0][0], ints(1, 1, 0), longs(3, 2), 2, PAIRS[:3, 1])
    yield Call(longs([0], [2], [3]), ints(1, 1, 5), longs(4), 2, PAIRS[:0, 1])


@once("DecodeCSV")
def decode_csv():
    defaults = [ints(), np.float32([0.5]), text(["none"])]
    yield Call(text([["1, 2.5,a b"], ['"2",,"x,""y"""'], ["3,NA,"]]), defaults, na_value="NA")
    yield Call(
        text('1;2;"q";9'), defaults[::2], field_delim=";", use_quote_delim=False, select_cols=[0, 2]
    )
    for bad in ("1,2", "1,2,3,4", ",2,c", "1,x,c", '1,2,"c', '1,2,c"', "1,2,c\r", ""):
        yield Call(text([bad]), defaults)


def example(**features):
    """Returns a serialized tf.train.Example. None is a feature of no kind."""
    message = message_class("tensorflow.Example")()
    for name, values in features.items():
        feature = message.features.feature[name]
        if values is not None:
            kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
            getattr(feature, kind).value.extend(values)
    return message.SerializeToString()


RECORDS = text(
    [
        example(tags=[b"a\0", b"\xff"], age=[3], box=[1.0, 2.0], steps=[1, 2, 3, -4], extra=[1]),
        example(age=[2**40], box=None),
        example(tags=[b""], age=[5], steps=[5, 6]),
    ]
)
BAD_RECORDS = [
    example(),
    example(age=[1.0]),
    example(age=[1, 2]),
    example(age=[1], steps=[1]),
    b"text",
]
DEFAULTS = [longs(), np.float32([[8, 9]]), np.array(-1)]
FEATURES = {"sparse_types": ["string"], "dense_shapes": [[], [1, 2], [None, 2]]}


@once("ParseExample")
def parse_example():
    keys = [text(name) for name in ("age", "box", "steps")]
    for records in (RECORDS, NONE, *(text([each]) for each in BAD_RECORDS)):
        yield Call(records, NONE, [text("tags")], keys, DEFAULTS, **FEATURES)


@once("ParseExampleV2")
def parse_example_v2():
    keys = text(["tags"]), text(["age", "box", "steps"]), text(["extra"])
    ragged = {"ragged_value_types": ["int64"], "ragged_split_types": ["int32"]}
    for records in (RECORDS, RECORDS[0, ...], RECORDS[1, ...]):
        yield Call(records, NONE, *keys, DEFAULTS, num_sparse=1, **ragged, **FEATURES)


@once("ParseSingleExample")
def parse_single_example():
    keys = {"sparse_keys": ["tags"], "dense_keys": ["age", "box", "steps"]}
    for at in range(2):
        yield Call(RECORDS[at, ...], DEFAULTS, num_sparse=1, **keys, **FEATURES)


@once("DecodeJpeg")
def decode_jpeg():
    for subsampling in ("4:4:4", "4:2:2", "4:2:0"):
        file = text(image_file("JPEG", subsampling=subsampling))
        yield Call(file)
        yield Call(file, channels=1)
        yield Call(file, dct_method="INTEGER_ACCURATE")
        yield Call(file, fancy_upscaling=False)
    for size in ((1, 1), (3, 4), (2, 5), (32, 33)):
        yield Call(text(image_file("JPEG", size=size, progressive=True)))
    for ratio in (2, 4, 8):
        yield Call(text(image_file("JPEG", subsampling="4:4:4")), ratio=ratio)
    yield Call(text(image_file("JPEG", "L")), channels=3)
    yield Call(text(image_file("JPEG", "CMYK")), channels=3)
    yield Call(text(image_file("PNG")))
    yield Call(text(image_file("JPEG")[:700]))


@once("DecodeAndCropJpeg")
def decode_and_crop():
    for window in (ints(0, 0, 19, 26), ints(2, 3, 9, 5), ints(2, 3, 99, 5)):
        yield Call(text(image_file("JPEG", subsampling="4:4:4")), window)


@once("DecodePng")
def decode_png():
    files = [image_file("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    for file in (*files, image_file("PNG", "L", transparency=40)):
        # TensorFlow gives a 1-bit image an alpha of 1 in 255.
        for channels in (0, 1, 3) if file is files[0] else (0, 1, 3, 4):
            yield Call(text(file), channels=channels)
        yield Call(text(file), dtype="uint16")
    yield Call(text(files[4][:-40]))


@once("DecodeBmp")
def decode_bmp():
    yield Call(text(image_file("BMP")))


@once("DecodeGif")
def decode_gif():
    yield Call(text(animation()))


@once("DecodeImage")
def decode_image():
    for file in (image_file("JPEG"), image_file("PNG"), image_file("BMP"), animation()):
        for dtype in ("uint8", "uint16", "float32"):
            yield Call(text(file), channels=3, dtype=dtype, expand_animations=dtype != "uint16")
    yield Call(text("not an image"))
    yield Call(text(""))
