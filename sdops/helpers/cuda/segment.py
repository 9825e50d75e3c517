"""CUDA helpers for segment reductions, segment softmax and their gradients.

Rows with unsorted ids are read in the order of a stable sort, so no float atomics are needed. A
"state" is the name of an accumulator struct in segments.cuh or softmax.cuh.
"""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, address
from sdops.core.dtypes import FLOATS, INTEGERS, REALS, DType
from sdops.core.errors import BadValueFound
from sdops.core.spec import Spec
from sdops.helpers.common import segment
from sdops.helpers.cuda.launch import WARP, Module, Program, contiguous, new_flag, require_clear
from sdops.registry.catalog import helper

# The state that each reduction uses, and the state that its gradient uses.
_FORWARD = {"sum": "Sum", "mean": "Mean", "sqrt_n": "SqrtN", "prod": "Product"}
_BACKWARD = _FORWARD | {"prod": "Factors", "max": "CountedHighest", "min": "CountedLowest"}
_FORWARD |= {"max": "Highest", "min": "Lowest", "logsumexp": "LogSumExp"}
_FORWARD |= {"argmax": "HighestRow", "argmin": "LowestRow"}
# The states that are stored for each element of each segment, for a second kernel to read.
_STORED_STATES = ("Factors", "CountedHighest", "CountedLowest", "Softmax", "SoftmaxGradient")

_CHECK_IDS = Program("segment_ids.cu", VALUE=("int32", "int64"))
_REDUCE_ANY = Program(
    "segment_reduce.cu",
    VALUE=REALS,
    STATE=("Sum", "Product", "Highest", "Lowest", "HighestRow", "LowestRow"),
)
_REDUCE_FLOATS = Program(
    "segment_reduce.cu", VALUE=FLOATS, STATE=("Mean", "SqrtN", "LogSumExp", *_STORED_STATES)
)
_REDUCE_INTEGERS = Program("segment_reduce.cu", VALUE=INTEGERS, STATE=["IntegerMean"])
_GRADIENT = Program("segment_gradient.cu", VALUE=FLOATS, STATE=tuple(_BACKWARD.values()))
_SOFTMAX = Program("segment_softmax.cu", VALUE=FLOATS)

# A row narrower than a sector of memory cannot be read efficiently by one thread.
_SECTOR_BYTES = 32
# The rows per chunk are chosen to give this many threads work, within the bounds _CHUNK_ROWS.
_WANTED_THREADS = 2**18
_CHUNK_ROWS = (16, 256)
# The rows per chunk in the later passes, which reduce partial states.
_PARTIAL_CHUNK_ROWS = 64


def _state_bytes(state: str, dtype: DType) -> int:
    """Returns an upper bound on the size of a state's struct in segments.cuh or softmax.cuh."""
    wide = dtype.itemsize == 8
    if state in ("LogSumExp", "Softmax", "SoftmaxGradient"):
        return 8 + (16 if wide else 8) * (2 if state == "SoftmaxGradient" else 1)
    if state in ("Factors", "Product"):
        return 24
    return 16 if wide or state in ("IntegerMean", "HighestRow", "LowestRow") else 8


