"""Optimisers' update rules. Each gives the step to subtract from a weight, and then its new state.

A state has the gradient's shape, and starts as zeros. The settings are scalar inputs, so that a
graph can be fed a new learning rate or `iteration`, which counts from 0, on each run.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.declarable._gradients import Emit, Tensor, cast_like
from sdops.declarable._numbered import as_scalar
from sdops.declarable._operands import require_single
from sdops.registry.annotations import FloatTensor, Input
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite
from sdops.registry.op import Op

# In float32, 1 - 0.999 would have only five correct digits.
_Setting: TypeAlias = Annotated[Any, Input(dtypes.REALS, group=None, alone="float64")]

_ADAM_OUTPUTS = ("update", "new_second_moment", "new_first_moment")


def _require_like(grad: Tensor, **states: Tensor) -> None:
    for name, state in states.items():
        shapes.merge(f"the shapes of grad and {name}", grad.shape, state.shape)


def _setting(op: Emit, name: str, x: Tensor | None, default: float = 0) -> Tensor:
    """Returns a setting as a float64 scalar."""
    if x is None:
        return op("identity", np.float64(default))
    require_single(name, x.spec)
    return op("cast", as_scalar(op, x), dtype="float64")


def _moving_average(op: Emit, average: Tensor, new: Tensor, decay: Tensor) -> Tensor:
    return average * cast_like(op, decay, new) + new * cast_like(op, 1 - decay, new)


def _over_root(op: Emit, x: Tensor, rate: Tensor, square: Tensor, epsilon: Tensor) -> Tensor:
    """Returns `rate * x / (sqrt(square) + epsilon)`."""
    return x * cast_like(op, rate, x) / (op("sqrt", square) + cast_like(op, epsilon, x))


class _Adam:
    """The settings that Adam and its variants share, and the moments that they give."""

    def __init__(self, op: Emit, *settings: Tensor | None) -> None:
        rate, beta1, beta2, epsilon, iteration = settings
        self._op = op
        self.rate = _setting(op, "learning_rate", rate)
        self.beta1 = _setting(op, "beta1", beta1, 0.9)
        self.beta2 = _setting(op, "beta2", beta2, 0.999)
        self.epsilon = _setting(op, "epsilon", epsilon, 1e-8)
        self._steps = _setting(op, "iteration", iteration) + 1
        # The rate, corrected for the first moment's start at 0.
        self.unbiased_rate = self.rate / (1 - self.beta1**self._steps)

    def moments(self, grad: Tensor, second: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        _require_like(grad, second_moment=second, first_moment=first)
        second = _moving_average(self._op, second, grad * grad, self.beta2)
        return second, _moving_average(self._op, first, grad, self.beta1)

    def update(self, second: Tensor, first: Tensor) -> Tensor:
        rate = self.unbiased_rate * self._op("sqrt", 1 - self.beta2**self._steps)
        return _over_root(self._op, first, rate, second, self.epsilon)


@composite(t_args=["learning_rate"])
def sgd_updater(op: Emit, grad: FloatTensor, learning_rate: _Setting) -> Tensor:
    """The step of plain gradient descent: `learning_rate * grad`."""
    return grad * cast_like(op, _setting(op, "learning_rate", learning_rate), grad)


@composite(t_args=["learning_rate"], synonyms=["ApplyGradientDescent"])
def apply_sgd(op: Emit, x: FloatTensor, grad: FloatTensor, learning_rate: _Setting) -> Tensor:
    """`x` after a step of plain gradient descent: `x - learning_rate * grad`."""
    _require_like(grad, x=x)
    return x - op("sgd_updater", grad, learning_rate)


@composite(outputs=("update", "new_velocity"), t_args=["learning_rate", "momentum"])
def nesterovs_updater(
    op: Emit,
    grad: FloatTensor,
    velocity: FloatTensor,
    learning_rate: _Setting,
    momentum: _Setting | None = None,
) -> tuple[Tensor, Tensor]:
    """The step of gradient descent with Nesterov's momentum, which is 0.9 by default.

    The new velocity is `momentum * velocity - learning_rate * grad`.
    """
    _require_like(grad, velocity=velocity)
    momentum = cast_like(op, _setting(op, "momentum", momentum, 0.9), grad)
    step = op("sgd_updater", grad, learning_rate)
    velocity = momentum * velocity - step
    return step - momentum * velocity, velocity


@composite(outputs=("update", "new_sum_of_squares"), t_args=["learning_rate", "epsilon"])
def ada_grad_updater(
    op: Emit,
    grad: FloatTensor,
    sum_of_squares: FloatTensor,
    learning_rate: _Setting,
    epsilon: _Setting | None = None,
) -> tuple[Tensor, Tensor]:
    """The step of AdaGrad: `learning_rate * grad / (sqrt(new_sum_of_squares) + epsilon)`.

    By default `epsilon` is 1e-6.
    """
    _require_like(grad, sum_of_squares=sum_of_squares)
    rate, total = _setting(op, "learning_rate", learning_rate), sum_of_squares + grad * grad
    return _over_root(op, grad, rate, total, _setting(op, "epsilon", epsilon, 1e-6)), total


@composite(outputs=("update", "new_mean_square"), t_args=["learning_rate", "decay", "epsilon"])
def rms_prop_updater(
    op: Emit,
    grad: FloatTensor,
    mean_square: FloatTensor,
    learning_rate: _Setting,
    decay: _Setting | None = None,
    epsilon: _Setting | None = None,
) -> tuple[Tensor, Tensor]:
    """The step of RMSProp: `learning_rate * grad / (sqrt(new_mean_square) + epsilon)`.

    By default `decay` is 0.95 and `epsilon` is 1e-8.
    """
    _require_like(grad, mean_square=mean_square)
    mean = _moving_average(op, mean_square, grad * grad, _setting(op, "decay", decay, 0.95))
    rate = _setting(op, "learning_rate", learning_rate)
    return _over_root(op, grad, rate, mean, _setting(op, "epsilon", epsilon, 1e-8)), mean


@composite(
    outputs=("update", "new_mean_square", "new_mean_square_update"), t_args=["rho", "epsilon"]
)
def ada_delta_updater(
    op: Emit,
    grad: FloatTensor,
    mean_square: FloatTensor,
    mean_square_update: FloatTensor,
    rho: _Setting | None = None,
    epsilon: _Setting | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The step of AdaDelta, which has no learning rate.

    It is `grad * sqrt(mean_square_update + epsilon) / sqrt(new_mean_square + epsilon)`. Both means
    decay by `rho`, which is 0.95 by default, and `epsilon` is 1e-6.
    """
    _require_like(grad, mean_square=mean_square, mean_square_update=mean_square_update)
    rho = _setting(op, "rho", rho, 0.95)
    epsilon = cast_like(op, _setting(op, "epsilon", epsilon, 1e-6), grad)
    mean = _moving_average(op, mean_square, grad * grad, rho)
    update = grad * op("sqrt", mean_square_update + epsilon) / op("sqrt", mean + epsilon)
    return update, mean, _moving_average(op, mean_square_update, update * update, rho)


