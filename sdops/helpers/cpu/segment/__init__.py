"""CPU helpers for the segment reductions and their gradients.

This module registers the helpers and chooses a method for each call. `states` defines what each
reduction accumulates and `layouts` in which dtypes, `sorted_ids` and `unsorted_ids` run any such
reduction, and `gradients` takes the results back to the rows.
"""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.segment import VARIANTS, empty_result, op_name
from sdops.helpers.cpu.segment import (
    argmax,  # noqa: F401
    gradients,
    layouts,
    same_dtype_sums,
    softmax,  # noqa: F401
    sparse_gradients,
    states,
)
from sdops.helpers.cpu.segment.accumulators import Problem
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.overflow_check import all_finite
from sdops.helpers.cpu.segment.sorted_ids import reduce_sorted
from sdops.helpers.cpu.segment.unsorted_ids import reduce_unsorted
from sdops.helpers.cpu.simd.kernel import source, target
from sdops.helpers.cpu.simd.vector import F64
from sdops.registry.catalog import helper

_SUMS = ("sum", "mean", "sqrt_n")
_BOUNDED_PRODUCT = Layout(states.BoundedProduct(F64))


def _register(reduction: str, *, ordered: bool) -> None:
    """Registers the helpers for one reduction and its gradient. `ordered` means sorted ids."""
    name = op_name(reduction, ordered)
    reduce = reduce_sorted if ordered else reduce_unsorted
    is_unsorted_sum = reduction in _SUMS and not ordered

    def divisors(problem: Problem) -> Array:
        """Returns n or sqrt(n) for each segment of n rows, and 1 for an empty segment."""
        result = np.empty(problem.segments, problem.empty.dtype)
        ids, counter = problem.ids, layouts.count_dtype(problem.ids.size)
        counting = Problem(ids, ids, 1, problem.segments, problem.empty, problem.budget)
        reduce(result, counting, layouts.divisor_layout(reduction, counter))
        return result

    def gradient_states(problem: Problem, layout: Layout, dtype: DType) -> states.State:
        """Returns the state of every segment, for the gradient of a product, max or min.

        A product of floats narrower than float64 tries the cheaper `BoundedProduct` first.
        """
        size = problem.segments * problem.width
        if reduction == "prod" and dtype != F64:
            reduce(found := _BOUNDED_PRODUCT.allocate(size), problem, _BOUNDED_PRODUCT)
            if all_finite(found.total):
                return found
            del found
        reduce(found := layout.allocate(size), problem, layout)
        return found

    @helper(name, screens=True)
    def forward(data: Array, ids: Array, *count: Array, out: Array) -> None:
        counter = layouts.count_dtype(ids.size)
        empty = empty_result(reduction, data.dtype, ordered)
        if data.size == 0:
            out[...] = empty
            return
        problem = Problem.of(data, ids, len(out), empty, out.nbytes)
        if is_unsorted_sum and same_dtype_sums.is_applicable(problem):
            same_dtype_sums.sum_unsorted(target(out), problem)
            if reduction == "sum":
                return
            out.reshape(len(out), -1)[...] /= divisors(problem)[:, None]
            # A float32 total may overflow where the mean does not. In that case, go on to the
            # general reduction, whose accumulators are wider.
            if data.dtype == F64 or all_finite(out):
                return
        reduce(out, problem, layouts.forward_layout(reduction, data.dtype, counter))
        # One part of a product may overflow while another is zero or tiny. So redo a product that
        # is not finite with the gradient's state, which keeps a separate exponent.
        if reduction == "prod" and dtypes.is_float(data.dtype) and not all_finite(out):
            reduce(out, problem, layouts.gradient_layout(reduction, data.dtype, counter))

    @helper(f"{name}_bp", screens=True)
    def backward(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        data_grad, ids_copy = out
        ids_copy[...] = ids
        if data.size == 0 or grad.size == 0:
            data_grad[...] = 0
            return
        zero = empty_result("sum", data.dtype, ordered)
        problem = Problem.of(data, ids, len(grad), zero, grad.nbytes)
        rule: gradients.Rule = gradients.Copy(source(grad))
        if reduction != "sum":
            layout = layouts.gradient_layout(reduction, data.dtype, layouts.count_dtype(ids.size))
            state_count = len(grad) if reduction in _SUMS else grad.size
            state_bytes = state_count * layout.bytes_per_element
            if sparse_gradients.is_applicable(problem, state_bytes):
                sparse_gradients.compute(data_grad, problem, rule.grad, layout, ordered=ordered)
                return
            if reduction in _SUMS:
                rule = gradients.Divide(rule.grad, divisors(problem))
            else:
                problem = problem._replace(budget=max(data.nbytes - state_bytes, 0) // 2)
                rule = gradients.FromState(rule.grad, gradient_states(problem, layout, data.dtype))
        gradients.compute(data_grad, problem, rule, ordered=ordered)


for _reduction, _ordered in VARIANTS:
    _register(_reduction, ordered=_ordered)
