"""Segment reductions and their gradients. Unsorted rows are read in the order of a stable sort."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, address
from sdops.core.dtypes import FLOATS, INTEGERS, REALS, DType
from sdops.core.errors import SuspectInput
from sdops.core.spec import Spec
from sdops.helpers.common import segment as segments
from sdops.helpers.cuda.launch import WARP, Module, Program, contiguous, new_flag, require_clear
from sdops.registry.catalog import helper

_FORWARD = {"sum": "Sum", "mean": "Mean", "sqrt_n": "SqrtN", "prod": "Product"}
_BACKWARD = _FORWARD | {"prod": "Factors", "max": "CountedHighest", "min": "CountedLowest"}
_FORWARD |= {"max": "Highest", "min": "Lowest", "logsumexp": "LogSumExp"}
_FORWARD |= {"argmax": "HighestRow", "argmin": "LowestRow"}
# The gradients that need a state for each element of each segment.
_KEPT_STATES = ("Factors", "CountedHighest", "CountedLowest", "Softmax", "SoftmaxGradient")

_SURVEY = Program("segment_survey.cu", VALUE=("int32", "int64"))
_REDUCE_ANY = Program(
    "segment_reduce.cu",
    VALUE=REALS,
    STATE=("Sum", "Product", "Highest", "Lowest", "HighestRow", "LowestRow"),
)
_REDUCE_FLOATS = Program(
    "segment_reduce.cu", VALUE=FLOATS, STATE=("Mean", "SqrtN", "LogSumExp", *_KEPT_STATES)
)
_REDUCE_INTEGERS = Program("segment_reduce.cu", VALUE=INTEGERS, STATE=["IntegerMean"])
_SPREAD = Program("segment_spread.cu", VALUE=FLOATS, STATE=tuple(_BACKWARD.values()))
_SHARES = Program("segment_shares.cu", VALUE=FLOATS)

# A row narrower than a sector of memory cannot be read efficiently by one thread.
_SECTOR_BYTES = 32
# A chunk is as long as leaves this many threads with work, within these bounds.
_WANTED_THREADS = 2**18
_CHUNK_ROWS = (16, 256)
_PARTIAL_CHUNK_ROWS = 64


def _state_bytes(state: str, dtype: DType) -> int:
    """As in segments.cuh and softmax.cuh, or more."""
    wide = dtype.itemsize == 8
    if state in ("LogSumExp", "Softmax", "SoftmaxGradient"):
        return 8 + (16 if wide else 8) * (2 if state == "SoftmaxGradient" else 1)
    if state in ("Factors", "Product"):
        return 24
    return 16 if wide or state in ("IntegerMean", "HighestRow", "LowestRow") else 8


def _pack(width: int, *arrays: Array) -> int:
    """How many elements of a row a thread can take in one access."""
    size = min(16 // arrays[0].itemsize, 8)
    aligned = all(address(each) % (size * each.itemsize) == 0 for each in arrays)
    return size if aligned and width % size == 0 else 1


class _Problem:
    """Rows and their ids. No kernel trusts an id, so the verdict on them can be read last."""

    def __init__(
        self, data: Array, ids: Array, count: int, reduction: str, ordered: bool, xp: Any
    ) -> None:
        self.data, self.ids = contiguous(data), contiguous(segments.signed_ids(ids, count))
        self.width, self.segments = data.size // ids.size, count
        self.counts, self.invalid = xp.zeros(count, np.uint64), new_flag()
        self._ordered, self._xp = ordered, xp
        exact = reduction in ("mean", "sqrt_n")
        _SURVEY(VALUE=self.ids.dtype).launch(
            "survey", ids.size, self.counts, self.ids, ids.size, count, ordered, exact, self.invalid
        )

    def _order(self) -> Any:
        if self._ordered:
            return None
        # A radix sort makes a pass for each byte of its keys. Dropped rows get the highest.
        keys = self._xp.maximum(self.ids.ravel(), -1).astype(np.min_scalar_type(self.segments))
        return self._xp.argsort(keys, kind="stable")

    def reduce(self, out: Array, state: str, grad: Array | None = None) -> Module:
        """Write the result of every segment that has rows."""
        data, ids, order, width = self.data, self.ids, self._order(), self.width
        programs = (_REDUCE_ANY, _REDUCE_FLOATS, _REDUCE_INTEGERS)
        program = next(each for each in programs if state in each.choices["STATE"])
        module, state_bytes = (
            program(VALUE=data.dtype, STATE=state),
            _state_bytes(state, data.dtype),
        )

        # The chunks fix the order of the sums, so they depend on the shape alone.
        length = min(max(data.nbytes // 16 // _WANTED_THREADS, _CHUNK_ROWS[0]), _CHUNK_ROWS[1])
        if width * data.itemsize < _SECTOR_BYTES:
            kernel, threads, length = "reduce_narrow", width * WARP, length // 4 * WARP
        elif (pack := _pack(width, data, *[out] * (out.dtype == data.dtype))) > 1:
            kernel, threads = "reduce_packs", width // pack
        else:
            kernel, threads = "reduce_elements", width

        while True:
            chunks, partials, partial_ids = -(-ids.size // length), None, None
            if chunks > 1:
                partials = self._xp.empty(2 * chunks * width * state_bytes, np.uint8)
                partial_ids = self._xp.empty(2 * chunks, np.int64)
            rows = data, ids, ids.itemsize, order, ids.size, width, length
            results = out, self.counts, self.segments, partials, partial_ids, grad
            module.launch(kernel, chunks * threads, *rows, *results)
            if partials is None or partial_ids is None:
                return module
            data, ids, order = partials, partial_ids, None
            kernel, threads, length = "reduce_partials", width, _PARTIAL_CHUNK_ROWS


def _register_forward(reduction: str, ordered: bool) -> None:
    name = segments.op_name(reduction, ordered)

    def compute(data: Array, ids: Array, out: Array, xp: Any) -> Array:
        empty = np.array(segments.empty_result(reduction, data.dtype, ordered), out.dtype)
        if data.size == 0:
            out.fill(empty.item())
            return out
        problem = _Problem(data, ids, len(out), reduction, ordered, xp)
        whole = reduction == "mean" and dtypes.is_integer(data.dtype)
        module = problem.reduce(out, "IntegerMean" if whole else _FORWARD[reduction])
        bits = np.uint64(empty.view(f"u{empty.itemsize}"))
        module.launch("fill_absent", len(out), out, problem.counts, len(out), problem.width, bits)
        require_clear(problem.invalid)
        return out

    def forward_sorted(data: Array, ids: Array, *, xp: Any, result: Spec) -> Array:
        count = segments.sorted_count(ids)
        if count <= 0 < ids.size:
            raise SuspectInput
        return compute(data, ids, xp.empty((count, *data.shape[1:]), result.dtype), xp)

    def forward_unsorted(data: Array, ids: Array, count: Array, *, out: Array, xp: Any) -> None:
        compute(data, ids, out, xp)

    helper(name, "cuda", screens=True)(forward_sorted if ordered else forward_unsorted)


def _register_backward(reduction: str, ordered: bool) -> None:
    # It allocates for itself, so that it also sees the calls whose outputs are empty.
    @helper(segments.op_name(f"{reduction}_bp", ordered), "cuda", screens=True)
    def backward(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> tuple[Array, Array]:
        if ordered and segments.sorted_count(ids) != len(grad):
            raise SuspectInput
        if data.size == 0 or grad.size == 0:
            return xp.zeros(data.shape, data.dtype), ids
        problem, state = (
            _Problem(data, ids, len(grad), reduction, ordered, xp),
            _BACKWARD[reduction],
        )
        states = None
        if state in _KEPT_STATES:
            states = xp.empty(grad.size * _state_bytes(state, data.dtype), np.uint8)
            problem.reduce(states, state)
        out = xp.empty(data.shape, data.dtype)
        arrays = out, problem.data, contiguous(grad)
        pack, sizes = _pack(problem.width, *arrays), (ids.size, problem.width, len(grad))
        rest = problem.ids, problem.ids.itemsize, *sizes, problem.counts, states, pack > 1
        module = _SPREAD(VALUE=data.dtype, STATE=state)
        module.launch("spread_gradient", data.size // pack, *arrays, *rest)
        require_clear(problem.invalid)
        return out, ids


def _register_shares(ordered: bool) -> None:
    def share_out(
        data: Array,
        ids: Array,
        count: int,
        xp: Any,
        by_row: Array | None = None,
        by_segment: Array | None = None,
    ) -> Any:
        """The softmax or, with an upstream gradient of either kind, a gradient."""
        if data.size == 0 or count == 0:
            return xp.zeros(data.shape, data.dtype)
        problem = _Problem(data, ids, count, "softmax", ordered, xp)
        grads = [None if each is None else contiguous(each) for each in (by_row, by_segment)]
        shares = xp.empty(3 * count * problem.width * max(data.itemsize, 4), np.uint8)
        problem.reduce(shares, "Softmax" if by_row is None else "SoftmaxGradient", grads[0])
        out = xp.empty(data.shape, data.dtype)
        rows = problem.ids, problem.ids.itemsize, ids.size, problem.width, count
        module = _SHARES(VALUE=data.dtype)
        module.launch("share_out", data.size, out, problem.data, *grads, *rows, shares)
        require_clear(problem.invalid)
        return out

    @helper(segments.op_name("softmax", ordered), "cuda", screens=True)
    def softmax(data: Array, ids: Array, *count: Array, xp: Any) -> Any:
        return share_out(data, *segments.compacted(ids, *count, ordered=ordered, xp=xp), xp)

    @helper(segments.op_name("softmax_bp", ordered), "cuda", screens=True)
    def softmax_bp(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> Any:
        grouping = segments.compacted(ids, *count, ordered=ordered, xp=xp)
        return share_out(data, *grouping, xp, by_row=grad), ids

    @helper(segments.op_name("logsumexp_bp", ordered), "cuda", screens=True)
    def logsumexp_bp(data: Array, ids: Array, grad: Array, *count: Any, xp: Any) -> Any:
        if ordered and segments.sorted_count(ids) != len(grad):
            raise SuspectInput
        return share_out(data, ids, len(grad), xp, by_segment=grad), ids


for _variant in segments.VARIANTS:
    _register_forward(*_variant)
    _register_backward(*_variant)
for _ordered in (True, False):
    _register_shares(_ordered)
    for _reduction in ("logsumexp", "argmax", "argmin"):
        _register_forward(_reduction, _ordered)
