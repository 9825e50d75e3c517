"""Seeded damage to bytes, text, protobuf messages and calls. `rng` is a `random.Random`."""

import math
import re

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call

INTEGERS = (
    *(-3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 65, 256),
    *(2**31 - 1, 2**31, -(2**31), 2**32 + 1, 2**40, -(2**40), 2**62, 2**63 - 1, -(2**63)),
)
FLOATS = (math.nan, math.inf, -math.inf, 0.0, -0.0, -1.0, 0.5, 1e-40, 1e-8, 1e12, 3e38, -3e38)
NAMES = ("", " ", ":", "^", "a:b:c", "x:99", "x:-1", "x:²", "../outside", "\x1b[2J\n", "é" * 300)
STRANGERS = (None, "", "word", b"\0", {}, (), [[]], [1, [2]], [None], 1j, 2**64, 10**400, object)


def damaged_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at, other = (rng.randrange(len(data) + 1) for _ in range(2))
        length = rng.choice((1, 2, 8, 40))
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[other : other + length]
            case 3:
                data[at : at + length] = rng.choice((b"\0", b"\xff")) * length
            case 4:
                data[at : at + 1] = rng.randbytes(1)
            case _:
                data[at : at + 1] = [x ^ 1 << rng.randrange(8) for x in data[at : at + 1]]
    return bytes(data)


def damaged_text(rng, data):
    """One word or sign becomes another, or an extreme number."""
    words = re.findall(rb"\s*(?:\w+|\S)", data)
    number = f" {rng.choice(INTEGERS + FLOATS)}".encode()
    words[rng.randrange(len(words))] = rng.choice((number, b"", *rng.choices(words, k=2)))
    return b"".join(words)


def _is_repeated(value):
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _fields(message):
    """Each field that is set, with its message, at any depth."""
    for field, value in message.ListFields():
        yield message, field
        inner = value.values() if hasattr(value, "keys") else value
        for each in inner if _is_repeated(value) else [value]:
            if hasattr(each, "ListFields"):
                yield from _fields(each)


