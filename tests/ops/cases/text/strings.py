"""The records of the ops on strings. tests/importers compares most with TensorFlow too."""

import base64
import csv
import ctypes
import itertools
import re

import numpy as np

from tests.importers.samples.text import RECORDS, example, longs, text
from tests.ops.case import Call, Case

STRING = ["string"]


def each(function, dtype=object):
    """Returns a reference that applies the function to the broadcast inputs' elements."""

    def reference(*inputs, **arguments):
        arrays = np.broadcast_arrays(*inputs)
        items = zip(*(x.ravel().tolist() for x in arrays), strict=True)
        results = [function(*item, **arguments) for item in items]
        return np.array(results, arguments.get("dtype", dtype)).reshape(arrays[0].shape)

    return reference


def ragged(function, dtype=object):
    """Returns a reference that makes a row of the function's list for each string."""

    def reference(x, *others, **arguments):
        rows = [function(item, *(y.tolist() for y in others), **arguments) for item in x.flat]
        values = np.array([*itertools.chain(*rows)], dtype)
        return values, np.cumsum([0, *map(len, rows)])

    return reference


def usual(*others, variations=({},)):
    def samples(make):
        for arguments in variations:
            for shape in ((3, 4), (), (0, 2)):
                yield Call(make(*shape), *map(text, others), **arguments)

    return samples


def as_text(data):
    return data.decode(errors="surrogateescape")


def changed_case(name):
    def change(x, rules="ascii"):
        letters = [getattr(c, name)() if c.isascii() or rules != "ascii" else c for c in as_text(x)]
        return "".join(letters).encode(errors="surrogateescape")

    variations = [{}, {"rules": "simple"}, {"rules": "full"}]
    errors = [(Call(1), "x must be string, got int64")]
    return Case(f"string_{name}", each(change), usual(variations=variations), errors)


def substring(x, start, length, unit="bytes"):
    units = as_text(x) if unit == "characters" else x
    part = units[start:][: length if length >= 0 else None]
    return part if unit == "bytes" else part.encode(errors="surrogateescape")


def substring_samples(make):
    for unit in ("bytes", "characters"):
        yield Call(make(3, 1) + text("12"), longs(0, 2, -1), np.array(2), unit=unit)
    yield Call(make(), np.array(0), longs(-1, 0))
    yield Call(make(0), np.array(5), np.array(1))


def reduce_join(x, axes=None, separator=None, keep_dims=False):
    gap = b"" if separator is None else separator.item()
    for axis in range(x.ndim)[::-1] if axes is None else axes:
        lines = np.moveaxis(x, axis, -1)
        joined = [gap.join(lines[at]) for at in np.ndindex(lines.shape[:-1])]
        x = np.expand_dims(np.array(joined, object).reshape(lines.shape[:-1]), axis)
    return x if keep_dims else x.squeeze(None if axes is None else tuple(axes))


def reduce_join_samples(make):
    yield Call(make(2, 3))
    yield Call(make(2, 3, 2), longs(0, -1), separator=text("+"))
    yield Call(make(2, 0), longs(1), keep_dims=True)


def segment_join(x, ids, count, separator):
    rows = [reduce_join(x[ids == at], [0], separator) for at in range(count)]
    return np.stack(rows)


def split(x, separator=b"", by="separator", max_splits=-1, skip_empty=False):
    if by == "character":
        return [c.encode(errors="surrogateescape") for c in as_text(x)]
    if by == "any_byte":
        pieces = x.replace(separator[1:], separator[:1]).split(separator[:1]) if x else []
    else:
        pieces = (
            re.split(re.escape(separator), x, maxsplit=max(max_splits, 0))
            if separator
            else re.findall(rb"\S+", x)
        )
    return [piece for piece in pieces if piece or not skip_empty]


def split_samples(make):
    yield from usual(variations=[{}, {"by": "character"}])(make)
    yield from usual(",", variations=[{}, {"max_splits": 2}, {"skip_empty": True}])(make)
    yield from usual(", ", variations=[{"by": "any_byte"}])(make)


def compat_split(x, delimiter):
    found = [
        ((*at, n), piece)
        for at, s in np.ndenumerate(x)
        for n, piece in enumerate(split(s, delimiter.item()))
    ]
    return longs(*(n for at, _ in found for n in at)), np.array([s for _, s in found], object)


