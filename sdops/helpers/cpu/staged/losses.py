"""Lowerings of the cross entropies, which join a forward and a backward pass in one program."""

from typing import Any

from sdops.compiler.views import View
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.indexing import picked_along
from sdops.helpers.common.staged.stages import Policy, Stages, evaluate
from sdops.helpers.common.staged.tracer import FLOATS, REQUIRE
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.reductions import summed
from sdops.helpers.cpu.staged.rows import lower_along_axes


def _log_softmax(stages: Stages, logits: View, axis: int) -> View:
    logs = lower_along_axes(stages, logits, [axis], Formula.of(HEAD), "log_softmax")
    assert logs is not None
    return logs


@lowers("sparse_softmax_cross_entropy_loss_with_logits")
def _sparse_loss(stages: Stages, labels: View, logits: View, *, result: Any) -> View | None:
    if logits.dtype not in FLOATS:
        return None
    last = len(labels.shape)
    out, column = View.new((*labels.shape, 1), logits.dtype), labels.with_axis(last)
    source, picks = picked_along(_log_softmax(stages, logits, -1), last, column, out.shape)
    picked = stages.gather(source, out, picks, Policy()).at(last, 0)
    return evaluate(stages, Formula.of("negative", picked), labels.shape, logits.dtype)


@lowers("sparse_softmax_cross_entropy_loss_with_logits_grad")
def _sparse_gradient(stages: Stages, labels: View, logits: View, *, result: Any) -> View | None:
    if logits.dtype not in FLOATS:
        return None
    classes, formula = logits.shape[-1], Formula.of("exp", _log_softmax(stages, logits, -1))
    label = formula.apply("to_int64", labels.with_axis(len(labels.shape)))
    is_label = formula.apply("equal", label, stages.arange(classes))
    gradient = formula.apply("subtract", 0, formula.apply(f"to_{logits.dtype.name}", is_label))
    for comparison, bound in (("greater_equal", "0"), ("less", stages.arange(1, classes))):
        gradient = formula.apply(REQUIRE, gradient, formula.apply(comparison, label, bound))
    return evaluate(stages, formula, logits.shape, logits.dtype)


@lowers("softmax_cross_entropy_loss_with_logits")
def _dense_loss(
    stages: Stages, logits: View, labels: View, *, axis: int, result: Any
) -> View | None:
    if logits.dtype not in FLOATS:
        return None
    formula = Formula.of("negative", _log_softmax(stages, logits, axis))
    term = formula.apply("multiply", labels, 0)
    formula.apply("where", formula.apply("equal", labels, "0"), "0", term)
    axis %= len(logits.shape)
    return summed(stages, evaluate(stages, formula, logits.shape, logits.dtype), [axis]).at(axis, 0)


@lowers("softmax_cross_entropy_loss_with_logits_grad")
def _dense_gradients(
    stages: Stages, logits: View, labels: View, *, axis: int, result: Any
) -> list[View] | None:
    if logits.dtype not in FLOATS:
        return None
    logs, totals = (
        _log_softmax(stages, logits, axis),
        summed(stages, labels, [axis % len(logits.shape)]),
    )
    by_logits = Formula.of("exp", logs)
    by_logits.apply("subtract", by_logits.apply("multiply", 0, totals), labels)
    formulas = by_logits, Formula.of("negative", logs)
    return [evaluate(stages, each, logits.shape, logits.dtype) for each in formulas]
