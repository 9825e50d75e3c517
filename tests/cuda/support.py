import numpy as np

import sdops
from sdops.core import gpu
from sdops.registry.dispatch import unpack
from tests.ops.case import Call


def moved(value, move):
    """A list value is moved entry by entry."""
    return [moved(each, move) for each in value] if isinstance(value, list) else move(value)


def on_cuda(op, *inputs, **arguments):
    """The results, copied to the host, of a call whose arrays are copied to the device."""
    call = Call(*inputs, **arguments).map(gpu.to_gpu)
    results = unpack(sdops.execute(op, *call.inputs, **call.arguments, device="cuda"))
    return [moved(each, gpu.to_host) for each in results]


def on_cpu(op, *inputs, **arguments):
    return unpack(sdops.execute(op, *inputs, **arguments))


def assert_same_bits(got, want):
    """Except that any NaN is as good as another."""
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        ours, theirs = (
            np.where(x != x, np.array(np.nan).astype(x.dtype), x) for x in (ours, theirs)
        )
        np.testing.assert_array_equal(
            *(x.ravel().view(f"u{min(x.itemsize, 8)}") for x in (ours, theirs))
        )


def assert_platforms_agree(op, *inputs, **arguments):
    with np.errstate(invalid="ignore"):
        assert_same_bits(on_cuda(op, *inputs, **arguments), on_cpu(op, *inputs, **arguments))