def _other_value(rng, field, old, peers):
    """An extreme, or what the same field holds elsewhere, which makes cycles and duplicates."""
    if field.enum_type is not None:
        return rng.choice(field.enum_type.values).number
    if isinstance(old, bool):
        return not old
    if isinstance(old, int | float):
        return rng.choice(INTEGERS if isinstance(old, int) else FLOATS)
    if isinstance(old, str):
        return rng.choice(peers) if rng.random() < 0.8 else rng.choice(NAMES)
    if rng.random() < 0.3 or len(old) < 4:
        return rng.choice((damaged_bytes(rng, old), rng.choice(peers)))
    width = 8 if len(old) % 8 == 0 and rng.random() < 0.5 else 4
    at = rng.randrange(len(old) // width) * width
    number = (rng.choice(INTEGERS) % 256**width).to_bytes(width, "little")
    return old[:at] + number + old[at + width :]


def _damage_field(rng, message, field, fields):
    value = getattr(message, field.name)
    peers = [getattr(x, field.name) for x, other in fields if other is field]
    if field.name in ("input", "node"):
        peers += [x.name for x, other in fields if other.name == "name"]
    peers = [each for x in peers for each in (x if _is_repeated(x) else [x])]
    if hasattr(value, "keys"):
        key, other = (rng.choice(sorted(value)) for _ in range(2))
        if key == other or field.message_type.fields_by_name["value"].message_type is None:
            del value[key]
        else:
            value[key].CopyFrom(value[other])
    elif _is_repeated(value):
        at = rng.randrange(len(value))
        if (choice := rng.random()) < 0.2:
            del value[at]
        elif choice < 0.4 or field.message_type is not None:
            value.append(value[at])
        else:
            value[at] = _other_value(rng, field, value[at], peers)
    elif field.message_type is not None or rng.random() < 0.1:
        message.ClearField(field.name)
    else:
        setattr(message, field.name, _other_value(rng, field, value, peers))


def damage_message(rng, message):
    """Each kind of field is as likely as any other, or names would get most of the damage."""
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        if not (fields := list(_fields(message))):
            return
        kind = rng.choice(sorted({field.full_name for _, field in fields}))
        chosen = rng.choice([each for each in fields if each[1].full_name == kind])
        for _ in range(5):
            try:
                _damage_field(rng, *chosen, fields)
                break
            except (ValueError, TypeError):  # The field cannot hold that.
                continue


def _extreme(rng, dtype):
    if dtype.hasobject:
        return rng.choice((b"", b"\xff", b"(\\", b"9" * 5000, b" ,\0"))
    if dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        return min(max(rng.choice(INTEGERS), bounds.min), bounds.max)
    return rng.choice(FLOATS)


def damaged_array(rng, array):
    if max(array.shape, default=0) > 2**30:  # It is empty, but would not stay so.
        return array
    array = array.copy()
    with np.errstate(all="ignore"):
        match rng.randrange(10):
            case 0 if array.dtype.hasobject:
                return np.zeros(array.shape, dtypes.as_dtype(rng.choice(dtypes.ALL)))
            case 0:
                return array.real.astype(dtypes.as_dtype(rng.choice(dtypes.ALL)))
            case 1:
                return rng.choice((array.ravel(), array[None], array[..., None], array.T))
            case 2:
                return np.resize(array, [rng.randrange(4) for _ in range(rng.randrange(6))])
            case 3 | 4 if array.ndim:
                shape = list(array.shape)
                at = rng.randrange(array.ndim)
                shape[at] = rng.choice((0, 1, shape[at] + 1, max(shape[at] - 1, 0)))
                return np.resize(array, shape)
            case 6 if array.ndim > 1 and rng.random() < 0.5:
                sizes = [0, rng.choice((2**31, 2**40)), *array.shape[2:]]
                return np.empty(rng.sample(sizes, len(sizes)), array.dtype)
            case 5:
                array[...] = _extreme(rng, array.dtype)
            case _ if array.size:
                array.flat[rng.randrange(array.size)] = _extreme(rng, array.dtype)
    return array


def damaged_value(rng, value):
    if rng.random() < 0.05:
        return rng.choice(STRANGERS + INTEGERS + FLOATS)
    if isinstance(value, np.ndarray | np.generic):
        return damaged_array(rng, np.asarray(value))
    if isinstance(value, list | tuple):
        if not value or rng.random() < 0.2:
            return rng.choice((value[1:], [*value, *value], [value], [rng.choice(INTEGERS)]))
        at = rng.randrange(len(value))
        return [*value[:at], damaged_value(rng, value[at]), *value[at + 1 :]]
    if isinstance(value, bool):
        return not value
    if isinstance(value, str | np.dtype):
        return rng.choice(dtypes.ALL + NAMES)
    if value is None:
        return rng.choice((rng.choice(INTEGERS), rng.choice(FLOATS), rng.choices(INTEGERS, k=2)))
    return rng.choice(INTEGERS if isinstance(value, int) else FLOATS)


def resized_alike(rng, call, *, hollow):
    """Sizes change in all the arrays at once, so they still fit. Hollow ones are vast but empty."""
    sizes = sorted({size for array in call.arrays() for size in array.shape})
    new = (0, 2**40) if hollow else rng.choices((0, 1, 2, 17, 33), k=2)
    changed = dict(zip(rng.sample(sizes, min(len(sizes), 2)), new, strict=False))

    def resized(array):
        shape = [changed.get(size, size) for size in array.shape]
        if 2**40 not in shape:
            return np.resize(array, shape)
        return np.empty(shape, array.dtype) if 0 in shape and shape.count(2**40) == 1 else array

    return call.map(resized)


def damaged_call(rng, call, defaults):
    """`defaults` are those of the op's arguments, so that the ones left out are damaged too."""
    if rng.random() < 0.2:
        return resized_alike(rng, call, hollow=rng.random() < 0.5)
    values = dict(enumerate(call.inputs)) | call.arguments
    counts = [key for key, value in (defaults | values).items() if _holds_integers(value)]
    if counts and rng.random() < 0.3:  # Alone, so that no other fault comes first.
        key, vast = rng.choice(counts), rng.choice((2**31 - 1, 2**40, 2**62))
        array = np.array(values.get(key, defaults.get(key)), np.int64)
        array.flat[rng.choice((slice(None), rng.randrange(array.size)))] = vast
        values[key] = array.tolist()
        return _call_of(values, len(call.inputs))
    for _ in range(rng.choice((1, 1, 2, 3))):
        key = rng.choice([*values, *values, *defaults] or ["absent"])
        values[key] = damaged_value(rng, values.get(key, defaults.get(key)))
    return _call_of(values, len(call.inputs))


def _holds_integers(value):
    def is_int64(x):
        return type(x) is int and abs(x) < 2**63

    is_flat = isinstance(value, list | tuple) and value and all(map(is_int64, value))
    is_array = isinstance(value, np.ndarray | np.integer) and value.dtype.kind == "i" and value.size
    return is_int64(value) or is_flat or is_array


def _call_of(values, count):
    inputs = [values.pop(at) for at in range(count)]
    return Call(*inputs, **values)
