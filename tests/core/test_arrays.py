import numpy as np
import pytest

import sdops
from sdops.core.arrays import as_array, convert
from sdops.core.dtypes import as_dtype, from_code


class DLPackOnly:
    def __init__(self, array, device=(1, 0)):
        self._array = array
        self.__dlpack_device__ = lambda: device

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "bool"),
        (3, "int64"),
        (2**63, "uint64"),
        (0.5, "float32"),
        (1j, "complex64"),
        ([[1, 2.5], (True, 4)], "float32"),
        (range(3), "int64"),
        (np.float64(0.1), "float64"),
        (np.uint8(3), "uint8"),
        (np.arange(3, dtype=">i2"), "int16"),
        (DLPackOnly(np.ones(2, np.float16)), "float16"),
    ],
)
def test_the_dtype_of_a_value_alone(value, dtype):
    assert as_array(value).dtype == np.dtype(dtype)


def test_dlpack_objects_are_read_without_a_copy():
    source = np.arange(6.0)[::2]
    array = as_array(DLPackOnly(source))
    assert array.tolist() == [0, 2, 4]
    assert np.shares_memory(array, source)


class OlderDLPack(DLPackOnly):
    """A producer from before DLPack 1.0, whose capsule has no version."""

    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, DLPackOnly, OlderDLPack])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.T[1::2],
        lambda x: x[1].expand(2, 4),
        lambda x: x[1, 2],
        lambda x: x[:0],
    ],
    ids=["whole", "strided", "broadcast", "scalar", "empty"],
)
def test_a_bfloat16_tensor_is_read_without_a_copy(torch, wrap, view):
    whole = (torch.arange(12).reshape(3, 4) / 7).bfloat16()
    array = as_array(wrap(view(whole)))
    whole += 1
    assert (array.dtype.name, array.shape) == ("bfloat16", view(whole).shape)
    assert array.astype(float).tolist() == view(whole).tolist()


def test_a_bfloat16_tensor_is_an_input_or_a_feed(torch):
    x = torch.tensor([1.0078125, -(2.0**100)], dtype=torch.bfloat16)
    builder = sdops.GraphBuilder()
    graph = builder.build({"y": builder.op("negative", builder.input("x", None, "bfloat16"))})
    for y in (sdops.execute("negative", x), graph.run({"x": x})["y"]):
        assert (y.dtype.name, y.astype(float).tolist()) == ("bfloat16", [-1.0078125, 2.0**100])


def test_a_tensor_that_cannot_be_read_is_refused_with_the_reason(torch):
    for tensor, reason in [
        (torch.ones(2, requires_grad=True), r"requires grad.*detach\(\)"),
        (torch.ones(2, dtype=torch.bfloat16, requires_grad=True), r"requires grad.*detach\(\)"),
        (torch.ones(2).to(torch.float8_e5m2), "Float8_e5m2"),
        (torch.tensor([1j]).conj().imag, "negative bit"),
    ]:
        with pytest.raises(sdops.SdopsError, match=f"(?s)input 'x': cannot read.*{reason}"):
            sdops.execute("negative", tensor)


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        ([1, "text"], TypeError, "array of numbers or strings, got .1, 'text'."),
        ({1: 2}, TypeError, "array of numbers"),
        ([1, None], TypeError, "array of numbers"),
        (holding_itself(), TypeError, "cannot read"),
        ([[1], [2, 3]], ValueError, "ragged"),
        (2**64, ValueError, "does not fit"),
        (np.zeros(1, "datetime64[s]"), TypeError, "datetime64.* is not supported"),
        (np.ma.array([1, 2], mask=[0, 1]), TypeError, "mask"),
        (
            DLPackOnly(np.ones(2), device=(8, 0)),
            NotImplementedError,
            "neither the cpu nor a CUDA GPU",
        ),
    ],
)
def test_what_is_not_an_array_is_refused(value, kind, message):
    with pytest.raises(kind, match=message) as caught:
        as_array(value)
    assert isinstance(caught.value, sdops.SdopsError)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (np.array([0.1]), "float32", [np.float32(0.1)]),
        (np.array([300]), "int16", [300]),
        ([np.inf, 1], "float16", [np.inf, 1]),
        ([1.5, 2**70], "bfloat16", [1.5, 2.0**70]),
        ([], "bool", []),
    ],
)
def test_conversion_may_round(value, dtype, expected):
    array = convert(value, as_dtype(dtype))
    assert (array.dtype.name, array.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.5, "int32"),
        (np.array([1.0]), "int32"),
        (1, "bool"),
        (300, "int8"),
        (np.array([-1]), "uint64"),
        (np.array([1e40]), "float32"),
        ([np.inf, 1e40], "float32"),
        (70000, "float16"),
        (1e40j, "complex64"),
    ],
)
def test_conversion_never_loses_the_kind_or_the_range(value, dtype):
    with pytest.raises(sdops.SdopsError, match=dtype):
        convert(value, as_dtype(dtype))


def test_dtype_names_and_codes():
    assert [from_code(code).name for code in (1, 5, 10, 17)] == [
        "bool", "float32", "int64", "bfloat16",
    ]  # fmt: skip
    with pytest.raises(TypeError, match="did you mean 'float32'"):
        as_dtype("flaot32")
    with pytest.raises(TypeError, match="None is not a dtype"):
        as_dtype(None)