def ngrams(tokens, splits, separator, left=None, right=None, *, widths, pad_width=0):
    rows = []
    for row in np.split(tokens, splits[1:-1]):
        rows.append([])
        for n in widths:
            pads = min(pad_width, n - 1)
            line = [left.item()] * pads + list(row) + [right.item()] * pads if pads else list(row)
            rows[-1] += map(
                separator.item().join, zip(*(line[at:] for at in range(n)), strict=False)
            )
    return np.array([*itertools.chain(*rows)], object), np.cumsum([0, *map(len, rows)])


def ngram_samples(make):
    yield Call(make(5), longs(0, 4, 4, 5), text(" "), widths=[3, 1])
    yield Call(make(5), longs(0, 4, 5), text(" "), text("<"), text(">"), widths=[3, 2], pad_width=1)
    yield Call(make(0), longs(0, 0), text(" "), widths=[2])


def regex_tokens(x, pattern, matching="tokens", min_length=1):
    found = (re.findall if matching == "tokens" else re.split)(pattern, x)
    return [token for token in found if len(as_text(token)) >= min_length]


def printf(x, notation="fixed", precision=-1, width=0, flag=""):
    if isinstance(x, complex):
        return b"(%s,%s)" % tuple(
            printf(n, notation, precision, width, flag) for n in (x.real, x.imag)
        )
    if isinstance(x, bool):
        return str(x).lower().encode()
    if isinstance(x, bytes):
        return x.ljust(width) if flag == "-" else x.rjust(width)
    letter = {"fixed": "f", "scientific": "e", "general": "g"}[notation]
    form, number = (
        (f".{precision if precision >= 0 else 6}{letter}", ctypes.c_double(x))
        if isinstance(x, float)
        else ("lld", ctypes.c_int64(x))
    )
    buffer = ctypes.create_string_buffer(99)
    ctypes.pythonapi.PyOS_snprintf(
        buffer, ctypes.c_size_t(99), f"%{flag}{width or ''}{form}".encode(), number
    )
    return buffer.value


def as_string_samples(make):
    yield from usual(variations=[{}, {"width": 12, "flag": "-", "notation": "general"}])(make)
    yield Call(make(3), width=9, flag="0", notation="scientific", precision=1)


def decode(x, errors="replace"):
    rows = [item.decode(errors=errors) for item in x.flat]
    offsets = [
        len(as_text(s)[:at].encode(errors="surrogateescape"))
        for s in x.flat
        for at, c in enumerate(as_text(s))
        if errors == "replace" or c.isprintable() or c == "\0"
    ]
    return (
        np.array([*map(ord, "".join(rows))], np.int32),
        np.cumsum([0, *map(len, rows)]),
        longs(*offsets),
    )


def encode(points, splits, encoding="utf-8"):
    rows = np.split(points, splits[1:-1])[: len(splits) - 1]
    return np.array(["".join(map(chr, row)).encode(encoding) for row in rows], object)