def _pack_size(width: int, *arrays: Array) -> int:
    """Returns how many elements of a row a thread can load in one aligned vector access, or 1."""
    size = min(16 // arrays[0].itemsize, 8)
    aligned = all(address(each) % (size * each.itemsize) == 0 for each in arrays)
    return size if aligned and width % size == 0 else 1


class _SegmentedRows:
    """The data and ids of one call, with each segment's row count and a flag for bad ids.

    A count is exact only for mean and sqrt_n, and is otherwise 0 or 1. Every kernel skips ids that
    are out of range, so the caller can launch them all before it reads the flag `invalid`.
    """

    def __init__(
        self, data: Array, ids: Array, count: int, reduction: str, ordered: bool, xp: Any
    ) -> None:
        self.data, self.ids = contiguous(data), contiguous(segment.signed_ids(ids, count))
        self.width, self.num_segments = data.size // ids.size, count
        self.counts, self.invalid = xp.zeros(count, np.uint64), new_flag()
        self._ordered, self._xp = ordered, xp
        exact = reduction in ("mean", "sqrt_n")
        _CHECK_IDS(VALUE=self.ids.dtype).launch(
            "check_and_count_ids",
            ids.size,
            self.counts,
            self.ids,
            ids.size,
            count,
            ordered,
            exact,
            self.invalid,
        )

    def _order(self) -> Any:
        """Returns the row numbers sorted stably by id, or None if the ids are already sorted."""
        if self._ordered:
            return None
        # A radix sort makes a pass for each byte of its keys, so the keys get the smallest dtype. A
        # negative id, whose row is left out of the result, wraps to the highest key.
        keys = self._xp.maximum(self.ids.ravel(), -1).astype(np.min_scalar_type(self.num_segments))
        return self._xp.argsort(keys, kind="stable")

    def reduce(self, out: Array, state: str, grad: Array | None = None) -> Module:
        """Writes to `out` the result of every segment that has rows, and returns the module used.

        Each pass leaves partial states for the segments at the ends of each chunk, and the next
        pass reduces those states, until only one chunk is left.
        """
        data, ids, order, width = self.data, self.ids, self._order(), self.width
        programs = (_REDUCE_ANY, _REDUCE_FLOATS, _REDUCE_INTEGERS)
        program = next(each for each in programs if state in each.choices["STATE"])
        module, state_bytes = (
            program(VALUE=data.dtype, STATE=state),
            _state_bytes(state, data.dtype),
        )

        # `length` is the rows per chunk, and `threads` the threads per chunk. The chunks fix the
        # order of the sums, so their length depends on the shape alone.
        length = min(max(data.nbytes // 16 // _WANTED_THREADS, _CHUNK_ROWS[0]), _CHUNK_ROWS[1])
        if width * data.itemsize < _SECTOR_BYTES:
            kernel, threads, length = "reduce_narrow", width * WARP, length // 4 * WARP
        elif (pack := _pack_size(width, data, *[out] * (out.dtype == data.dtype))) > 1:
            kernel, threads = "reduce_packs", width // pack
        else:
            kernel, threads = "reduce_elements", width

        while True:
            chunks, partials, partial_ids = -(-ids.size // length), None, None
            if chunks > 1:
                partials = self._xp.empty(2 * chunks * width * state_bytes, np.uint8)
                partial_ids = self._xp.empty(2 * chunks, np.int64)
            rows = data, ids, ids.itemsize, order, ids.size, width, length
            results = out, self.counts, self.num_segments, partials, partial_ids, grad
            module.launch(kernel, chunks * threads, *rows, *results)
            if partials is None or partial_ids is None:
                return module
            data, ids, order = partials, partial_ids, None
            kernel, threads, length = "reduce_partials", width, _PARTIAL_CHUNK_ROWS


def _register_forward(reduction: str, ordered: bool) -> None:
    """Registers the helper for the sorted or unsorted op of one reduction."""
    name = segment.op_name(reduction, ordered)

    def compute(data: Array, ids: Array, out: Array, xp: Any) -> Array:
        empty = np.array(segment.empty_result(reduction, data.dtype, ordered), out.dtype)
        if data.size == 0:
            out.fill(empty.item())
            return out
        segmented = _SegmentedRows(data, ids, len(out), reduction, ordered, xp)
        is_integer_mean = reduction == "mean" and dtypes.is_integer(data.dtype)
        module = segmented.reduce(out, "IntegerMean" if is_integer_mean else _FORWARD[reduction])
        bits = np.uint64(empty.view(f"u{empty.itemsize}"))
        module.launch(
            "fill_empty_segments", len(out), out, segmented.counts, len(out), segmented.width, bits
        )
        require_clear(segmented.invalid)
        return out

    def forward_sorted(data: Array, ids: Array, *, xp: Any, result: Spec) -> Array:
        count = segment.sorted_count(ids)
        if count <= 0 < ids.size:
            raise BadValueFound
        return compute(data, ids, xp.empty((count, *data.shape[1:]), result.dtype), xp)

    def forward_unsorted(data: Array, ids: Array, count: Array, *, out: Array, xp: Any) -> None:
        compute(data, ids, out, xp)

    helper(name, "cuda", screens=True)(forward_sorted if ordered else forward_unsorted)


def _register_backward(reduction: str, ordered: bool) -> None:
    """Registers the helper for the gradient of the sorted or unsorted op of one reduction."""

    # The helper allocates its own outputs, so that it is also called when they are empty.
    @helper(segment.op_name(f"{reduction}_bp", ordered), "cuda", screens=True)
    def backward(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> tuple[Array, Array]:
        if ordered and segment.sorted_count(ids) != len(grad):
            raise BadValueFound
        if data.size == 0 or grad.size == 0:
            return xp.zeros(data.shape, data.dtype), ids
        segmented, state = (
            _SegmentedRows(data, ids, len(grad), reduction, ordered, xp),
            _BACKWARD[reduction],
        )
        states = None
        if state in _STORED_STATES:
            states = xp.empty(grad.size * _state_bytes(state, data.dtype), np.uint8)
            segmented.reduce(states, state)
        out = xp.empty(data.shape, data.dtype)
        arrays = out, segmented.data, contiguous(grad)
        pack, sizes = _pack_size(segmented.width, *arrays), (ids.size, segmented.width, len(grad))
        rest = segmented.ids, segmented.ids.itemsize, *sizes, segmented.counts, states, pack > 1
        module = _GRADIENT(VALUE=data.dtype, STATE=state)
        module.launch("spread_gradient", data.size // pack, *arrays, *rest)
        require_clear(segmented.invalid)
        return out, ids


def _register_softmax(ordered: bool) -> None:
    """Registers the helpers for segment softmax, its gradient and the gradient of logsumexp."""

    def softmax_or_gradient(
        data: Array,
        ids: Array,
        count: int,
        xp: Any,
        by_row: Array | None = None,
        by_segment: Array | None = None,
    ) -> Any:
        """Returns the softmax of each segment, or a gradient if an upstream gradient is given.

        `by_row` is the upstream gradient of softmax, and `by_segment` that of logsumexp.
        """
        if data.size == 0 or count == 0:
            return xp.zeros(data.shape, data.dtype)
        segmented = _SegmentedRows(data, ids, count, "softmax", ordered, xp)
        grads = [None if each is None else contiguous(each) for each in (by_row, by_segment)]
        normalisers = xp.empty(3 * count * segmented.width * max(data.itemsize, 4), np.uint8)
        segmented.reduce(normalisers, "Softmax" if by_row is None else "SoftmaxGradient", grads[0])
        out = xp.empty(data.shape, data.dtype)
        rows = segmented.ids, segmented.ids.itemsize, ids.size, segmented.width, count
        module = _SOFTMAX(VALUE=data.dtype)
        module.launch("apply_softmax", data.size, out, segmented.data, *grads, *rows, normalisers)
        require_clear(segmented.invalid)
        return out

    @helper(segment.op_name("softmax", ordered), "cuda", screens=True)
    def softmax(data: Array, ids: Array, *count: Array, xp: Any) -> Any:
        return softmax_or_gradient(
            data, *segment.compacted(ids, *count, ordered=ordered, xp=xp), xp
        )

    @helper(segment.op_name("softmax_bp", ordered), "cuda", screens=True)
    def softmax_bp(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> Any:
        grouping = segment.compacted(ids, *count, ordered=ordered, xp=xp)
        return softmax_or_gradient(data, *grouping, xp, by_row=grad), ids

    @helper(segment.op_name("logsumexp_bp", ordered), "cuda", screens=True)
    def logsumexp_bp(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> Any:
        if ordered and segment.sorted_count(ids) != len(grad):
            raise BadValueFound
        return softmax_or_gradient(data, ids, len(grad), xp, by_segment=grad), ids


for _variant in segment.VARIANTS:
    _register_forward(*_variant)
    _register_backward(*_variant)
for _ordered in (True, False):
    _register_softmax(_ordered)
    for _reduction in ("logsumexp", "argmax", "argmin"):
        _register_forward(_reduction, _ordered)