@composite(outputs=_ADAM_OUTPUTS)
def adam_updater(
    op: Emit,
    grad: FloatTensor,
    second_moment: FloatTensor,
    first_moment: FloatTensor,
    learning_rate: _Setting,
    beta1: _Setting | None = None,
    beta2: _Setting | None = None,
    epsilon: _Setting | None = None,
    *,
    iteration: _Setting,
) -> tuple[Tensor, Tensor, Tensor]:
    """The step of Adam, and the new moving averages of the squared gradient and of the gradient.

    `iteration` is the number of earlier steps. By default `beta1` is 0.9, `beta2` 0.999 and
    `epsilon` 1e-8. As in Keras, `epsilon` is added to the root of the second moment before that is
    corrected.
    """
    adam = _Adam(op, learning_rate, beta1, beta2, epsilon, iteration)
    moments = adam.moments(grad, second_moment, first_moment)
    return adam.update(*moments), *moments


@composite(outputs=(*_ADAM_OUTPUTS, "new_largest_second_moment"))
def ams_grad_updater(
    op: Emit,
    grad: FloatTensor,
    second_moment: FloatTensor,
    first_moment: FloatTensor,
    largest_second_moment: FloatTensor,
    learning_rate: _Setting,
    beta1: _Setting | None = None,
    beta2: _Setting | None = None,
    epsilon: _Setting | None = None,
    *,
    iteration: _Setting,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The step of AMSGrad, which is `adam_updater`'s with the largest second moment so far."""
    _require_like(grad, largest_second_moment=largest_second_moment)
    adam = _Adam(op, learning_rate, beta1, beta2, epsilon, iteration)
    second, first = adam.moments(grad, second_moment, first_moment)
    largest = op("maximum", largest_second_moment, second)
    return adam.update(largest, first), second, first, largest


@composite(outputs=_ADAM_OUTPUTS)
def nadam_updater(
    op: Emit,
    grad: FloatTensor,
    second_moment: FloatTensor,
    first_moment: FloatTensor,
    learning_rate: _Setting,
    beta1: _Setting | None = None,
    beta2: _Setting | None = None,
    epsilon: _Setting | None = None,
    *,
    iteration: _Setting,
) -> tuple[Tensor, Tensor, Tensor]:
    """The step of Adam with Nesterov's momentum, with the defaults of `adam_updater`.

    The first moment is moved toward `grad` once more for the step, and the second moment is not
    corrected for its start at 0.
    """
    adam = _Adam(op, learning_rate, beta1, beta2, epsilon, iteration)
    second, first = adam.moments(grad, second_moment, first_moment)
    ahead = _moving_average(op, first, grad, adam.beta1)
    return _over_root(op, ahead, adam.unbiased_rate, second, adam.epsilon), second, first


@composite(outputs=("update", "new_peak", "new_first_moment"))
def ada_max_updater(
    op: Emit,
    grad: FloatTensor,
    peak: FloatTensor,
    first_moment: FloatTensor,
    learning_rate: _Setting,
    beta1: _Setting | None = None,
    beta2: _Setting | None = None,
    epsilon: _Setting | None = None,
    *,
    iteration: _Setting,
) -> tuple[Tensor, Tensor, Tensor]:
    """The step of AdaMax, which divides Adam's first moment by `max(beta2 * peak, abs(grad))`.

    The defaults are those of `adam_updater`. `epsilon` has no effect: 1e-32 is added to the peak.
    """
    _require_like(grad, peak=peak, first_moment=first_moment)
    adam = _Adam(op, learning_rate, beta1, beta2, epsilon, iteration)
    first = _moving_average(op, first_moment, grad, adam.beta1)
    peak = op("maximum", peak * cast_like(op, adam.beta2, grad), abs(grad)) + 1e-32
    return first * cast_like(op, adam.unbiased_rate, grad) / peak, peak, first


def _declare_numbered(updater: Op) -> None:
    settings = ["learning_rate", "beta1", "beta2", "epsilon"]

    @numbered_form(updater, t_args=settings, i_args=["iteration"])
    def _(op: Emit, *inputs: Tensor, iteration: Tensor = None) -> Any:
        """`iteration` is 0 by default."""
        return op(updater.name, *inputs, iteration=0 if iteration is None else iteration)


for _updater in (adam_updater, ams_grad_updater, nadam_updater, ada_max_updater):
    _declare_numbered(_updater)