def decode_raw(x, length=None, *, dtype, big_endian=False):
    size = max(map(len, x.flat), default=0) if length is None else int(length)
    data = np.frombuffer(
        x.astype(f"S{size}").tobytes(), np.dtype(dtype).newbyteorder("<>"[big_endian])
    )
    return data.astype(dtype).reshape(*x.shape, size // data.itemsize)


# Published test vectors. tests/importers compares MurmurHash64A with TensorFlow.
HASHES = {
    ("farmhash64", (), b""): 0x9AE16A3B2F90404F,
    ("farmhash64", (), b"a"): 12917804110809363939,
    ("siphash24", (0x0706050403020100, 0x0F0E0D0C0B0A0908), bytes(range(15))): 0xA129CA6149BE45E5,
    ("murmur3_32", (0x9747B28C,), b"Hello, world!"): 0x24884CBA,
}


def hash_samples(make):
    for method, key, data in HASHES:
        yield Call(text([data]), method=method, key=key)
    yield Call(make(0, 2))


def parse_example(records, names, *defaults, lengths):
    known = {
        "age": [[3], [2**40], [5]],
        "box": [[1, 2], [], []],
        "tags": [[b"a\0", b"\xff"], [], [b""]],
    }
    results = []
    for name, default in zip(names, defaults, strict=True):
        rows = [
            known[name.decode()][RECORDS.tolist().index(x)] or default.tolist()
            for x in records.flat
        ]
        results += (
            np.array([*itertools.chain(*rows)], default.dtype),
            np.cumsum([0, *map(len, rows)]),
        )
    return results


def decode_csv(records, *defaults):
    rows = list(csv.reader(x.decode() for x in records.flat))
    columns = [
        [row[at].encode() or default.item() for row in rows] for at, default in enumerate(defaults)
    ]
    return [
        np.array(c, object).astype(x.dtype).reshape(records.shape)
        for c, x in zip(columns, defaults, strict=True)
    ]


ONE_STRING = "must be one string"
BAD_PATTERN = "pattern .* is invalid: .*missing"
CASES = [
    changed_case("lower"),
    changed_case("upper"),
    Case(
        "string_argsort",
        lambda x: longs(*sorted(range(len(x)), key=x.__getitem__)),
        lambda make: [Call(make(40)), Call(make(0))],
        [(Call("a"), "rank 1")],
    ),
    Case(
        "string_length",
        each(lambda x, unit="bytes", **_: len(x if unit == "bytes" else as_text(x)), np.int64),
        usual(variations=[{}, {"unit": "characters", "dtype": "int32"}]),
        [(Call("a", dtype="float32"), "dtype must be int32 or int64")],
    ),
    Case(
        "string_strip",
        each(lambda x: re.sub(rb"^\s+|\s+$", b"", x)),
        usual(),
        [(Call(np.ones(1)), "x must be string")],
    ),
    Case(
        "substring",
        each(substring),
        substring_samples,
        [(Call("ab", 3, 1), "start 3 is outside b'ab'")],
    ),
    Case(
        "string_join",
        lambda *x, separator=None: reduce_join(np.stack(np.broadcast_arrays(*x)), [0], separator),
        lambda make: [
            Call(make(2, 1), make(3), make(), separator=text("\0")),
            Call(make(0)),
            Call(make(), make()),
        ],
        [
            (Call("a", "b", separator=["", ""]), ONE_STRING),
            (Call(["a", "b"], ["a"] * 3), "broadcast"),
        ],
    ),
    Case("reduce_join", reduce_join, reduce_join_samples, [(Call(["a"], [0, 0]), "an axis twice")]),
    Case(
        "unsorted_segment_join",
        segment_join,
        lambda make: [
            Call(make(*shape), ids, np.array(3), separator=text("+"))
            for shape, ids in (((3, 2), longs(2, 0, 2)), ((0,), longs()))
        ],
        [(Call(["a"], [1], 1), "ids"), (Call(["a"], [0, 0], 1), "shapes of ids")],
    ),
    Case(
        "ragged_split",
        ragged(split),
        split_samples,
        [(Call("a", by="character", max_splits=1), "max_splits")],
    ),
    Case(
        "split_string",
        lambda *x: ragged(split)(*x)[0],
        usual(","),
        [(Call("a", ""), "must not be empty")],
    ),
    Case("compat_string_split", compat_split, usual(" "), [(Call("a", ["a", "b"]), ONE_STRING)]),
    Case(
        "string_ngrams",
        ngrams,
        ngram_samples,
        [
            (Call(["a"], [0, 2], " ", widths=[1]), "splits must run from 0 to 1"),
            (Call(["a"], [0, 1], " ", widths=[0]), "positive"),
        ],
    ),
    Case(
        "regex_full_match",
        each(lambda x, pattern: bool(re.fullmatch(pattern, x)), bool),
        usual(r"[a-c,]*\x00?"),
        [(Call("a", "("), BAD_PATTERN), (Call("a", r"(a)\1"), "is invalid")],
    ),
    Case(
        "regex_replace",
        each(
            lambda x, pattern, rewrite, first_only=False: re.sub(
                pattern, rewrite, x, count=first_only
            )
        ),
        usual(r"([a-z])(,*)", r"\2\\\1", variations=[{}, {"first_only": True}]),
        [(Call("a", "(", ""), BAD_PATTERN), (Call("a", "a", r"\1"), "pattern's 0 groups")],
    ),
    Case(
        "regex_tokens",
        ragged(regex_tokens),
        usual("[a-z]+", variations=[{}, {"min_length": 2}, {"matching": "separators"}]),
        [(Call("a", "("), BAD_PATTERN), (Call("a", "a", min_length=0), "positive")],
    ),
    Case(
        "as_string",
        each(printf),
        as_string_samples,
        [(Call(1, width=10**7), "width must be from 0")],
    ),
    Case(
        "string_to_number",
        each(lambda x, dtype="float32", truncate=False: float(x), np.float32),
        lambda make: [
            Call(text([" 1.5", "-1e-3", "INF"])),
            Call(text([["-7.9", "+0012"]]), dtype="int8", truncate=True),
            Call(make(0)),
        ],
        [(Call("1_0"), "not a number"), (Call("128", dtype="int8"), "not a number of dtype int8")],
    ),
    Case(
        "string_format",
        lambda *x, template, summarize=3: text(
            template.format(*(np.array2string(y, threshold=0, edgeitems=summarize) for y in x))
        ),
        lambda make: [
            Call(longs(*range(9)), np.arange(8).reshape(2, 2, 2), template="{}: {}."),
            Call(longs(), template="{}"),
            Call(np.eye(5, dtype=int), template="{}", summarize=2),
        ],
        [(Call(1, template=""), "0 placeholders, for 1 arrays")],
        dtypes=STRING,
    ),
    Case(
        "unicode_decode",
        decode,
        usual(variations=[{}, {"errors": "ignore"}]),
        [
            (Call(b"a\xff", errors="strict"), "is not utf-8 at byte 1"),
            (Call("a", replacement=-1), "code point"),
        ],
    ),
    Case(
        "unicode_encode",
        encode,
        lambda make: [
            Call(make(5, low=0, high=127), longs(0, 0, 2, 5)),
            Call(make(0), longs(0)),
            Call(longs(0x1F600, 233), longs(0, 2), encoding="utf-16-le"),
        ],
        [
            (Call([0xD800], [0, 1], errors="strict"), "55296 is not a code point"),
            (Call([1], [1, 1]), "splits"),
        ],
    ),
    Case(
        "encode_base64",
        each(lambda x, pad=False: base64.b64encode(x, b"-_").replace(b"=", b"=" * pad)),
        usual(variations=[{}, {"pad": True}]),
        [(Call(1), "string")],
    ),
    Case(
        "decode_base64",
        each(lambda x: base64.b64decode(x + b"==", b"-_")),
        lambda make: [Call(text(["", "YQ", "YQ==", "-_-_"])), Call(make(0))],
        [(Call("+/+/"), "which has - and _"), (Call("Y"), "not URL-safe base64")],
    ),
    Case(
        "decode_raw",
        decode_raw,
        lambda make: [
            Call(text([b"abcd", b"\0\1\2\0"]), dtype="int16", big_endian=True),
            *(Call(make(*x), np.array(4), dtype="uint32") for x in ((2, 3), (0,))),
        ],
        [
            (Call(["a", "bc"], dtype="uint8"), "equally long"),
            (Call("abc", dtype="int16"), "whole number"),
        ],
    ),
    Case(
        "encode_raw",
        lambda x: np.array([x[at].tobytes() for at in np.ndindex(x.shape[:-1])], object).reshape(
            x.shape[:-1]
        ),
        lambda make: [Call(make(*shape)) for shape in ((3,), (2, 3, 2), (2, 0), (0, 2))],
        [(Call(1), "rank")],
    ),
    Case(
        "string_hash",
        each(lambda x, method="farmhash64", key=(): HASHES[method, key, x], np.uint64),
        hash_samples,
        [(Call("a", key=[1]), "must have 0 numbers")],
    ),
    Case(
        "parse_example",
        parse_example,
        lambda make: [
            Call(
                x,
                text(["age", "box", "tags"]),
                longs(),
                np.float32([8, 9]),
                text([]),
                lengths=[1, 2, -1],
            )
            for x in (RECORDS, RECORDS[0, ...], RECORDS[:0])
        ],
        [
            (Call("text", ["a"], longs(), lengths=[1]), "record 0 is not a serialized"),
            (Call(example(), ["a"], longs(), lengths=[1]), "feature 'a': record 0 lacks it"),
            (
                Call(example(a=[1.0]), ["a"], longs(), lengths=[-1]),
                "float_list, not a.* int64_list",
            ),
            (Call(example(a=[1]), ["a"], longs(), lengths=[-2]), "1 values, not a multiple of 2"),
        ],
    ),
    Case(
        "decode_csv",
        decode_csv,
        lambda make: [
            Call(x, longs(), np.float32([0.5]), text("none"))
            for x in (text([["1,2.5,a b"], ['"2",,"x,""y"""'], ["3,4,"]]), make(0))
        ],
        [
            (Call("1,2", longs()), "record 0: it has 2 fields, not 1"),
            (Call(["1", "x"], longs()), "record 1, field 0: b'x' is not a number"),
            (Call('"1', longs()), "stray quote"),
        ],
    ),
]
