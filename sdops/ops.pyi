# tools/describe_ops.py writes this file.
"""Every shipped op as a function: `ops.lu(x)` is `execute("lu", x)`.

Results are typed as NumPy arrays. On a GPU they are CuPy's.
"""

from collections.abc import Iterable
from typing import Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias, TypedDict
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sdops.models import Graph

class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...

_Input: TypeAlias = ArrayLike | _DLPack
_Array: TypeAlias = NDArray[Any]
_Int: TypeAlias = SupportsIndex
_Float: TypeAlias = SupportsFloat
_Bool: TypeAlias = bool | np.bool_

class _Options(TypedDict, total=False):
    out: _Array | tuple[_Array, ...] | None
    device: str | None
    i_args: Iterable[Any] | None
    t_args: Iterable[Any] | None
    b_args: Iterable[Any] | None
    d_args: Iterable[Any] | None

def Assert(condition: _Input, *data: _Input, message: str = '', summarize: _Int = 3, **options: Unpack[_Options]) -> tuple[()]:
    """Raises an error unless every element of `condition` is true.

    The error shows `message`, with the next array of `data` in place of each "{}", and then the
    rest of `data`. Only the first `summarize` elements of an array are shown, or all if `summarize`
    is negative.

    Inputs: condition (bool), data (any dtype)
    Arguments: message (string), summarize (int)
    """

def Floor(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The largest whole number that is not above x.

    Inputs: x (a float)
    Outputs: output
    Synonyms: floor
    """
floor = Floor

def Log1p(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`log(1 + x)`, accurate near 0.

    Inputs: x (a float or complex)
    Outputs: output
    Synonyms: log1p
    """
log1p = Log1p

def Pow(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x ** y`. An integer to a negative power is an error.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    Synonyms: pow
    """
pow = Pow

def Pow_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `Pow` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

@overload
def Where(condition: _Input, **options: Unpack[_Options]) -> _Array:
    """The coordinates of the elements that are not zero, a row for each, in row-major order.

    Inputs: condition (any dtype)
    Outputs: output
    Synonyms: argwhere
    Numbered: (condition, x, y). With `x` and `y`, it is the numbered form of `select`.
    """
@overload
def Where(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
argwhere = Where

def abs(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The magnitude of x, which is real.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

@overload
def absolute_difference_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> _Array:
    """The L1 loss: `abs(predictions - labels)`.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def absolute_difference_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def absolute_difference_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `absolute_difference_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def absolute_difference_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def acos(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The angle whose cosine is x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def acosh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `cosh`.

    Inputs: x (a float or complex)
    Outputs: output
    """

def ada_delta_updater(grad: _Input, mean_square: _Input, mean_square_update: _Input, rho: _Input | None = None, epsilon: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The step of AdaDelta, which has no learning rate.

    It is `grad * sqrt(mean_square_update + epsilon) / sqrt(new_mean_square + epsilon)`. Both means
    decay by `rho`, which is 0.95 by default, and `epsilon` is 1e-6.

    Inputs: grad (a float), mean_square (a float), mean_square_update (a float), rho (an integer or a float), epsilon (an integer or a float)
    Numbered: t_args=[rho, epsilon]
    Outputs: update, new_mean_square, new_mean_square_update
    """

@overload
def ada_grad_updater(grad: _Input, sum_of_squares: _Input, learning_rate: _Input, epsilon: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The step of AdaGrad: `learning_rate * grad / (sqrt(new_sum_of_squares) + epsilon)`.

    By default `epsilon` is 1e-6.

    Inputs: grad (a float), sum_of_squares (a float), learning_rate (an integer or a float), epsilon (an integer or a float)
    Numbered: t_args=[learning_rate, epsilon]
    Outputs: update, new_sum_of_squares
    """
@overload
def ada_grad_updater(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def ada_max_updater(grad: _Input, peak: _Input, first_moment: _Input, learning_rate: _Input, beta1: _Input | None = None, beta2: _Input | None = None, epsilon: _Input | None = None, *, iteration: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The step of AdaMax, which divides Adam's first moment by `max(beta2 * peak, abs(grad))`.

    The defaults are those of `adam_updater`. `epsilon` has no effect: 1e-32 is added to the peak.

    Inputs: grad (a float), peak (a float), first_moment (a float), learning_rate (an integer or a float), beta1 (an integer or a float), beta2 (an integer or a float), epsilon (an integer or a float), iteration (an integer or a float)
    Outputs: update, new_peak, new_first_moment
    Numbered: (*inputs, i_args=[iteration], t_args=[learning_rate, beta1, beta2, epsilon]). `iteration` is 0 by default.
    """
@overload
def ada_max_updater(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def adam_updater(grad: _Input, second_moment: _Input, first_moment: _Input, learning_rate: _Input, beta1: _Input | None = None, beta2: _Input | None = None, epsilon: _Input | None = None, *, iteration: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The step of Adam, and the new moving averages of the squared gradient and of the gradient.

    `iteration` is the number of earlier steps. By default `beta1` is 0.9, `beta2` 0.999 and
    `epsilon` 1e-8. As in Keras, `epsilon` is added to the root of the second moment before that is
    corrected.

    Inputs: grad (a float), second_moment (a float), first_moment (a float), learning_rate (an integer or a float), beta1 (an integer or a float), beta2 (an integer or a float), epsilon (an integer or a float), iteration (an integer or a float)
    Outputs: update, new_second_moment, new_first_moment
    Numbered: (*inputs, i_args=[iteration], t_args=[learning_rate, beta1, beta2, epsilon]). `iteration` is 0 by default.
    """
@overload
def adam_updater(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def add(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x + y`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def add_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `add` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def add_lists(first: Any, second: Any, **options: Unpack[_Options]) -> Any:
    """The sums of two lists, entry by entry. An entry that is unset adds nothing.

    Inputs: first (a list, any dtype), second (a list, any dtype)
    Outputs: output
    """

@overload
def adjust_contrast(image: _Input, factor: _Input, **options: Unpack[_Options]) -> _Array:
    """Images [..., height, width, channels] with their contrast scaled by `factor`.

    Each value becomes `(value - mean) * factor + mean`, with the mean of its image and channel.

    Inputs: image (a float), factor (a float)
    Numbered: t_args=[factor]
    Outputs: output
    Synonyms: adjust_contrast_v2
    """
@overload
def adjust_contrast(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...
adjust_contrast_v2 = adjust_contrast

@overload
def adjust_hue(image: _Input, delta: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """An RGB image with its hue rotated by `delta`, a fraction in [-1, 1] of a full circle.

    Inputs: image (a float), delta (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis], t_args=[delta]
    Outputs: output
    """
@overload
def adjust_hue(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def adjust_saturation(image: _Input, factor: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """An RGB image with its saturation multiplied by `factor`, and kept within [0, 1].

    Inputs: image (a float), factor (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis], t_args=[factor]
    Outputs: output
    """
@overload
def adjust_saturation(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def alpha_dropout(x: _Input, noise_shape: _Input | None = None, *, keep_prob: _Float, a: _Float, b: _Float, s: _Float, training: _Bool = True, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """`a * x + b` with probability `keep_prob`, and otherwise `a * s + b`.

    For SELU, with p = keep_prob: s = -1.7580993408, a = (p + s**2 * p * (1 - p)) ** -0.5 and
    b = -a * s * (1 - p). The other arguments are as for `dropout`.

    >>> # A dropped element is a * s + b, not 0.
    >>> sdops.ops.alpha_dropout(np.ones(6), keep_prob=0.5, a=2, b=1, s=-3, seed=1)
    array([-5., -5., -5.,  3.,  3., -5.])

    Inputs: x (a float), noise_shape (an integer)
    Arguments: keep_prob (float), a (float), b (float), s (float), training (bool), seed (seed), offset (int)
    Numbered: i_args=[seed], t_args=[keep_prob, a, b, s]
    Outputs: output
    """
@overload
def alpha_dropout(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def alpha_dropout_bp(x: _Input, grad: _Input, noise_shape: _Input | None = None, *, keep_prob: _Float, a: _Float, b: _Float, s: _Float, training: _Bool = True, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `alpha_dropout`: `a * grad` where it kept x.

    It needs the forward call's seed.

    >>> sdops.ops.alpha_dropout_bp(np.ones(6), np.ones(6), keep_prob=0.5, a=2, b=1, s=-3, seed=1)
    array([0., 0., 0., 2., 2., 0.])

    Inputs: x (a float), grad (a float), noise_shape (an integer)
    Arguments: keep_prob (float), a (float), b (float), s (float), training (bool), seed (seed), offset (int)
    Numbered: i_args=[seed], t_args=[keep_prob, a, b, s]
    Outputs: output
    """
@overload
def alpha_dropout_bp(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def ams_grad_updater(grad: _Input, second_moment: _Input, first_moment: _Input, largest_second_moment: _Input, learning_rate: _Input, beta1: _Input | None = None, beta2: _Input | None = None, epsilon: _Input | None = None, *, iteration: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """The step of AMSGrad, which is `adam_updater`'s with the largest second moment so far.

    Inputs: grad (a float), second_moment (a float), first_moment (a float), largest_second_moment (a float), learning_rate (an integer or a float), beta1 (an integer or a float), beta2 (an integer or a float), epsilon (an integer or a float), iteration (an integer or a float)
    Outputs: update, new_second_moment, new_first_moment, new_largest_second_moment
    Numbered: (*inputs, i_args=[iteration], t_args=[learning_rate, beta1, beta2, epsilon]). `iteration` is 0 by default.
    """
@overload
def ams_grad_updater(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def angle(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The angle of x from the positive real axis, from -pi to pi.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def apply_sgd(x: _Input, grad: _Input, learning_rate: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` after a step of plain gradient descent: `x - learning_rate * grad`.

    Inputs: x (a float), grad (a float), learning_rate (an integer or a float)
    Numbered: t_args=[learning_rate]
    Outputs: output
    Synonyms: ApplyGradientDescent
    """
@overload
def apply_sgd(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...
ApplyGradientDescent = apply_sgd

@overload
def argamax(x: _Input, axis: _Input | None = None, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """Where the largest magnitude is: `argmax(abs(x))`.

    Inputs: x (an integer or a float), axis (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (x, axis, i_args=[*axis], b_args=[keep_dims], d_args=[dtype]). Positions along several axes are counted in row-major order. No axes stand for all.
    """
@overload
def argamax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def argamin(x: _Input, axis: _Input | None = None, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """Where the smallest magnitude is: `argmin(abs(x))`.

    Inputs: x (an integer or a float), axis (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (x, axis, i_args=[*axis], b_args=[keep_dims], d_args=[dtype]). Positions along several axes are counted in row-major order. No axes stand for all.
    """
@overload
def argamin(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def argmax(x: _Input, axis: _Input | None = None, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """Where the largest element is along `axis`, or by default in the flattened array.

    The first wins a tie. NaN counts as -inf.

    Inputs: x (an integer or a float or bool), axis (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (x, axis, i_args=[*axis], b_args=[keep_dims], d_args=[dtype]). Positions along several axes are counted in row-major order. No axes stand for all.
    """
@overload
def argmax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def argmin(x: _Input, axis: _Input | None = None, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """Where the smallest element is along `axis`, or by default in the flattened array.

    The first wins a tie. NaN counts as inf.

    Inputs: x (an integer or a float or bool), axis (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (x, axis, i_args=[*axis], b_args=[keep_dims], d_args=[dtype]). Positions along several axes are counted in row-major order. No axes stand for all.
    """
@overload
def argmin(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def argsort(x: _Input, *, axis: _Int = -1, descending: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The indices along `axis` of the elements of `x`, in the order that `sort` gives them.

    Inputs: x (an integer or a float or bool)
    Arguments: axis (int), descending (bool)
    Outputs: output
    """

def as_string(x: _Input, *, notation: Literal['fixed', 'scientific', 'general'] = 'fixed', precision: _Int = -1, width: _Int = 0, flag: Literal['', ' ', '+', '-', '0', '#'] = '', **options: Unpack[_Options]) -> _Array:
    """Each element as text, as C's `printf` writes it with this `flag`, `width` and `precision`.

    The notations are %f, %e and %g. They and the precision, which is 6 if it is negative, apply
    only to floats. A complex number is "(real,imaginary)", and a bool "true" or "false".

    Inputs: x (an integer or a float or complex or bool or string)
    Arguments: notation ('fixed' or 'scientific' or 'general'), precision (int), width (int), flag ('' or ' ' or '+' or '-' or '0' or '#')
    Outputs: output
    """

def asin(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The angle whose sine is x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def asinh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `sinh`.

    Inputs: x (a float or complex)
    Outputs: output
    """

def assign(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`y` in the dtype of `x`, and in the shape that the two broadcast to. `x` is not changed.

    Inputs: x (any dtype), y (any dtype)
    Outputs: output
    """

def assign_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `assign` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def assign_variable(variable: Any, value: _Input, **options: Unpack[_Options]) -> Any:
    """Stores `value` in a variable, whose shape it must fit, and returns the variable.

    If `variable` is a plain array, the op changes nothing and returns `value`.

    Inputs: variable (a variable, any dtype), value (any dtype)
    Outputs: output
    """

def atan(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The angle whose tangent is x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def atanh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `tanh`.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def avg_pool(x: _Input, kernel: _Input, strides: _Input | None = None, *, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, count_padding: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The mean of each window, which is placed as in `max_pool`.

    Padding counts, as zeros, only with `count_padding`, and the overhang of `ceil_mode` never does.
    A window that holds nothing but padding gives 0.

    Inputs: x (a float), kernel (an integer), strides (an integer)
    Arguments: dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool), count_padding (bool)
    Outputs: output
    Synonyms: avgpool2d, avgpool3dnew, AvgPool, AvgPool2D, avgpool
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, count_padding, channels_last]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1 for "same".
    Numbered as avgpool3dnew: (x, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, count_padding, channels_last]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1 for "same".
    """
@overload
def avg_pool(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
avgpool2d = avg_pool
avgpool3dnew = avg_pool
AvgPool = avg_pool
AvgPool2D = avg_pool
avgpool = avg_pool

@overload
def avg_pool_bp(x: _Input, grad: _Input, kernel: _Input, strides: _Input | None = None, *, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, count_padding: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `avg_pool`. Only the shape of `x` matters.

    Inputs: x (a float), grad (a float), kernel (an integer), strides (an integer)
    Arguments: dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool), count_padding (bool)
    Outputs: output
    Synonyms: avgpool2d_bp, avgpool3dnew_bp
    Numbered: (x, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, count_padding, channels_last]). The numbers are those of the forward op.
    Numbered as avgpool3dnew_bp: (x, grad, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, count_padding, channels_last]). The numbers are those of the forward op.
    """
@overload
def avg_pool_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
avgpool2d_bp = avg_pool_bp
avgpool3dnew_bp = avg_pool_bp

def axpy(x: _Input, y: _Input, alpha: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`alpha * x + y`, for `x` and `y` of one shape and one number `alpha`, by default 1.

    >>> sdops.ops.axpy([1.0, 2.0], [0.5, 0.5], 10.0)
    array([10.5, 20.5], dtype=float32)

    Inputs: x (a float), y (a float), alpha (a float)
    Numbered: t_args=[alpha]
    Outputs: output
    """

@overload
def barnes_edge_forces(row_starts: _Input, columns: _Input, values: _Input, points: _Input, **options: Unpack[_Options]) -> _Array:
    """The attractive forces of t-SNE on `points` [N, D].

    Row i sums `P[i, j] * d / (1 + |d|^2)` over j, where d is `points[i] - points[j]`. It is 0
    beyond the rows of P. Row i of the sparse matrix P has the entries from `row_starts[i]` up to `row_starts[i + 1]` of the vectors `columns` and `values`.

    Inputs: row_starts (an integer), columns (an integer), values (a float), points (a float)
    Outputs: output
    Numbered: (row_starts, columns, values, points, i_args=[rows]). Only the first `rows` of the sparse matrix are read.
    """
@overload
def barnes_edge_forces(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def barnes_gains(gains: _Input, slopes: _Input, steps: _Input, **options: Unpack[_Options]) -> _Array:
    """The next gains of t-SNE's descent, from the gradient `slopes` and the last `steps`.

    A gain grows by 0.2 where the signs of those two differ, and otherwise shrinks by a fifth. It
    is never less than 0.01. The inputs have one shape.

    Inputs: gains (a float), slopes (a float), steps (a float)
    Outputs: output
    """

@overload
def barnes_symmetrized(row_starts: _Input, columns: _Input, values: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`(P + P.T) / 2` for a square sparse matrix P, in the same form.

    Row i of the sparse matrix P has the entries from `row_starts[i]` up to `row_starts[i + 1]` of the vectors `columns` and `values`. A row of the result lists its entries in the order in which they, or their mirror
    images, first appear in P.

    Inputs: row_starts (an integer), columns (an integer), values (a float)
    Outputs: row_starts, columns, values
    Numbered: (row_starts, columns, values, i_args=[rows]). Only the first `rows` are read. The outputs are rows, with indices like `row_starts`.
    """
@overload
def barnes_symmetrized(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def batch_to_space(x: _Input, crops: _Input, *, block_size: _Int, **options: Unpack[_Options]) -> _Array:
    """`batch_to_space_nd` with square blocks, for `x` [batch, height, width, other axes...].

    Inputs: x (any dtype), crops (an integer)
    Arguments: block_size (int)
    Numbered: i_args=[block_size]
    Outputs: output
    """
@overload
def batch_to_space(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def batch_to_space_nd(x: _Input, block_shape: _Input, crops: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `space_to_batch_nd`. `crops` are cut from the ends of each spatial axis.

    Inputs: x (any dtype), block_shape (an integer), crops (an integer)
    Outputs: output
    """

@overload
def batched_gemm(*matrices: _Input, alpha: _Input | None = None, transpose_a: _Bool = False, transpose_b: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The products `alpha[i] * a[i] @ b[i]`, where `matrices` are all the a's and then all the b's.

    The pairs may differ in shape. `alpha` is 1 by default.

    >>> a0, a1, b0, b1 = [[1.0, 2.0]], [[5.0]], [[3.0], [4.0]], [[6.0, 7.0]]
    >>> [product.tolist() for product in sdops.ops.batched_gemm(a0, a1, b0, b1)]
    [[[11.0]], [[30.0, 35.0]]]

    Inputs: matrices (a float), alpha (a float)
    Arguments: transpose_a (bool), transpose_b (bool)
    Outputs: *products
    Numbered: (alpha, beta, *matrices, i_args=[a_code, b_code, m, n, k, lda, ldb, _, _]). As column-major BLAS, it reads each array's memory in its own order. `beta` has no effect.
    """
@overload
def batched_gemm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def batchnorm(x: _Input, mean: _Input, variance: _Input, scale: _Input | None = None, offset: _Input | None = None, *, epsilon: _Float = 1e-05, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, with vectors along `axis`.

    Inputs: x (a float), mean (a float), variance (a float), scale (a float), offset (a float)
    Arguments: epsilon (float), axis (int)
    Outputs: output
    Numbered: (x, mean, variance, scale, offset, i_args=[has_scale, has_offset, *channel_axes], t_args=[epsilon]). The flags say which inputs follow `variance`. With several `channel_axes`, the parameters have the rank of `x`, and size 1 along its other axes.
    """
@overload
def batchnorm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def batchnorm_bp(x: _Input, mean: _Input, variance: _Input, grad: _Input, scale: _Input | None = None, offset: _Input | None = None, *, epsilon: _Float = 1e-05, axis: _Int = -1, **options: Unpack[_Options]) -> Any:
    """The gradient of `batchnorm` with respect to `x` and `mean` and `variance` and `scale` and `offset`.

    Inputs: x (a float), mean (a float), variance (a float), grad (a float), scale (a float), offset (a float)
    Arguments: epsilon (float), axis (int)
    Outputs: *gradients
    Numbered: (x, mean, variance, scale, offset, grad, i_args=[has_scale, has_offset, *channel_axes], t_args=[epsilon]). The gradient in training, where `mean` and `variance` are the batch's own: their gradients are passed on to `x`, and their outputs are zeros. `grad` is the last input.
    """
@overload
def batchnorm_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def bessel_i0(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The modified Bessel function of the first kind, of order 0.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_i0e(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`exp(-abs(x)) * bessel_i0(x)`.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_i1(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The modified Bessel function of the first kind, of order 1.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_i1e(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`exp(-abs(x)) * bessel_i1(x)`.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_j0(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The Bessel function of the first kind, of order 0.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_j1(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The Bessel function of the first kind, of order 1.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_k0(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The modified Bessel function of the second kind, of order 0.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_k0e(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`exp(x) * bessel_k0(x)`.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_k1(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The modified Bessel function of the second kind, of order 1.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_k1e(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`exp(x) * bessel_k1(x)`.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_y0(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The Bessel function of the second kind, of order 0.

    Inputs: x (a float)
    Outputs: output
    """

def bessel_y1(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The Bessel function of the second kind, of order 1.

    Inputs: x (a float)
    Outputs: output
    """

def betainc(a: _Input, b: _Input, x: _Input, **options: Unpack[_Options]) -> _Array:
    """The regularised incomplete beta function, for x in [0, 1].

    `a` and `b` are positive, except that `a = 0` alone gives 1 and `b = 0` alone gives 0.

    Inputs: a (a float), b (a float), x (a float)
    Outputs: output
    """

@overload
def biasadd(x: _Input, bias: _Input, *, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` plus the vector `bias` along the last axis or, with `channels_first`, along axis 1.

    Inputs: x (an integer or a float or complex), bias (an integer or a float or complex)
    Arguments: channels_first (bool)
    Outputs: output
    Synonyms: bias_add
    Numbered: (x, bias, b_args=[channels_first]). `x` may be a vector.
    """
@overload
def biasadd(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
bias_add = biasadd

def biasadd_bp(x: _Input, bias: _Input, grad: _Input, *, channels_first: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `biasadd` with respect to `x` and `bias`.

    Inputs: x (a float), bias (a float), grad (a float)
    Arguments: channels_first (bool)
    Numbered: b_args=[channels_first]
    Outputs: x_grad, bias_grad
    Synonyms: BiasAddGrad
    """
BiasAddGrad = biasadd_bp

@overload
def bincount(values: _Input, weights: _Input | None = None, size: _Input | None = None, *, per_row: _Bool = False, binary: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """How often each number below `size` appears in `values`, which must not be negative.

    `size` is by default one more than the largest value. With `weights` in the shape of `values`,
    each bin holds the sum of its weights in place of a count. Empty `weights` only set the output
    dtype, which is otherwise int64. `binary` gives 1 for a number that appears at all. With
    `per_row`, only the last axis is counted, and the others are a batch.

    Inputs: values (an integer), weights (an integer or a float), size (an integer)
    Arguments: per_row (bool), binary (bool)
    Outputs: output
    Numbered: (values, *inputs, i_args=[least, most, dtype]). The inputs after `values` are the weights, the least and most bins, or all three.
    """
@overload
def bincount(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def bitcast(x: _Input, *, dtype: DTypeLike | int, **options: Unpack[_Options]) -> _Array:
    """The bytes of `x`, read as another dtype.

    A narrower dtype adds a last axis, for the parts of each element. A wider one removes it.

    Inputs: x (an integer or a float or complex)
    Arguments: dtype (dtype)
    Numbered: i_args=[dtype], d_args=[dtype]
    Outputs: output
    """
@overload
def bitcast(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def bits_hamming_distance(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The number of bits in which two arrays of one size differ, as an int64.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def bitwise_and(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The bits that are set in both x and y.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def bitwise_or(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The bits that are set in x or in y.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def bitwise_xor(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The bits in which x and y differ.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

@overload
def boolean_and(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether both x and y are true.

    Inputs: x (bool), y (bool)
    Outputs: output
    Numbered: (x, y). Any number but 0 is true, and the result has the dtype of `x`.
    """
@overload
def boolean_and(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def boolean_not(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether x is false.

    Inputs: x (bool)
    Outputs: output
    Numbered: (x, *unused). Further inputs are ignored.
    """
@overload
def boolean_not(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def boolean_or(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether x or y is true.

    Inputs: x (bool), y (bool)
    Outputs: output
    Numbered: (x, y). Any number but 0 is true, and the result has the dtype of `x`.
    """
@overload
def boolean_or(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def boolean_xor(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether exactly one of x and y holds.

    Inputs: x (bool), y (bool)
    Outputs: output
    Numbered: (x, y). Any number but 0 is true, and the result has the dtype of `x`.
    """
@overload
def boolean_xor(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def broadcast_dynamic_shape(first: _Input, second: _Input, **options: Unpack[_Options]) -> _Array:
    """The shape that arrays of these two shapes broadcast to.

    Inputs: first (an integer), second (an integer)
    Outputs: output
    """

@overload
def broadcast_to(x: _Input, shape: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` broadcast to `shape`.

    Inputs: x (any dtype), shape (an integer)
    Outputs: output
    Synonyms: tile_to_shape
    Numbered: (x, shape, i_args=[*shape]). A scalar `shape` is the length of a vector.
    """
@overload
def broadcast_to(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
tile_to_shape = broadcast_to

@overload
def broadcast_to_bp(x: _Input, shape: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `broadcast_to` with respect to `x`.

    Inputs: x (a float), shape (an integer), grad (a float)
    Outputs: x_grad
    Synonyms: tile_to_shape_bp
    Numbered as tile_to_shape_bp: (x, grad, i_args=[_]). The shape is that of `grad`.
    """
@overload
def broadcast_to_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
tile_to_shape_bp = broadcast_to_bp

def broadcastgradientargs(first: _Input, second: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """For each of two shapes, the axes to sum a broadcast result over to get back to that shape.

    These are the axes that the shape lacks or where it has size 1. Equal shapes give no axes.

    Inputs: first (int32 or int64), second (int32 or int64)
    Outputs: first_axes, second_axes
    """

def case(index: _Input, *operands: Any, branches: Graph | Iterable[Graph], **options: Unpack[_Options]) -> Any:
    """The outputs of the graph `branches[index]`, or of the last if `index` is out of range.

    Each graph takes all the operands, and only one runs. Their outputs must agree in dtype.

    Inputs: index (an integer), operands (any value, any dtype)
    Arguments: branches (graphs)
    Outputs: *outputs
    """

@overload
def cast(x: _Input, *, dtype: DTypeLike | int, truncate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` in another dtype.

    Float to integer rounds toward zero, and is unspecified for NaN or out of range. Integer to
    integer wraps. Complex to anything else takes the real part. To a float, it rounds to the
    nearest and overflows to inf; with `truncate`, a wider float first loses the mantissa bits that
    `dtype` lacks. A narrow float that has no inf overflows to NaN or, lacking that, to its limit.

    Inputs: x (any dtype)
    Arguments: dtype (dtype), truncate (bool)
    Numbered: i_args=[dtype], d_args=[dtype]
    Outputs: output
    """
@overload
def cast(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def cbow(target: _Input, ng_starter: _Input, context: _Input, indices: _Input, codes: _Input, syn0: _Input, syn1: _Input, syn1_neg: _Input, exp_table: _Input, neg_table: _Input, alpha: _Input, random_value: _Input, num_labels: _Input, locked_words: _Input, inference_vector: _Input, *, workers: _Int = 1, negatives: _Int = 0, train_words: _Bool = True, is_inference: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """A word2vec training step on a bag of words, which returns all of its inputs, updated.

    It is `skipgram` with the mean of the rows `syn0[context]` in place of `syn0[target]`. A
    negative entry of `context` is padding. The mean's whole change is added to each of those rows,
    except where `locked_words`, which is empty or has the shape of `context`, is 1. Without
    `train_words`, only the last `num_labels` entries of `context` are trained.

    An `inference_vector` joins the mean and is trained, and then no row changes.

    In a batch, `context`, `locked_words` and `num_labels` have a leading batch axis too. `target`,
    `workers` and `is_inference` change nothing.

    Inputs: target (an integer or a float), ng_starter (an integer or a float), context (an integer or a float), indices (an integer or a float), codes (an integer or a float), syn0 (a float), syn1 (a float), syn1_neg (a float), exp_table (a float), neg_table (a float), alpha (a float), random_value (an integer or a float), num_labels (an integer or a float), locked_words (an integer or a float), inference_vector (a float)
    Arguments: workers (int), negatives (int), train_words (bool), is_inference (bool)
    Numbered: i_args=[workers, negatives], b_args=[train_words, is_inference]
    Outputs: target, ng_starter, context, indices, codes, syn0, syn1, syn1_neg, exp_table, neg_table, alpha, random_value, num_labels, locked_words, inference_vector
    """

def ceil(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The smallest whole number that is not below x.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def cell_contains(center: _Input, half_width: _Input, point: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether `point` is within `half_width` of `center` in every coordinate, edges included.

    Inputs: center (a float), half_width (a float), point (a float)
    Outputs: output
    Numbered: (center, half_width, point, i_args=[dimensions]). Only the first `dimensions` coordinates are compared.
    """
@overload
def cell_contains(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def change_precision(x: _Input, *, dtype: DTypeLike | int, **options: Unpack[_Options]) -> _Array:
    """`x` in another float dtype, as by `cast`.

    Unlike `cast`, it allows an optimised plan to skip the rounding and keep the value in float32.

    Inputs: x (a float)
    Arguments: dtype (dtype)
    Outputs: output
    """

def check_among(x: _Input, *, allowed: _Int | Iterable[_Int], message: str = '', **options: Unpack[_Options]) -> _Array:
    """The scalar `x` unchanged, after checking that it is in `allowed`.

    Any other value raises an error that begins with `message`.

    Inputs: x (an integer)
    Arguments: allowed (ints), message (string)
    Outputs: output
    """

@overload
def check_numerics(x: _Input, *, message: str = '', **options: Unpack[_Options]) -> _Array:
    """`x` unchanged. If x has NaN or inf, it raises an error that begins with `message`.

    Inputs: x (a float)
    Arguments: message (string)
    Outputs: output
    Numbered: (x, text). The message may be a second input.
    """
@overload
def check_numerics(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def cholesky(x: _Input, *, check_definite: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """The lower triangular L with `L @ adjoint(L) == x`. Only the lower triangle of x is read.

    A matrix that is not positive definite is an error or, without `check_definite`, gives a
    triangle of NaN.

    >>> sdops.ops.cholesky([[4.0, 99.0], [2.0, 10.0]]).round(3).tolist()  # The 99 is not read.
    [[2.0, 0.0], [1.0, 3.0]]

    Inputs: x (a float or complex)
    Arguments: check_definite (bool)
    Outputs: output
    """

@overload
def choose(x: _Input, y: _Input, *, test: Literal['close', 'not_close', 'less', 'greater', 'less_equal', 'greater_equal', 'abs_less', 'abs_greater', 'is_inf', 'is_nan', 'equals', 'not_equals', 'abs_greater_equal', 'abs_less_equal', 'is_finite', 'not_is_finite'], **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The elements of `x` that pass `test` against `y`, in row-major order, and their number.

    `y` is broadcast to x's shape. "close" means within 1e-5, and "abs_" tests the magnitude of `x`.
    The tests for infinity and NaN ignore `y`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Arguments: test ('close' or 'not_close' or 'less' or 'greater' or 'less_equal' or 'greater_equal' or 'abs_less' or 'abs_greater' or 'is_inf' or 'is_nan' or 'equals' or 'not_equals' or 'abs_greater_equal' or 'abs_less_equal' or 'is_finite' or 'not_is_finite')
    Outputs: chosen, count
    Numbered: (x, y, i_args=[mode], t_args=[y]). `mode` is the position of `test` among its choices. If `x` is one number, the two swap.
    """
@overload
def choose(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clip_by_global_norm(*arrays: _Input, max_norm: _Float, **options: Unpack[_Options]) -> Any:
    """The arrays, scaled alike so that their joint Euclidean norm is at most `max_norm`.

    The last output is that norm before the scaling.

    Inputs: arrays (a float)
    Arguments: max_norm (float)
    Numbered: t_args=[max_norm]
    Outputs: *outputs
    """
@overload
def clip_by_global_norm(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clipbyavgnorm(x: _Input, axes: _Input | None = None, *, max_norm: _Float, **options: Unpack[_Options]) -> _Array:
    """As `clipbynorm`, but the limit is on each norm divided by the number of its elements.

    Inputs: x (a float), axes (an integer)
    Arguments: max_norm (float)
    Numbered: i_args=[*axes], t_args=[max_norm]
    Outputs: output
    """
@overload
def clipbyavgnorm(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clipbyavgnorm_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, max_norm: _Float, **options: Unpack[_Options]) -> _Array:
    """The gradient of `clipbyavgnorm` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: max_norm (float)
    Numbered: i_args=[*axes], t_args=[max_norm]
    Outputs: x_grad
    """
@overload
def clipbyavgnorm_bp(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clipbynorm(x: _Input, axes: _Input | None = None, *, max_norm: _Float, **options: Unpack[_Options]) -> _Array:
    """`x`, scaled down to `max_norm` wherever its Euclidean norm along `axes` is larger.

    By default the norm is that of the whole array.

    Inputs: x (a float), axes (an integer)
    Arguments: max_norm (float)
    Numbered: i_args=[*axes], t_args=[max_norm]
    Outputs: output
    """
@overload
def clipbynorm(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clipbynorm_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, max_norm: _Float, **options: Unpack[_Options]) -> _Array:
    """The gradient of `clipbynorm` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: max_norm (float)
    Numbered: i_args=[*axes], t_args=[max_norm]
    Outputs: x_grad
    """
@overload
def clipbynorm_bp(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def clipbyvalue(x: _Input, low: _Input, high: _Input, **options: Unpack[_Options]) -> _Array:
    """`maximum(minimum(x, high), low)`. NaN stays NaN.

    Inputs: x (an integer or a float), low (an integer or a float), high (an integer or a float)
    Numbered: t_args=[low, high]
    Outputs: output
    Synonyms: clip
    """
@overload
def clipbyvalue(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...
clip = clipbyvalue

def clone_list(entries: Any, **options: Unpack[_Options]) -> Any:
    """A list with the same entries.

    Inputs: entries (a list, any dtype)
    Outputs: output
    """

@overload
def col2im(columns: _Input, size: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), **options: Unpack[_Options]) -> _Array:
    """The adjoint of `im2col`: each window is added into its place in [batch, channels, size...].

    `columns` is [batch, channels, kernel..., windows...]. What falls in the padding is dropped.

    Inputs: columns (an integer or a float), size (an integer)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints)
    Outputs: output
    Numbered: (columns, i_args=[stride_height, stride_width, pad_height, pad_width, image_height, image_width, dilation_height, dilation_width]). The pads are those at the top and left. The windows may reach any distance past the image.
    """
@overload
def col2im(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def combined_non_max_suppression(boxes: _Input, scores: _Input, max_per_class: _Input, max_output: _Input, iou_threshold: _Input | None = None, score_threshold: _Input | None = None, *, pad_per_class: _Bool = False, clip_boxes: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """For each image, the best `max_output` of what `non_max_suppression` keeps in each class.

    `scores` are [batch, boxes, classes], and `boxes` [batch, boxes, classes or 1, 4]. Zeros fill
    the results up to `max_output` or, with `pad_per_class`, up to `max_per_class` for each class if
    that is less. The lower class wins a tie. `clip_boxes` clips the results to [0, 1].

    Inputs: boxes (a float), scores (a float), max_per_class (an integer), max_output (an integer), iou_threshold (a float), score_threshold (a float)
    Arguments: pad_per_class (bool), clip_boxes (bool)
    Outputs: boxes, scores, classes, counts
    """

@overload
def compare_and_bitpack(x: _Input, threshold: _Input, **options: Unpack[_Options]) -> _Array:
    """`x > threshold`, packed along the last axis into 8 bits per uint8, highest bit first.

    Inputs: x (an integer or a float or bool), threshold (an integer or a float or bool)
    Outputs: output
    Numbered: (x, threshold). Nothing is packed: the result is `x > threshold`, broadcast, with one uint8 for each bit.
    """
@overload
def compare_and_bitpack(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def compat_sparse_to_dense(indices: _Input, shape: _Input, values: _Input, default: _Input | None = None, *, require_sorted: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """An array of `shape` with `values` at `indices`, and `default`, or else 0, elsewhere.

    A scalar `values` is used for every index, and the rows of `indices` may lie end to end in a
    vector. Of duplicates the last wins, but `require_sorted` makes it an error for indices not to
    increase strictly in row-major order.

    Inputs: indices (an integer), shape (an integer), values (any dtype), default (any dtype)
    Arguments: require_sorted (bool)
    Outputs: output
    Synonyms: sparse_to_dense
    Numbered: (indices, shape, values, default). The indices may also lie end to end in one vector.
    """
@overload
def compat_sparse_to_dense(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
sparse_to_dense = compat_sparse_to_dense

def compat_string_split(x: _Input, delimiter: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The pieces that `split_string` gives, as a sparse array with one axis more than `x`.

    `indices` is a vector, in which the coordinates of each piece follow those of the one before.
    `compat_sparse_to_dense` takes it as it is.

    Inputs: x (string), delimiter (string)
    Outputs: indices, values
    """

def complex(real: _Input, imag: _Input, **options: Unpack[_Options]) -> _Array:
    """The complex number with these parts.

    Inputs: real (float32 or float64), imag (float32 or float64)
    Outputs: output
    """

@overload
def concat(*arrays: _Input, axis: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The arrays end to end along `axis`, by default 0. Their other sizes must match.

    Inputs: arrays (any dtype), axis (an integer)
    Outputs: output
    Numbered: (*arrays, i_args=[axis], b_args=[axis_is_last]). A scalar counts as a vector. With `axis_is_last`, the last input is the axis.
    """
@overload
def concat(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def concat_bp(*arrays: _Input, grad: _Input, axis: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """The gradient of `concat` with respect to `arrays`.

    Inputs: arrays (a float), grad (a float), axis (an integer)
    Outputs: *gradients
    Numbered: (*arrays, i_args=[axis], b_args=[axis_is_last]). `grad` follows the arrays. With `axis_is_last`, the axis follows `grad`.
    """
@overload
def concat_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def concat_list(entries: Any, *, element_shape: _Input | None = None, unset_lengths: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """The entries of a list end to end along their first axis, and the length of each.

    The first size in `element_shape` applies only to unset entries. If that size is not known,
    `unset_lengths[i]` is the length of entry i when that entry is unset.

    Inputs: entries (a list, any dtype), element_shape (an integer), unset_lengths (an integer)
    Outputs: output, lengths
    """

@overload
def concat_offsets(*parts: _Input, axis: _Input, **options: Unpack[_Options]) -> Any:
    """The coordinates at which arrays of these shapes begin, once `concat` joins them.

    Inputs: parts (an integer), axis (an integer)
    Numbered: i_args=[axis]
    Outputs: *offsets
    """
@overload
def concat_offsets(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def confusion_matrix(labels: _Input, predictions: _Input, weights: _Input | None = None, *, classes: _Int | None = None, **options: Unpack[_Options]) -> _Array:
    """How often each label, a row, meets each prediction, a column, in arrays of one shape.

    `classes` is by default one more than the largest of them, and none may be negative. With
    `weights`, each cell holds the sum of its weights, in their dtype, in place of an int64 count.

    >>> sdops.ops.confusion_matrix([0, 1, 1, 1], [0, 0, 1, 1]).tolist()  # A row for each label.
    [[1, 0], [1, 2]]

    Inputs: labels (an integer), predictions (an integer), weights (an integer or a float)
    Arguments: classes (int)
    Outputs: output
    Numbered: (labels, predictions, weights, i_args=[classes], d_args=[dtype]). The result is int64 unless `dtype` is given, even with weights.
    """
@overload
def confusion_matrix(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def conj(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The complex conjugate of x.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

@overload
def conv(x: _Input, weights: _Input, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), groups: _Int | None = None, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The cross-correlation of `x` with `weights` [kernel..., channels / groups, filters].

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    Each group of filters sees its own group of channels; by default the shapes give `groups`.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), weights (an integer or a float), bias (an integer or a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), groups (int), channels_first (bool)
    Outputs: output
    Synonyms: conv1d, conv2d, conv3dnew, pointwise_conv2d
    Numbered: (x, weights, bias, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    Numbered as conv1d: (x, weights, bias, i_args=[kernel_width, stride_width, pad_width, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    Numbered as conv3dnew: (x, weights, bias, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    Numbered as pointwise_conv2d: (x, weights, bias, i_args=[channels_last, weights_format]). The kernel is 1 by 1, and the channels are first by default.
    """
@overload
def conv(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
conv1d = conv
conv2d = conv
conv3dnew = conv
pointwise_conv2d = conv

@overload
def conv_bp(x: _Input, weights: _Input, grad: _Input, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), groups: _Int | None = None, channels_first: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The gradient of `conv` with respect to `x` and `weights` and `bias`.

    Inputs: x (a float), weights (a float), grad (a float), bias (a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), groups (int), channels_first (bool)
    Outputs: *gradients
    Synonyms: conv1d_bp, conv2d_bp, conv3dnew_bp
    Numbered: (x, weights, bias, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    Numbered as conv1d_bp: (x, weights, bias, grad, i_args=[kernel_width, stride_width, pad_width, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    Numbered as conv3dnew_bp: (x, weights, bias, grad, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    """
@overload
def conv_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
conv1d_bp = conv_bp
conv2d_bp = conv_bp
conv3dnew_bp = conv_bp

@overload
def conv_input_grad(shape: _Input, weights: _Input, grad: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of a `conv`'s input, which has this `shape`, from its output's gradient `grad`.

    It is `conv_transpose` with its inputs in another order.

    Inputs: shape (an integer), weights (an integer or a float), grad (an integer or a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    Synonyms: conv2d_input_bp, deconv2d_tf
    Numbered: (shape, weights, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of `conv2d`.
    """
@overload
def conv_input_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
conv2d_input_bp = conv_input_grad
deconv2d_tf = conv_input_grad

@overload
def conv_transpose(x: _Input, weights: _Input, bias: _Input | None = None, *, shape: _Input | None = None, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), output_padding: _Int | Iterable[_Int] = (0,), groups: _Int | None = None, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The adjoint of `conv`: the gradient of a conv's input, if `x` is the gradient of its output.

    `weights` [kernel..., output channels / groups, channels of x], the strides, the dilations and
    the padding are that conv's. `shape` is the output's whole shape, or only its spatial sizes.
    Without `shape`, the spatial sizes are size * stride for "same" padding, and otherwise the least
    that fit, plus `output_padding`. `groups` is by default what a whole `shape` implies, or else 1.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), weights (an integer or a float), bias (an integer or a float), shape (an integer)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), output_padding (ints), groups (int), channels_first (bool)
    Outputs: output
    Synonyms: deconv2d, deconv3d
    Numbered: (x, weights, bias, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    Numbered as deconv3d: (x, weights, bias, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    """
@overload
def conv_transpose(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
deconv2d = conv_transpose
deconv3d = conv_transpose

@overload
def conv_transpose_bp(x: _Input, weights: _Input, grad: _Input, bias: _Input | None = None, *, shape: _Input | None = None, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), output_padding: _Int | Iterable[_Int] = (0,), groups: _Int | None = None, channels_first: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The gradient of `conv_transpose` with respect to `x` and `weights` and `bias`.

    Inputs: x (a float), weights (a float), grad (a float), bias (a float), shape (an integer)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), output_padding (ints), groups (int), channels_first (bool)
    Outputs: *gradients
    Synonyms: deconv2d_bp, deconv3d_bp
    Numbered: (x, weights, bias, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    Numbered as deconv3d_bp: (x, weights, bias, grad, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    """
@overload
def conv_transpose_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
deconv2d_bp = conv_transpose_bp
deconv3d_bp = conv_transpose_bp

def conv_weights_grad(x: _Input, grad: _Input, shape: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of a `conv`'s weights, from its input `x` and its output's gradient `grad`.

    `shape` is the shape of the weights.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), grad (an integer or a float), shape (an integer)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    """

def cos(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The cosine of x, which is in radians.

    Inputs: x (a float or complex)
    Outputs: output
    """

def cosh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The hyperbolic cosine of x.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def cosine_distance_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """`1 - sum(predictions * labels)` along `axis`, which stays with size 1, for unit vectors.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), axis (int)
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode, axis]). `mode` is the position of `reduction` among its choices.
    """
@overload
def cosine_distance_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def cosine_distance_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', axis: _Int = -1, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `cosine_distance_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), axis (int)
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode, axis]). `mode` is the position of `reduction` among its choices.
    """
@overload
def cosine_distance_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def create(shape: _Input, *, dtype: DTypeLike | int = 'float32', **options: Unpack[_Options]) -> _Array:
    """Zeros of this `shape` and `dtype`.

    Inputs: shape (an integer)
    Arguments: dtype (dtype)
    Numbered: i_args=[_, dtype], d_args=[dtype]
    Outputs: output
    """

@overload
def create_list(size: _Input | None = None, element_shape: _Input | None = None, *, dtype: DTypeLike | int = 'float32', expandable: _Bool = True, **options: Unpack[_Options]) -> Any:
    """A list of `size` unset entries. By default the list is empty.

    Its entries must fit `element_shape`, in which -1 is any size; a scalar -1 is any shape. Unless
    the list is `expandable`, a write past its end is an error.

    Inputs: size (an integer), element_shape (an integer)
    Arguments: dtype (dtype), expandable (bool)
    Outputs: output
    Numbered: (size, element_shape, i_args=[length, expandable], d_args=[dtype]). If `i_args` give the length, the input `size` is not read.
    """
@overload
def create_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def crelu(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`relu(x)` and `relu(-x)`, joined along the last axis.

    Inputs: x (a float)
    Outputs: output
    """

def crelu_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `crelu` with respect to `x`.

    Inputs: x (a float), grad (a float)
    Outputs: x_grad
    """

@overload
def crop_and_resize(images: _Input, boxes: _Input, box_indices: _Input, size: _Input, *, method: Literal['linear', 'nearest'] = 'linear', fill_value: _Float = 0.0, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """Each box, cut from the image that `box_indices` names and resampled to `size`.

    A box is (y1, x1, y2, x2), with 0 and 1 at the centres of the first and last pixels; corners in
    reverse order flip the crop. Points beyond the image are `fill_value`. `dtype` is by default
    that of float images, and otherwise float32.

    Inputs: images (an integer or a float), boxes (a float), box_indices (an integer), size (an integer)
    Arguments: method ('linear' or 'nearest'), fill_value (float), dtype (dtype)
    Outputs: output
    Numbered: (images, boxes, box_indices, size, i_args=[nearest], t_args=[fill_value]). Surplus `box_indices` are ignored, and a box whose index is beyond the batch gives zeros.
    """
@overload
def crop_and_resize(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def cross(a: _Input, b: _Input, **options: Unpack[_Options]) -> _Array:
    """The cross product of the vectors along the last axis, of size 3. Other axes broadcast.

    >>> sdops.ops.cross([1.0, 2.0, 3.0], [4.0, 5.0, 6.0])
    array([-3.,  6., -3.], dtype=float32)

    Inputs: a (an integer or a float or complex), b (an integer or a float or complex)
    Outputs: output
    """

def ctc_beam_search(logits: _Input, lengths: _Input, *, beam_width: _Int = 100, paths: _Int = 1, blank: _Int = -1, merge_repeated: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The likeliest labels for the first `lengths[i]` steps of `logits` [T, B, C], by beam search.

    After each step, `beam_width` prefixes are kept. The outputs are the best `paths` of them
    [B, paths, T], padded with -1, and their log-probabilities [B, paths]. An alignment's repeats
    are always merged, and `merge_repeated` also merges those that blanks had separated.

    Inputs: logits (a float), lengths (an integer)
    Arguments: beam_width (int), paths (int), blank (int), merge_repeated (bool)
    Outputs: labels, log_probabilities
    """

def ctc_greedy_decode(logits: _Input, lengths: _Input, *, blank: _Int = -1, merge_repeated: _Bool = True, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The likeliest class at each of the first `lengths[i]` steps of `logits` [T, B, C].

    Repeats are merged, if `merge_repeated`, and then blanks are dropped. The outputs are the labels
    [B, T], padded with -1, and the sum of each sequence's largest logits [B].

    Inputs: logits (a float), lengths (an integer)
    Arguments: blank (int), merge_repeated (bool)
    Outputs: labels, scores
    """

def ctc_loss(logits: _Input, lengths: _Input, labels: _Input, label_lengths: _Input, *, blank: _Int = -1, merge_repeated: _Bool = True, collapse_labels: _Bool = False, skip_long_labels: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Minus the log-probability of each sequence's labels, summed over their alignments.

    Sequence i has the first `lengths[i]` steps of `logits` [T, B, C], and `label_lengths[i]`
    labels. `labels` is padded as [B, S], or is a vector of all the sequences' labels in turn. An
    alignment gives its labels once its repeats are merged, if `merge_repeated`, and its blanks are
    dropped. `collapse_labels` first merges the repeats in `labels`.

    A sequence of no steps has a loss of 0. So, with `skip_long_labels`, has one with more labels
    than steps, which is otherwise an error. Any other without an alignment has an infinite loss.

    Inputs: logits (a float), lengths (an integer), labels (an integer), label_lengths (an integer)
    Arguments: blank (int), merge_repeated (bool), collapse_labels (bool), skip_long_labels (bool)
    Outputs: output
    """

def ctc_loss_bp(logits: _Input, lengths: _Input, labels: _Input, label_lengths: _Input, grad: _Input, *, blank: _Int = -1, merge_repeated: _Bool = True, collapse_labels: _Bool = False, skip_long_labels: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `ctc_loss`. For an infinite loss, it is `grad * softmax(logits)`.

    Inputs: logits (a float), lengths (an integer), labels (an integer), label_lengths (an integer), grad (a float)
    Arguments: blank (int), merge_repeated (bool), collapse_labels (bool), skip_long_labels (bool)
    Outputs: output
    """

def cube(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * x * x`.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

def cube_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `cube` with respect to `x`.

    Inputs: x (a float), grad (a float)
    Outputs: x_grad
    """

def cumlogsumexp(x: _Input, axis: _Input | None = None, *, exclusive: _Bool = False, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`log(cumsum(exp(x)))` along `axis`, without overflow or underflow.

    By default it runs through the whole array, in row-major order. With `exclusive` each element leaves itself out, so that the first is -inf. With `reverse` it runs from the end.

    Inputs: x (a float), axis (an integer)
    Arguments: exclusive (bool), reverse (bool)
    Numbered: i_args=[exclusive, reverse, axis]
    Outputs: output
    """

@overload
def cumprod(x: _Input, axis: _Input | None = None, *, exclusive: _Bool = False, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The running product along `axis`. Integers wrap.

    By default it runs through the whole array, in row-major order. With `exclusive` each element leaves itself out, so that the first is 1. With `reverse` it runs from the end.

    Inputs: x (an integer or a float or complex), axis (an integer)
    Arguments: exclusive (bool), reverse (bool)
    Outputs: output
    Numbered: (x, axis, i_args=[exclusive, reverse, *axes]). Several axes are scanned as one, in row-major order.
    """
@overload
def cumprod(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def cumprod_bp(x: _Input, grad: _Input, axis: _Input | None = None, *, exclusive: _Bool = False, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `cumprod` with respect to `x`.

    Inputs: x (a float), grad (a float), axis (an integer)
    Arguments: exclusive (bool), reverse (bool)
    Outputs: x_grad
    Numbered: (x, *inputs, i_args=[exclusive, reverse, *axes]). The inputs are `x, grad` or `x, axis, grad`. The latter also gives ones like `axis`.
    """
@overload
def cumprod_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def cumsum(x: _Input, axis: _Input | None = None, *, exclusive: _Bool = False, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The running sum along `axis`. Integers wrap.

    By default it runs through the whole array, in row-major order. With `exclusive` each element leaves itself out, so that the first is 0. With `reverse` it runs from the end.

    Inputs: x (an integer or a float or complex), axis (an integer)
    Arguments: exclusive (bool), reverse (bool)
    Outputs: output
    Numbered: (x, axis, i_args=[exclusive, reverse, *axes]). Several axes are scanned as one, in row-major order.
    """
@overload
def cumsum(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def cumsum_bp(x: _Input, grad: _Input, axis: _Input | None = None, *, exclusive: _Bool = False, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `cumsum` with respect to `x`.

    Inputs: x (a float), grad (a float), axis (an integer)
    Arguments: exclusive (bool), reverse (bool)
    Outputs: x_grad
    Numbered: (x, *inputs, i_args=[exclusive, reverse, *axes]). The inputs are `x, grad` or `x, axis, grad`. The latter also gives ones like `axis`.
    """
@overload
def cumsum_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def cyclic_rshift_bits(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The bits of x, rotated right by y places, or back if y is negative.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def cyclic_shift_bits(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The bits of x, rotated left by y places, or back if y is negative.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def dawsn(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Dawson's integral.

    Inputs: x (a float)
    Outputs: output
    """

def decode_base64(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The bytes that each string holds in URL-safe base64, with or without its padding.

    Inputs: x (string)
    Outputs: output
    """

def decode_bitmap(x: _Input, encoded: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` plus what `encode_bitmap` took from an array of its size.

    Inputs: x (a float), encoded (int32)
    Outputs: output
    """

def decode_csv(records: _Input, *defaults: _Input, delimiter: str = ',', quotes: _Bool = True, missing: str = '', columns: _Int | Iterable[_Int] = (), **options: Unpack[_Options]) -> Any:
    """The fields of records that each hold one line of CSV, as an array for each column.

    A column has the dtype of its entry in `defaults`. That holds the value for a field that is
    empty or equals `missing`, or is empty if every record must have the field. `columns` picks
    fields by their increasing positions, and is by default all of them. With `quotes`, a field may
    be in double quotes, within which a quote is written twice.

    Inputs: records (string), defaults (an integer or a float or string)
    Arguments: delimiter (string), quotes (bool), missing (string), columns (ints)
    Outputs: *columns
    """

def decode_image(contents: _Input, *, channels: _Int = 0, dtype: DTypeLike | int = 'uint8', frames: Literal['first', 'of_gif', 'all'] = 'first', shrink: _Int = 1, fast_dct: _Bool = False, smooth_chroma: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """The pixels, as [height, width, channels], of the image file whose bytes are in `contents`.

    It is a JPEG, PNG, GIF, BMP, WebP, TIFF, JPEG 2000 or PNM file, and needs `sdops[image]`.
    `channels` is 1 for gray, 3 for RGB, 4 for RGBA, or 0 for what the file has. `dtype` is uint8,
    uint16, or float32 from 0 to 1. With `frames` "all", the output has a first axis of frames, and
    with "of_gif" only for a GIF. An EXIF orientation is ignored.

    The rest apply to JPEG. `shrink` divides its sizes by 1, 2, 4 or 8. `fast_dct` chooses libjpeg's
    less exact transform, and `smooth_chroma` interpolates colours that are stored more coarsely.

    Inputs: contents (string)
    Arguments: channels (int), dtype (dtype), frames ('first' or 'of_gif' or 'all'), shrink (int), fast_dct (bool), smooth_chroma (bool)
    Outputs: output
    """

def decode_raw(x: _Input, length: _Input | None = None, *, dtype: DTypeLike | int, big_endian: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The bytes of each string read as numbers, along a new last axis.

    The strings must be equally long, unless they are cut or padded with zeros to `length` bytes.

    Inputs: x (string), length (an integer)
    Arguments: dtype (dtype), big_endian (bool)
    Outputs: output
    """

def decode_threshold(x: _Input, encoded: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` plus what `encode_threshold` took from an array of its size.

    Inputs: x (a float), encoded (int32)
    Outputs: output
    """

@overload
def depth_to_space(x: _Input, *, block_size: _Int, channels_first: _Bool = False, order: Literal['block_major', 'channel_major'] = 'block_major', **options: Unpack[_Options]) -> _Array:
    """The inverse of `space_to_depth` with the same arguments. It is also called pixel shuffle.

    Inputs: x (any dtype)
    Arguments: block_size (int), channels_first (bool), order ('block_major' or 'channel_major')
    Outputs: output
    Numbered: (x, i_args=[block_size, channels_last]). The channels are first if `channels_last` is given and is not 1.
    """
@overload
def depth_to_space(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def depthwise_conv(x: _Input, weights: _Input, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`conv` of each channel by itself, with `weights` [kernel..., channels, multiplier].

    Input channel c gives `multiplier` output channels, starting at c * multiplier.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), weights (an integer or a float), bias (an integer or a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    Synonyms: depthwise_conv2d
    Numbered: (x, weights, bias, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a, b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    """
@overload
def depthwise_conv(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
depthwise_conv2d = depthwise_conv

@overload
def depthwise_conv_bp(x: _Input, weights: _Input, grad: _Input, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The gradient of `depthwise_conv` with respect to `x` and `weights` and `bias`.

    Inputs: x (a float), weights (a float), grad (a float), bias (a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: *gradients
    Synonyms: depthwise_conv2d_bp
    Numbered: (x, weights, bias, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of the forward op. `grad` is the last input, with a bias or not.
    """
@overload
def depthwise_conv_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
depthwise_conv2d_bp = depthwise_conv_bp

def dequantize(x: _Input, scale: _Input, zero_point: _Input, *, block_size: _Int = 0, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """`(x - zero_point) * scale`, in the dtype of `scale`. The subtraction does not wrap.

    The inputs broadcast or, with a `block_size`, are in blocks along `axis` as for `quantize`.

    Inputs: x (a narrow integer or a narrow float or int8 or uint8 or int16 or uint16 or int32 or uint32), scale (a float), zero_point (a narrow integer or a narrow float or int8 or uint8 or int16 or uint16 or int32 or uint32)
    Arguments: block_size (int), axis (int)
    Outputs: output
    """

def dequantize_nbits(codes: _Input, scales: _Input, zero_points: _Input | None = None, levels: _Input | None = None, groups: _Input | None = None, *, bits: _Int = 4, block_size: _Int = 32, bit_order: Literal['little', 'big'] = 'little', **options: Unpack[_Options]) -> _Array:
    """The floats `(code - zero_point) * scale`, for codes of 2, 4 or 8 bits packed into bytes.

    The last axis of `codes` holds the bytes. With the `bit_order` "little", a byte's first code is
    in its lowest bits. `scales` and `zero_points` have an entry for each block of `block_size`
    codes along that axis, and the last block may be short. The zero point is by default
    `2 ** (bits - 1)`. With `levels`, a code stands for `levels[code] * scale` instead. With
    `groups`, code `i` of a row is in block `groups[i]`, and any further codes are dropped.

    >>> codes = np.uint8([[0x9A, 0x07]])  # The codes 10, 9, 7 and 0, from which 8 is taken.
    >>> sdops.ops.dequantize_nbits(codes, [[0.5]], block_size=4).tolist()
    [[1.0, 0.5, -0.5, -4.0]]

    Inputs: codes (uint8), scales (a float), zero_points (a float or uint8), levels (float32), groups (an integer)
    Arguments: bits (int), block_size (int), bit_order ('little' or 'big')
    Outputs: output
    """

@overload
def diag(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The array of shape `x.shape + x.shape` that has `x[i]` at `[i, i]`, and 0 elsewhere.

    Inputs: x (any dtype)
    Outputs: output
    Numbered: (x). A scalar, or a matrix of one row or column, is read as a vector.
    """
@overload
def diag(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def diag_part(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `diag`: `x[i, i]`, where i runs over half of the axes.

    Inputs: x (any dtype)
    Outputs: output
    """

def diagonalize(a: _Input, **options: Unpack[_Options]) -> _Array:
    """The square matrix `a` with zeros off its diagonal.

    Inputs: a (any dtype)
    Outputs: output
    """

@overload
def digamma(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The derivative of `lgamma`. It is -inf at 0, and NaN at the other poles.

    Inputs: x (a float)
    Outputs: output
    Numbered: (x). It is inf at every pole.
    """
@overload
def digamma(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def dilation2d(x: _Input, weights: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Greyscale dilation: each window's largest x + weight, with `weights` [kernel..., channels].

    There may be any number of spatial axes. Padding never wins, and no result is below the dtype's
    lowest finite value.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), weights (an integer or a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    Numbered: (x, weights, rates, steps, i_args=[same, *rates_and_steps]). The dilations (`rates`) and the strides (`steps`) each have an entry for all four axes of `x`. They are two constant inputs, or else eight numbers.
    """
@overload
def dilation2d(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def divide(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / y`. For integers it is rounded toward zero, and dividing by zero is an error.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def divide_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `divide` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def divide_no_nan(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / y`, but 0 where y is 0.

    Inputs: x (a float or complex), y (a float or complex)
    Outputs: output
    """

@overload
def dot_product_attention(queries: _Input, keys: _Input, values: _Input, mask: _Input | None = None, *, scaled: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """The values, averaged for each query by the softmax of its products with the keys.

    The inputs and the result are [batch, features, positions], or have an axis of heads after the
    batch. If `scaled`, the products are divided by the root of the number of features. `mask` is
    [batch, keys], and false for a key to ignore.

    Inputs: queries (a float), keys (a float), values (a float), mask (bool)
    Arguments: scaled (bool)
    Outputs: output
    Numbered: (queries, keys, values, mask, i_args=[scaled, with_weights]). `with_weights` adds the weights as a second output.
    """
@overload
def dot_product_attention(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def dot_product_attention_bp(queries: _Input, keys: _Input, values: _Input, grad: _Input, mask: _Input | None = None, *, scaled: _Bool = True, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradient of `dot_product_attention` with respect to `queries` and `keys` and `values`.

    Inputs: queries (a float), keys (a float), values (a float), grad (a float), mask (bool)
    Arguments: scaled (bool)
    Numbered: i_args=[scaled]
    Outputs: queries_grad, keys_grad, values_grad
    """

def dot_product_attention_weights(queries: _Input, keys: _Input, mask: _Input | None = None, *, scaled: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """The weights of `dot_product_attention`, as [batch, ..., keys, queries].

    They sum to 1 over the keys.

    Inputs: queries (a float), keys (a float), mask (bool)
    Arguments: scaled (bool)
    Outputs: output
    """

def draw_bounding_boxes(images: _Input, boxes: _Input, colors: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """Images [batch, height, width, 1, 3 or 4] with the outlines of `boxes` [batch, boxes, 4].

    A box is (y1, x1, y2, x2), with 0 and 1 at the first and last pixels; one whose corners are in
    reverse order is not drawn. Boxes cycle through the rows of `colors`, by default a palette of
    ten.

    Inputs: images (a float), boxes (a float), colors (a float)
    Outputs: output
    """

@overload
def dropout(x: _Input, noise_shape: _Input | None = None, *, keep_prob: _Float, training: _Bool = True, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """`x / keep_prob` with probability `keep_prob`, and otherwise exactly 0.

    The mask has shape `noise_shape`, by default x's, and is broadcast to x. It depends on nothing
    but that shape, `keep_prob`, `seed` and `offset`. With `training=False` the result is x.

    >>> # keep_prob is the chance of keeping, not of dropping.
    >>> sdops.ops.dropout(np.ones(6), keep_prob=0.8, seed=1)
    array([0.  , 1.25, 1.25, 0.  , 1.25, 1.25])

    Inputs: x (a float), noise_shape (an integer)
    Arguments: keep_prob (float), training (bool), seed (seed), offset (int)
    Numbered: i_args=[seed], t_args=[keep_prob]
    Outputs: output
    """
@overload
def dropout(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def dropout_bp(x: _Input, grad: _Input, noise_shape: _Input | None = None, *, keep_prob: _Float, training: _Bool = True, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `dropout`: `grad / keep_prob` where it kept x.

    It needs the forward call's seed.

    >>> sdops.ops.dropout(np.ones(4), keep_prob=0.5, seed=1)
    array([0., 0., 2., 0.])
    >>> sdops.ops.dropout_bp(np.ones(4), [1, 2, 3, 4], keep_prob=0.5, seed=1)  # The same mask.
    array([0., 0., 6., 0.])

    Inputs: x (a float), grad (a float), noise_shape (an integer)
    Arguments: keep_prob (float), training (bool), seed (seed), offset (int)
    Numbered: i_args=[seed], t_args=[keep_prob]
    Outputs: output
    """
@overload
def dropout_bp(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def dynamic_bidirectional_rnn(x: _Input, w_x: _Input, w_h: _Input, b: _Input, reverse_w_x: _Input, reverse_w_h: _Input, reverse_b: _Input, h0: _Input | None = None, reverse_h0: _Input | None = None, lengths: _Input | None = None, *, time_major: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """`dynamic_rnn`, and a second layer that goes from each sequence's last step to its first.

    The states of both are in the order of x, and their widths may differ.

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), reverse_w_x (a float), reverse_w_h (a float), reverse_b (a float), h0 (a float), reverse_h0 (a float), lengths (an integer)
    Arguments: time_major (bool)
    Outputs: states, reverse_states, last, reverse_last
    Numbered: (*inputs, i_args=[time_major]). A lone eighth input is `lengths`.
    """
@overload
def dynamic_bidirectional_rnn(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def dynamic_partition(data: _Input, partitions: _Input, *, count: _Int, **options: Unpack[_Options]) -> Any:
    """The rows of `data` divided, in order, into `count` parts: row i goes to `partitions[i]`.

    `partitions` has the shape of the leading axes of `data`.

    Inputs: data (any dtype), partitions (an integer)
    Arguments: count (int)
    Numbered: i_args=[count]
    Outputs: *parts
    """
@overload
def dynamic_partition(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def dynamic_partition_bp(data: _Input, partitions: _Input, *grads: _Input, count: _Int, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `dynamic_partition` with respect to `data`, and a copy of `partitions`.

    `grads` holds the gradient of each part.

    Inputs: data (a float), partitions (an integer), grads (a float)
    Arguments: count (int)
    Numbered: i_args=[count]
    Outputs: data_grad, partitions
    """
@overload
def dynamic_partition_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def dynamic_quantize(x: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`x` quantised to uint8, with the scalar scale and zero point that span its elements and 0.

    The scale is that range divided by 255, or 1 if all of `x` is 0. It is NaN if any element is.

    Inputs: x (float32 or float64)
    Outputs: y, scale, zero_point
    """

@overload
def dynamic_rnn(x: _Input, w_x: _Input, w_h: _Input, b: _Input, h0: _Input | None = None, lengths: _Input | None = None, *, time_major: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`static_rnn` over x [B, T, I], giving states [B, T, U]. With `time_major`, T comes first.

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), h0 (a float), lengths (an integer)
    Arguments: time_major (bool)
    Outputs: states, last
    Numbered: (*inputs, i_args=[time_major]). A lone fifth input that is not a matrix is `lengths`.
    """
@overload
def dynamic_rnn(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def dynamic_stitch(*arrays: _Input, **options: Unpack[_Options]) -> _Array:
    """The rows of several data arrays merged into one array: `output[indices[k][i]] = data[k][i]`.

    The inputs are n arrays of indices, then n arrays of data. Each array of indices has the shape
    of the leading axes of its data. If an index is repeated, the last row wins. The output's length
    is the largest index plus 1, and a row that no index names is 0.

    Inputs: arrays (any dtype)
    Outputs: output
    """

def einsum(*arrays: _Input, equation: str, **options: Unpack[_Options]) -> _Array:
    """The sum of products that `equation` describes, such as "bij,bjk->bik".

    A letter names an axis, and "..." stands for all the unnamed axes; sizes of 1 broadcast. Axes
    that the result lacks are summed over. A letter repeated in an input takes its diagonal, and a
    letter repeated in the result makes a diagonal. Without "->", the result has "..." and then the
    letters that appear once, in alphabetical order, capitals first.

    >>> # The arrays come first.
    >>> sdops.ops.einsum([[1.0, 2.0], [3.0, 4.0]], [1.0, 10.0], equation="ij,j->i")
    array([21., 43.], dtype=float32)

    Inputs: arrays (an integer or a float or complex)
    Arguments: equation (string)
    Outputs: output
    """

def einsum_bp(*arrays: _Input, grad: _Input, equation: str, **options: Unpack[_Options]) -> Any:
    """The gradient of `einsum` for each of its arrays.

    >>> sdops.ops.einsum_bp([1.0, 2.0], [3.0, 4.0], grad=10.0, equation="i,i->")
    (array([30., 40.], dtype=float32), array([10., 20.], dtype=float32))

    Inputs: arrays (a float), grad (a float)
    Arguments: equation (string)
    Outputs: *grads
    """

def elu(x: _Input, *, alpha: _Float = 1.0, **options: Unpack[_Options]) -> _Array:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Inputs: x (a float)
    Arguments: alpha (float)
    Numbered: t_args=[alpha]
    Outputs: output
    """

def elu_bp(x: _Input, grad: _Input, *, alpha: _Float = 1.0, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `elu` at its input `x`. The slope is 1 where x is 0 or more, and `alpha * exp(x)` elsewhere.

    Inputs: x (a float), grad (a float)
    Arguments: alpha (float)
    Numbered: t_args=[alpha]
    Outputs: output
    """

@overload
def embedding_lookup(table: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The rows of `table` that `ids` number, in the shape `ids.shape + table.shape[1:]`.

    Inputs: table (any dtype), ids (an integer)
    Outputs: output
    Numbered: (table, ids, *more, i_args=[_]). With more than two inputs, the last holds the ids and each of the others is a row.
    """
@overload
def embedding_lookup(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def encode_base64(x: _Input, *, pad: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Each string in URL-safe base64, which has "-" and "_". With `pad`, it may end in "=".

    Inputs: x (string)
    Arguments: pad (bool)
    Outputs: output
    """

@overload
def encode_bitmap(x: _Input, *, threshold: _Float, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`x` with its large elements moved toward 0, two bits for each element, and how many moved.

    An element of magnitude `threshold` or more, rounded to float32, moves by that much. Any other
    at or below `-threshold / 2` moves by half of it. `encoded` is int32: the size n of x twice, the
    threshold's bits and 1, and then `n // 16 + 1` words. Bit i of word k marks a full move of
    element `16 * k + i` in row-major order, and bit `16 + i` marks a move from below 0.

    Inputs: x (a float)
    Arguments: threshold (float)
    Numbered: t_args=[threshold]
    Outputs: residual, encoded, count
    """
@overload
def encode_bitmap(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

def encode_raw(x: _Input, **options: Unpack[_Options]) -> _Array:
    """A string of the little-endian bytes of each vector along the last axis of `x`.

    Inputs: x (any dtype)
    Outputs: output
    """

@overload
def encode_threshold(x: _Input, *, threshold: _Float, limit: _Int | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`x` with its large elements moved toward 0 by `threshold`, and a list of those moves.

    An element is large if its magnitude is at least `threshold`, rounded to float32. Only the first
    `limit` of them move, and none if that would be fewer than two. `encoded` is int32: the number
    of moves, the size of x, the threshold's bits and 0, and then the row-major position of each
    element that moved, counted from 1 and with the element's sign.

    Inputs: x (a float)
    Arguments: threshold (float), limit (int)
    Numbered: i_args=[limit], t_args=[threshold]
    Outputs: residual, encoded
    """
@overload
def encode_threshold(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

def ensure_shape(x: _Input, *, shape: _Int | Iterable[_Int], **options: Unpack[_Options]) -> _Array:
    """`x` itself, which must have this shape. A size of -1 matches any size.

    Inputs: x (any dtype)
    Arguments: shape (ints)
    Outputs: output
    """

def eq_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`equals(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def equals(x: _Input, y: _Input, *, require_broadcast: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """`x == y`. Without `require_broadcast`, shapes that do not broadcast give a single False.

    Inputs: x (any dtype), y (any dtype)
    Arguments: require_broadcast (bool)
    Outputs: output
    """

def erf(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The error function.

    Inputs: x (a float)
    Outputs: output
    """

def erfc(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`1 - erf(x)`, accurate for large x.

    Inputs: x (a float)
    Outputs: output
    """

def erfinv(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The inverse of `erf`.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def evaluate_reduction_shape(shape: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, as_matrix: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The shape, as int64, that reducing an array of `shape` along `axes` gives.

    The default is all axes. With `keep_dims` they stay, with size 1. `as_matrix` pads a shorter
    result to two sizes with ones: a vector is a row if axis 0 was reduced, and otherwise a column.

    Inputs: shape (an integer), axes (an integer)
    Arguments: keep_dims (bool), as_matrix (bool)
    Outputs: output
    Numbered: (shape, axes, b_args=[keep_dims, as_matrix]). Empty `axes` stand for all.
    """
@overload
def evaluate_reduction_shape(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def exp(x: _Input, **options: Unpack[_Options]) -> _Array:
    """e to the power x.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def expand_dims(x: _Input, axis: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` with a new axis of size 1, which is at `axis` in the result.

    Inputs: x (any dtype), axis (an integer)
    Numbered: i_args=[axis]
    Outputs: output
    """
@overload
def expand_dims(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def expint(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The exponential integral, Ei.

    Inputs: x (a float)
    Outputs: output
    """

def expm1(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`exp(x) - 1`, accurate near 0.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def extract_image_patches(x: _Input, *, kernel: _Int | Iterable[_Int], strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Each window of `x`, as [kernel..., channels] flattened into the channel axis.

    `kernel` has an entry for each spatial axis, of which there may be any number. Padding is 0.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (any dtype)
    Arguments: kernel (ints), strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    Synonyms: extract_patches
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, dilation_height, dilation_width, same]). The padding is "same" or "valid".
    """
@overload
def extract_image_patches(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
extract_patches = extract_image_patches

@overload
def eye(rows: _Input, columns: _Input | None = None, batch: _Input | None = None, *, dtype: DTypeLike | int = 'float32', **options: Unpack[_Options]) -> _Array:
    """The identity matrix, square without `columns`. `batch` is a shape of leading axes.

    Inputs: rows (an integer), columns (an integer), batch (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (*sizes, i_args=[*numbers], t_args=[code], d_args=[dtype]). The inputs, or else the numbers, are rows, columns and the batch. `code` is a dtype's.
    """
@overload
def eye(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def fake_quant_with_min_max_vars(x: _Input, low: _Input, high: _Input, *, num_bits: _Int = 8, narrow_range: _Bool = False, by_reciprocal: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` rounded, halves up, to 2 ** `num_bits` evenly spaced levels from `low` to `high`.

    The levels are shifted so that one is exactly 0, and `narrow_range` makes them one fewer. The
    bounds are scalars, or vectors along the last axis; where both are 0, so is the result.
    `by_reciprocal` multiplies by the step's reciprocal in place of dividing by the step, which can
    round a near tie the other way.

    Inputs: x (a float), low (a float), high (a float)
    Arguments: num_bits (int), narrow_range (bool), by_reciprocal (bool)
    Outputs: output
    Synonyms: fake_quant_with_min_max_vars_per_channel, fake_quant_with_min_max_args, fake_quant_with_min_max_args_per_channel
    Numbered: (x, low, high, i_args=[num_bits], t_args=[low, high], b_args=[narrow_range]). A bound of one element serves every channel.
    """
@overload
def fake_quant_with_min_max_vars(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
fake_quant_with_min_max_vars_per_channel = fake_quant_with_min_max_vars
fake_quant_with_min_max_args = fake_quant_with_min_max_vars
fake_quant_with_min_max_args_per_channel = fake_quant_with_min_max_vars

def fft(x: _Input, lengths: _Input | None = None, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The discrete Fourier transform, unscaled.

    `axes` defaults to the last axes, as many as there are `lengths`, or else to the last alone. `lengths` are the signal's lengths along those axes; x is cut, or padded with zeros, to suit.

    Inputs: x (a float or complex), lengths (an integer), axes (an integer)
    Outputs: output
    """

@overload
def fill(shape: _Input, value: _Input, **options: Unpack[_Options]) -> _Array:
    """An array of `shape` that holds the scalar `value` everywhere, in value's dtype.

    Inputs: shape (an integer), value (any dtype)
    Outputs: output
    Numbered: (shape, value, i_args=[integer], t_args=[real]). Without `value`, it is `real` as float32, or else `integer` as int32.
    """
@overload
def fill(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def fill_as(x: _Input, value: _Input, **options: Unpack[_Options]) -> _Array:
    """The scalar `value` everywhere, in the shape and dtype of `x`.

    Inputs: x (any dtype), value (any dtype)
    Outputs: output
    Numbered: (x, value, i_args=[value], t_args=[value]). The value is cast to the dtype of `x`.
    """
@overload
def fill_as(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def flatten(*arrays: _Input, order: Literal['row_major', 'column_major'] = 'row_major', **options: Unpack[_Options]) -> _Array:
    """The elements of all the arrays in one vector, each array's in this `order`.

    Inputs: arrays (any dtype)
    Arguments: order ('row_major' or 'column_major')
    Outputs: output
    Numbered: (*arrays, i_args=[letter]). The order is 99, the code of "c", for row-major, and 102, that of "f", for column-major.
    """
@overload
def flatten(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def flatten_2d(x: _Input, *, axis: _Int = 1, **options: Unpack[_Options]) -> _Array:
    """`x` as a matrix: the axes before `axis` give the rows, and the others the columns.

    Inputs: x (any dtype)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def floordiv(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`floor(x / y)`. It is exact for integers, where dividing by zero is an error.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def floordiv_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradients of `floordiv`, summed to the inputs' shapes. Both are zeros.

    Inputs: x (an integer or a float), y (an integer or a float), grad (an integer or a float)
    Outputs: x_grad, y_grad
    """

def fresnel_cos(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The integral of `cos(pi * t**2 / 2)` from 0 to x.

    Inputs: x (a float)
    Outputs: output
    """

def fresnel_sin(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The integral of `sin(pi * t**2 / 2)` from 0 to x.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def fused_batch_norm(x: _Input, scale: _Input, offset: _Input, running_mean: _Input | None = None, running_variance: _Input | None = None, *, epsilon: _Float = 1e-05, momentum: _Float = 0.0, unbiased: _Bool = True, axis: _Int = -1, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array]:
    """A training step of `batchnorm`: `x` is normalised by its own mean and variance.

    A running statistic becomes momentum * itself + (1 - momentum) * the batch's, and is needed only
    if `momentum` is not 0. With `unbiased`, the running variance is updated with the batch's
    variance times n / (n - 1).

    Inputs: x (a float), scale (a float), offset (a float), running_mean (a float), running_variance (a float)
    Arguments: epsilon (float), momentum (float), unbiased (bool), axis (int)
    Outputs: output, running_mean, running_variance, mean, variance
    Numbered: (x, scale, offset, running_mean, running_variance, i_args=[channels_first, training], t_args=[epsilon]). With `i_args`, the outputs are the result and the batch's mean and unbiased variance. Unless it is `training`, the running statistics normalise `x`, and the last two outputs are zeros. `epsilon` is then 0.001 by default, and at least 1.001e-5.
    """
@overload
def fused_batch_norm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def gather(x: _Input, indices: _Input, axis: _Input | None = None, *, batch_dims: _Int = 0, wrap_negative: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The slices of `x` at `indices` along `axis`.

    In the output's shape, the shape of `indices` replaces that axis. The first `batch_dims` axes of
    x and of `indices` are a shared batch, whose members each have their own indices; a negative
    `batch_dims` counts from the rank of `indices`. `axis` is by default the first after the batch.
    An index that is out of range is an error. Negative indices are out of range, unless
    `wrap_negative` counts them from the end.

    Inputs: x (any dtype), indices (an integer), axis (an integer)
    Arguments: batch_dims (int), wrap_negative (bool)
    Outputs: output
    Numbered: (x, indices, axis, i_args=[axis, *chosen], b_args=[_]). Without `indices`, they are the numbers after the axis. A single one removes the axis.
    """
@overload
def gather(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def gather_elements(x: _Input, indices: _Input, *, axis: _Int = 0, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The elements of `x` that `indices` picks along `axis`, as in `np.take_along_axis`.

    So along axis 0, `output[i, j] = x[indices[i, j], j]`. `indices` has x's rank, and is no larger
    on the other axes.

    An index outside its axis is an error, unless `ignore_bad_indices` makes it give zeros. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: x (any dtype), indices (an integer)
    Arguments: axis (int), wrap_negative (bool), ignore_bad_indices (bool)
    Outputs: output
    """

@overload
def gather_list(entries: Any, indices: _Input, *, element_shape: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """The entries at a vector of `indices`, which must have one shape, along a new first axis.

    Inputs: entries (a list, any dtype), indices (an integer), element_shape (an integer)
    Outputs: output
    Synonyms: pick_list
    Numbered: (entries, indices, i_args=[*indices]). The indices may be a row or a column.
    """
@overload
def gather_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
pick_list = gather_list

def gather_list_bp(grad: _Input, indices: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `gather_list`'s list: entry `indices[i]` is the sum of its rows `grad[i]`.

    Inputs: grad (a float), indices (an integer)
    Outputs: output
    """

def gather_nd(x: _Input, indices: _Input, *, batch_dims: _Int = 0, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The slices of `x` whose coordinates are the vectors along the last axis of `indices`.

    The first `batch_dims` axes of x and of `indices` are one batch, and the coordinates are those
    of the axes after it.

    An index outside its axis is an error, unless `ignore_bad_indices` makes it give zeros. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: x (any dtype), indices (an integer)
    Arguments: batch_dims (int), wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_]
    Outputs: output
    """

def gelu(x: _Input, *, approximate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x * (1 + erf(x / sqrt(2))) / 2`.

    If `approximate`, `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` stands in for the erf.

    Inputs: x (a float)
    Arguments: approximate (bool)
    Outputs: output
    """

def gelu_bp(x: _Input, grad: _Input, *, approximate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `gelu` at its input `x`. The slope is `cdf(x) + x * pdf(x)` of the normal distribution, or its approximation.

    Inputs: x (a float), grad (a float)
    Arguments: approximate (bool)
    Outputs: output
    """

def get_seed(**options: Unpack[_Options]) -> _Array:
    """The seed that was last set or, if none was, the one taken from the operating system.

    >>> _ = sdops.ops.set_seed(7)
    >>> int(sdops.ops.get_seed())
    7

    Outputs: output
    """

def greater(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x > y`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def greater_equal(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x >= y`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def grid_sample(x: _Input, grid: _Input, *, method: Literal['linear', 'nearest', 'cubic'] = 'linear', border: Literal['zeros', 'edge', 'reflect'] = 'zeros', align_corners: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` [batch, spatial..., channels] at the points of `grid` [batch, points..., coordinates].

    The result is [batch, points..., channels]; with `channels_first`, both it and `x` have their
    channels after the batch. A point has a coordinate for each spatial axis, the last axis first,
    as in (x, y). -1 and 1 are the outer edges of the first and last elements or, with
    `align_corners`, their centres. `border` says what lies beyond, and "reflect" mirrors at -1
    and 1. "nearest" takes the even element on a tie, and "cubic" has the coefficient -0.75.
    A point that is not finite gives NaN.

    Inputs: x (a float), grid (a float)
    Arguments: method ('linear' or 'nearest' or 'cubic'), border ('zeros' or 'edge' or 'reflect'), align_corners (bool), channels_first (bool)
    Outputs: output
    """

def grid_sample_bp(x: _Input, grid: _Input, grad: _Input, *, method: Literal['linear', 'nearest', 'cubic'] = 'linear', border: Literal['zeros', 'edge', 'reflect'] = 'zeros', align_corners: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `grid_sample` with respect to `x` and `grid`.

    A point that is not finite passes none back.

    Inputs: x (a float), grid (a float), grad (a float)
    Arguments: method ('linear' or 'nearest' or 'cubic'), border ('zeros' or 'edge' or 'reflect'), align_corners (bool), channels_first (bool)
    Outputs: x_grad, grid_grad
    """

def gru(x: _Input, h: _Input, w_x: _Input, w_h: _Input, b: _Input, **options: Unpack[_Options]) -> _Array:
    """Every state [T, B, U] of a gated recurrent unit over x [T, B, I], from the state h [B, U].

    `x[t] @ w_x + b` is cut into the blocks of columns xr, xu and xc, and `h @ w_h` into hr, hu and
    hc. Unlike in `gruCell`, the reset gate applies after the product.

        u = sigmoid(xu + hu);  h = u * h + (1 - u) * tanh(xc + sigmoid(xr + hr) * hc)

    Inputs: x (a float), h (a float), w_x (a float), w_h (a float), b (a float)
    Outputs: output
    """

def gruCell(x: _Input, h: _Input, w_ru: _Input, w_c: _Input, b_ru: _Input, b_c: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """One step of a gated recurrent unit, from x [B, I] and the state h [B, U].

    With `[a, b]` joining columns, the reset and update gates, the candidate and the new state are

        [r, u] = sigmoid([x, h] @ w_ru + b_ru)
        c = tanh([x, r * h] @ w_c + b_c)
        h = u * h + (1 - u) * c

    Inputs: x (a float), h (a float), w_ru (a float), w_c (a float), b_ru (a float), b_c (a float)
    Outputs: r, u, c, h
    Synonyms: gru_cell
    """
gru_cell = gruCell

def gruCell_bp(x: _Input, h: _Input, w_ru: _Input, w_c: _Input, b_ru: _Input, b_c: _Input, grad_r: _Input, grad_u: _Input, grad_c: _Input, grad_h: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array]:
    """The gradients of `gruCell`'s inputs, from the gradients of its outputs.

    Pass zeros as the gradient of an unused output.

    Inputs: x (a float), h (a float), w_ru (a float), w_c (a float), b_ru (a float), b_c (a float), grad_r (a float), grad_u (a float), grad_c (a float), grad_h (a float)
    Outputs: x_grad, h_grad, w_ru_grad, w_c_grad, b_ru_grad, b_c_grad
    Synonyms: gru_cell_bp
    """
gru_cell_bp = gruCell_bp

def gru_bp(x: _Input, h: _Input, w_x: _Input, w_h: _Input, b: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array]:
    """The gradient of `gru` with respect to `x` and `h` and `w_x` and `w_h` and `b`.

    Inputs: x (a float), h (a float), w_x (a float), w_h (a float), b (a float), grad (a float)
    Outputs: x_grad, h_grad, w_x_grad, w_h_grad, b_grad
    """

def gt_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`greater(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def gte_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`greater_equal(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def hardsigmoid(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`clip(0.2 * x + 0.5, 0, 1)`. PyTorch and Keras 3 have a slope of 1/6 instead.

    Inputs: x (a float)
    Outputs: output
    """

def hardsigmoid_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `hardsigmoid` at its input `x`. The slope is 0.2 from -2.5 to 2.5, ends included, and 0 elsewhere.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

def hardtanh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`clip(x, -1, 1)`.

    Inputs: x (a float)
    Outputs: output
    """

def hardtanh_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `hardtanh` at its input `x`. The slope is 1 from -1 to 1, ends included, and 0 elsewhere.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

def hashcode(x: _Input, **options: Unpack[_Options]) -> _Array:
    """An int64 hash of the elements of `x` in row-major order. Its shape plays no part.

    Each element becomes an integer v: an integer's value, a float64's bits, or another float's
    float32 bits as a signed integer. Each block of 32 is hashed by `r = 31 * r + v`, which starts
    from r = 1 and wraps. The blocks' hashes are hashed in the same way until one is left. An empty
    x gives 1. The hash is not cryptographic.

    Inputs: x (an integer or a float)
    Outputs: output
    """

@overload
def hinge_loss(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> _Array:
    """`max(0, 1 - (2 * labels - 1) * logits)`, for labels of 0 and 1.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: output
    Numbered: (logits, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def hinge_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def hinge_loss_grad(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `hinge_loss`, with respect to its three inputs.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: logits_grad, weights_grad, labels_grad
    Numbered: (logits, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def hinge_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def histogram(x: _Input, *, bins: _Int, **options: Unpack[_Options]) -> _Array:
    """The int64 counts of `x` in `bins` of equal width, from its minimum to its maximum.

    The last bin includes its upper edge. A constant x falls in the first bin. x must be finite.

    Inputs: x (an integer or a float)
    Arguments: bins (int)
    Numbered: i_args=[bins]
    Outputs: output
    """
@overload
def histogram(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def histogram_fixed_width(x: _Input, limits: _Input, bins: _Input, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """The counts of `x` in `bins` of equal width, from `limits[0]` to `limits[1]`.

    A value beyond the limits counts in the nearest bin. NaN is an error.

    Inputs: x (an integer or a float), limits (an integer or a float), bins (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    Numbered: (x, limits, bins, i_args=[bins], d_args=[dtype]). There are 100 bins by default, and the limits may be a row or a column.
    """
@overload
def histogram_fixed_width(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def hsv_to_rgb(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The inverse of `rgb_to_hsv`. A hue outside [0, 1] does not wrap.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

@overload
def huber_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', delta: _Float = 1.0, **options: Unpack[_Options]) -> _Array:
    """Half the squared error where the error is at most `delta`, and linear in it beyond.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), delta (float)
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode], t_args=[delta]). `mode` is the position of `reduction` among its choices.
    """
@overload
def huber_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def huber_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', delta: _Float = 1.0, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `huber_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), delta (float)
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode], t_args=[delta]). `mode` is the position of `reduction` among its choices.
    """
@overload
def huber_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def identity(x: Any, **options: Unpack[_Options]) -> Any:
    """`x` itself.

    Inputs: x (any value, any dtype)
    Outputs: output
    Synonyms: linear, order
    """
linear = identity
order = identity

def identity_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `identity`, which is `grad` itself.

    Inputs: x (a float), grad (a float)
    Outputs: output
    Synonyms: LinearGrad
    """
LinearGrad = identity_bp

def identity_n(*arrays: Any, **options: Unpack[_Options]) -> Any:
    """The arrays themselves, whose shapes and dtypes may differ.

    Inputs: arrays (any value, any dtype)
    Outputs: *outputs
    """

def if_else(predicate: _Input, *operands: Any, then_branch: Graph, else_branch: Graph, **options: Unpack[_Options]) -> Any:
    """The outputs of `then_branch` if the scalar `predicate` holds, else those of `else_branch`.

    Both graphs take all the operands, and only one runs. Their outputs must agree in dtype.

    Inputs: predicate (bool), operands (any value, any dtype)
    Arguments: then_branch (graph), else_branch (graph)
    Outputs: *outputs
    """

def ifft(x: _Input, lengths: _Input | None = None, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The inverse of `fft`.

    `axes` defaults to the last axes, as many as there are `lengths`, or else to the last alone. `lengths` are the signal's lengths along those axes; x is cut, or padded with zeros, to suit.

    Inputs: x (a float or complex), lengths (an integer), axes (an integer)
    Outputs: output
    """

def igamma(a: _Input, x: _Input, **options: Unpack[_Options]) -> _Array:
    """The regularised lower incomplete gamma function, for a > 0 and x >= 0. It is 0 at x = 0.

    Inputs: a (a float), x (a float)
    Outputs: output
    """

def igammac(a: _Input, x: _Input, **options: Unpack[_Options]) -> _Array:
    """`1 - igamma(a, x)`, accurate where it is small.

    Inputs: a (a float), x (a float)
    Outputs: output
    """

@overload
def im2col(x: _Input, kernel: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), fill_value: _Float = 0.0, **options: Unpack[_Options]) -> _Array:
    """The windows of `x` [batch, channels, spatial...] as [batch, channels, kernel..., windows...].

    `kernel` has an entry for each spatial axis. Padding is `fill_value`.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), kernel (an integer)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), fill_value (float)
    Outputs: output
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode], t_args=[fill_value]). With `padding_mode` 1 there are ceil(size / stride) windows, which start at the pads.
    """
@overload
def im2col(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def im2col_bp(x: _Input, kernel: _Input, grad: _Input, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), fill_value: _Float = 0.0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `im2col` with respect to `x`.

    Inputs: x (a float), kernel (an integer), grad (a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), fill_value (float)
    Outputs: x_grad
    Numbered: (x, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode]). The numbers are those of `im2col`.
    """
@overload
def im2col_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def imag(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The imaginary part of x.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

@overload
def in_top_k(predictions: _Input, targets: _Input, k: _Input, **options: Unpack[_Options]) -> _Array:
    """For each row of `predictions`, whether fewer than `k` classes score above its target class.

    The result is false for a target that is out of range, and for a row that holds NaN or an
    infinity.

    Inputs: predictions (a float), targets (an integer), k (an integer)
    Numbered: i_args=[k]
    Outputs: output
    """
@overload
def in_top_k(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def integer_conv(x: _Input, weights: _Input, x_zero_point: _Input | None = None, weights_zero_point: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), groups: _Int | None = None, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The `conv` of `x - x_zero_point` with `weights - weights_zero_point`, summed in int32.

    The zero point of `x` is a scalar, which the padding holds too. That of the weights broadcasts
    to their shape, so a vector has an entry for each filter. Sums are exact, or else wrap.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (int8 or uint8), weights (int8 or uint8), x_zero_point (int8 or uint8), weights_zero_point (int8 or uint8)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), groups (int), channels_first (bool)
    Outputs: output
    """

def integer_matmul(a: _Input, b: _Input, a_zero_point: _Input | None = None, b_zero_point: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The `matmul` of `a - a_zero_point` and `b - b_zero_point`, summed exactly in int32.

    Each zero point broadcasts to its operand's shape. A sum that int32 cannot hold wraps.

    >>> a, b = np.uint8([[200, 100]]), np.int8([[100], [2]])
    >>> sdops.ops.integer_matmul(a, b, np.uint8(100))  # 100 * 100 + 0 * 2
    array([[10000]], dtype=int32)

    Inputs: a (int8 or uint8), b (int8 or uint8), a_zero_point (int8 or uint8), b_zero_point (int8 or uint8)
    Outputs: output
    """

@overload
def invert_permutation(permutation: _Input, **options: Unpack[_Options]) -> _Array:
    """The permutation that undoes this one: `output[permutation[i]] = i`.

    Inputs: permutation (an integer)
    Outputs: output
    Numbered: (permutation). The permutation may be a row or a column, and of floats. The result is like it.
    """
@overload
def invert_permutation(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def irfft(x: _Input, lengths: _Input | None = None, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The inverse of `rfft`. Along the last of `axes`, m terms give a signal of length 2 * (m - 1) by default.

    `axes` defaults to the last axes, as many as there are `lengths`, or else to the last alone. `lengths` are the signal's lengths along those axes; x is cut, or padded with zeros, to suit.

    Inputs: x (complex), lengths (an integer), axes (an integer)
    Outputs: output
    """

def is_finite(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether x is neither infinite nor NaN.

    Inputs: x (a float)
    Outputs: output
    """

def is_inf(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether x is infinite, of either sign.

    Inputs: x (a float)
    Outputs: output
    """

def is_nan(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether x is NaN.

    Inputs: x (a float)
    Outputs: output
    """

def is_non_decreasing(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether each element, in row-major order, is at least the one before.

    Inputs: x (an integer or a float)
    Outputs: output
    """

def is_numeric_tensor(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether `x` holds numbers, and not booleans or strings.

    Inputs: x (any dtype)
    Outputs: output
    """

def is_strictly_increasing(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether each element, in row-major order, is greater than the one before.

    Inputs: x (an integer or a float)
    Outputs: output
    """

def is_variable_set(variable: Any, **options: Unpack[_Options]) -> Any:
    """Whether a variable has a value. For a plain array, the result is true.

    Inputs: variable (a variable, any dtype)
    Outputs: output
    """

@overload
def ismax(x: _Input, *, axes: _Int | Iterable[_Int] | None = None, **options: Unpack[_Options]) -> _Array:
    """1 at the largest element along `axes`, by default all, and 0 elsewhere, in the dtype of `x`.

    The first in row-major order wins a tie, and NaN is the largest.

    Inputs: x (an integer or a float or bool)
    Arguments: axes (ints)
    Outputs: output
    Synonyms: IsMax
    Numbered: (x, i_args=[*axes]). A scalar gives 1, whatever the axes.
    """
@overload
def ismax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
IsMax = ismax

def join_lists(first: Any, second: Any, **options: Unpack[_Options]) -> Any:
    """The entries of one list, and then those of another.

    Inputs: first (a list, any dtype), second (a list, any dtype)
    Outputs: output
    """

def join_lists_bp(grad: Any, size: _Input, **options: Unpack[_Options]) -> Any:
    """The gradients of `join_lists`'s two lists, the first of which has `size` entries.

    Inputs: grad (a list, a float), size (an integer)
    Outputs: first_grad, second_grad
    """

def keyed_gamma(shape: _Input, key: _Input, alpha: _Input, **options: Unpack[_Options]) -> _Array:
    """`random_gamma`, seeded by the integers in `key`.

    `shape` is that of the whole result, and must end in alpha's.

    >>> # `shape` includes the shape of alpha.
    >>> sdops.ops.keyed_gamma([5, 2], [7, 0], [1.0, 9.0]).shape
    (5, 2)

    Inputs: shape (an integer), key (an integer), alpha (a float)
    Outputs: output
    """

def keyed_multinomial(logits: _Input, num_samples: _Input, key: _Input, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """`random_multinomial`, seeded by the integers in `key`.

    >>> # Logits, not probabilities.
    >>> sdops.ops.keyed_multinomial(np.log([[0.25, 0.75]]), 12, [7, 0])
    array([[1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 1, 1]])

    Inputs: logits (a float), num_samples (an integer), key (an integer)
    Arguments: dtype (dtype)
    Outputs: output
    """

def keyed_poisson(shape: _Input, key: _Input, rate: _Input, *, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """`random_poisson`, seeded by the integers in `key`.

    `shape` is that of the whole result, and must end in rate's.

    >>> # `shape` includes that of rate.
    >>> sdops.ops.keyed_poisson([3, 2], [7, 0], [1.0, 100.0]).tolist()
    [[1.0, 102.0], [0.0, 96.0], [0.0, 92.0]]

    Inputs: shape (an integer), key (an integer), rate (an integer or a float)
    Arguments: dtype (dtype)
    Outputs: output
    """

def keyed_shuffle(x: _Input, key: _Input, **options: Unpack[_Options]) -> _Array:
    """`random_shuffle`, seeded by the integers in `key`.

    >>> sdops.ops.keyed_shuffle([1, 2, 3, 4, 5], [7, 0]).tolist()  # One key always gives one order.
    [4, 5, 1, 3, 2]

    Inputs: x (any dtype), key (an integer)
    Outputs: output
    """

@overload
def knn_mindistance(point: _Input, lowest: _Input, highest: _Input, **options: Unpack[_Options]) -> _Array:
    """The Euclidean distance from `point` to the box between the corners `lowest` and `highest`.

    It is 0 inside the box. The inputs have one shape.

    Inputs: point (a float), lowest (a float), highest (a float)
    Outputs: output
    Numbered: (point, lowest, highest). The inputs need only have one size.
    """
@overload
def knn_mindistance(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def l2_loss(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Half the sum of the squares of all elements.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def layer_norm(x: _Input, scale: _Input | None = None, offset: _Input | None = None, *, axes: _Int | Iterable[_Int] = (-1,), epsilon: _Float = 1e-05, **options: Unpack[_Options]) -> _Array:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, by the statistics over `axes`.

    `scale` and `offset` broadcast to the shape of `x`.

    Inputs: x (a float), scale (a float), offset (a float)
    Arguments: axes (ints), epsilon (float)
    Outputs: output
    Numbered: (x, scale, offset, i_args=[*axes], t_args=[epsilon], b_args=[channels_first]). With `axes`, a vector `scale` and its `offset` lie along axis 1, or along the last if `channels_first` is false. Unless `epsilon` is given, they then apply to `standardize` of `x`.
    """
@overload
def layer_norm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def layer_norm_bp(x: _Input, grad: _Input, scale: _Input | None = None, offset: _Input | None = None, *, axes: _Int | Iterable[_Int] = (-1,), epsilon: _Float = 1e-05, **options: Unpack[_Options]) -> Any:
    """The gradient of `layer_norm` with respect to `x` and `scale` and `offset`.

    Inputs: x (a float), grad (a float), scale (a float), offset (a float)
    Arguments: axes (ints), epsilon (float)
    Outputs: *gradients
    Numbered: (x, scale, offset, grad, i_args=[*axes], t_args=[epsilon], b_args=[channels_first]). The numbers are those of `layer_norm`. `grad` is the last input, with an offset or not.
    """
@overload
def layer_norm_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def less(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x < y`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def less_equal(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x <= y`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def lgamma(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The logarithm of the magnitude of the gamma function. It is inf at the poles.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def lin_space(start: _Input, stop: _Input, count: _Input, **options: Unpack[_Options]) -> _Array:
    """`count` evenly spaced numbers, of which the first is `start` and the last is `stop`.

    Inputs: start (a float), stop (a float), count (an integer)
    Outputs: output
    Numbered: (start, stop, count, i_args=[count], t_args=[start, stop], d_args=[dtype]). Only the first element of each input is read.
    """
@overload
def lin_space(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def listdiff(x: _Input, y: _Input, *, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The elements of the vector `x` that equal none of `y`, in order, and where they are in x.

    Inputs: x (any dtype), y (any dtype)
    Arguments: index_dtype (dtype)
    Numbered: d_args=[index_dtype]
    Outputs: values, indices
    """

def log(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The natural logarithm of x.

    Inputs: x (a float or complex)
    Outputs: output
    """

@overload
def log_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', epsilon: _Float = 1e-07, **options: Unpack[_Options]) -> _Array:
    """The binary cross entropy of probabilities. `epsilon` is added inside both logarithms.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), epsilon (float)
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode], t_args=[epsilon]). `mode` is the position of `reduction` among its choices.
    """
@overload
def log_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def log_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', epsilon: _Float = 1e-07, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `log_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), epsilon (float)
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode], t_args=[epsilon]). `mode` is the position of `reduction` among its choices.
    """
@overload
def log_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def log_matrix_determinant(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The logarithm of the magnitude of each determinant. A zero pivot gives -inf.

    >>> # The determinant is -10.
    >>> sdops.ops.log_matrix_determinant(np.array([[0.0, 2.0], [5.0, 0.0]])).round(3).item()
    2.303

    Inputs: x (a float)
    Outputs: output
    """

@overload
def log_poisson_loss(log_predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', full: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The negative log likelihood of counts: `exp(log_predictions) - labels * log_predictions`.

    `full` adds Stirling's approximation of `log(labels!)` where a label is not 0.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: log_predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), full (bool)
    Outputs: output
    Numbered: (log_predictions, weights, labels, i_args=[mode, full]). `mode` is the position of `reduction` among its choices.
    """
@overload
def log_poisson_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def log_poisson_loss_grad(log_predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', full: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `log_poisson_loss`, with respect to its three inputs.

    Inputs: log_predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), full (bool)
    Outputs: log_predictions_grad, weights_grad, labels_grad
    Numbered: (log_predictions, weights, labels, i_args=[mode, full]). `mode` is the position of `reduction` among its choices.
    """
@overload
def log_poisson_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def log_softmax(x: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The logarithm of `softmax`, which stays finite where that underflows.

    Inputs: x (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def log_softmax_bp(x: _Input, grad: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The gradient of `log_softmax` with respect to `x`.

    Inputs: x (a float), grad (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: x_grad
    """

def logdet(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The logarithm of the determinant of each positive definite matrix. Any other is an error.

    Only the lower triangle is read.

    >>> sdops.ops.logdet(np.array([[2.0, 1.0], [1.0, 2.0]])).round(3).item()  # log(3)
    1.099

    Inputs: x (a float)
    Outputs: output
    """

def lookup(x: _Input, keys: _Input, values: _Input | None = None, default: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`values[i]` for each element of `x` that equals `keys[i]`, and `default` for the others.

    `keys` is a vector of strings or numbers. Of equal keys the last counts, and NaN matches NaN.
    `values` may have further axes. Without `values`, the output is i itself, as int64, and
    `default` is -1 unless given. With `values`, it is 0 or the empty string unless given. `default`
    broadcasts to the output. A graph builds its table for constant keys once.

    Inputs: x (an integer or a float or string), keys (an integer or a float or string), values (any dtype), default (any dtype)
    Outputs: output
    """

def lrelu(x: _Input, *, alpha: _Float = 0.01, **options: Unpack[_Options]) -> _Array:
    """`x` where it is positive, and `alpha * x` elsewhere.

    Inputs: x (a float)
    Arguments: alpha (float)
    Numbered: t_args=[alpha]
    Outputs: output
    Synonyms: leaky_relu
    """
leaky_relu = lrelu

@overload
def lrelu_bp(x: _Input, grad: _Input, *, alpha: _Float = 0.01, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `lrelu` at its input `x`. The slope is 1 where x is positive, and `alpha` elsewhere.

    Inputs: x (a float), grad (a float)
    Arguments: alpha (float)
    Outputs: output
    Numbered: (x, grad, t_args=[alpha]). The slope at 0 is 1.
    """
@overload
def lrelu_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def lrn(x: _Input, *, radius: _Int = 5, size: _Int | None = None, bias: _Float = 1.0, alpha: _Float = 1.0, beta: _Float = 0.5, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """x / (bias + alpha * s) ** beta, where s sums the squares within `radius` along `axis`.

    `size` sets the window's length in place of 2 * radius + 1. A window of even length has one more
    element after its centre than before.

    Inputs: x (a float)
    Arguments: radius (int), size (int), bias (float), alpha (float), beta (float), axis (int)
    Numbered: i_args=[radius], t_args=[bias, alpha, beta]
    Outputs: output
    Synonyms: local_response_normalization
    """
local_response_normalization = lrn

def lrn_bp(x: _Input, grad: _Input, *, radius: _Int = 5, size: _Int | None = None, bias: _Float = 1.0, alpha: _Float = 1.0, beta: _Float = 0.5, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The gradient of `lrn`.

    Inputs: x (a float), grad (a float)
    Arguments: radius (int), size (int), bias (float), alpha (float), beta (float), axis (int)
    Numbered: i_args=[radius], t_args=[bias, alpha, beta]
    Outputs: output
    """

def lstm(x: _Input, h: _Input, c: _Input, w_x: _Input, w_h: _Input, w_peephole: _Input, w_projection: _Input, b: _Input, *, peephole: _Bool = False, projection: _Bool = False, cell_clip: _Float = 0.0, projection_clip: _Float = 0.0, forget_bias: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`lstmCell` over x [T, B, I], from h and c. It gives every h [T, B, P] and c [T, B, U].

    Inputs: x (a float), h (a float), c (a float), w_x (a float), w_h (a float), w_peephole (a float), w_projection (a float), b (a float)
    Arguments: peephole (bool), projection (bool), cell_clip (float), projection_clip (float), forget_bias (float)
    Numbered: i_args=[peephole, projection], t_args=[cell_clip, projection_clip, forget_bias]
    Outputs: h, c
    """

@overload
def lstmBlock(steps: _Input, x: _Input, c: _Input, h: _Input, w: _Input, w_ci: _Input, w_cf: _Input, w_co: _Input, b: _Input, *, peephole: _Bool = False, forget_bias: _Float = 0.0, cell_clip: _Float = 0.0, gate_order: Literal['icfo', 'ifco', 'iofc'] = 'icfo', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """`lstmBlockCell` over the first `steps` time steps of x [T, B, I], from the state c and h.

    Each output is [T, B, U], and is 0 at later time steps.

    Inputs: steps (an integer), x (a float), c (a float), h (a float), w (a float), w_ci (a float), w_cf (a float), w_co (a float), b (a float)
    Arguments: peephole (bool), forget_bias (float), cell_clip (float), gate_order ('icfo' or 'ifco' or 'iofc')
    Outputs: i, c, f, o, candidate, squashed, h
    Synonyms: lstm_layer
    Numbered: (steps, x, *others, i_args=[peephole, data_format], t_args=[forget_bias, cell_clip]). The axes of x and of the outputs are [T, B, I], [B, I, T] or [B, T, I] for a `data_format` of 0, 1 or 2. If it is given, all of x is run, whatever `steps` is.
    """
@overload
def lstmBlock(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
lstm_layer = lstmBlock

def lstmBlockCell(x: _Input, c: _Input, h: _Input, w: _Input, w_ci: _Input, w_cf: _Input, w_co: _Input, b: _Input, *, peephole: _Bool = False, forget_bias: _Float = 0.0, cell_clip: _Float = 0.0, gate_order: Literal['icfo', 'ifco', 'iofc'] = 'icfo', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """One step of a long short-term memory, from x [B, I], the cell c [B, U] and output h [B, U].

    `[x, h] @ w + b` is cut into the four blocks of columns zi, zc, zf and zo, which come in
    `gate_order`. The vectors w_ci, w_cf and w_co count only with `peephole`, and the clip only if
    `cell_clip` is positive.

        i = sigmoid(zi + w_ci * c);  f = sigmoid(zf + forget_bias + w_cf * c)
        candidate = tanh(zc);  c = clip(i * candidate + f * c, -cell_clip, cell_clip)
        o = sigmoid(zo + w_co * c);  squashed = tanh(c);  h = o * squashed

    Inputs: x (a float), c (a float), h (a float), w (a float), w_ci (a float), w_cf (a float), w_co (a float), b (a float)
    Arguments: peephole (bool), forget_bias (float), cell_clip (float), gate_order ('icfo' or 'ifco' or 'iofc')
    Numbered: i_args=[peephole], t_args=[forget_bias, cell_clip]
    Outputs: i, c, f, o, candidate, squashed, h
    Synonyms: lstm_cell
    """
lstm_cell = lstmBlockCell

def lstmCell(x: _Input, h: _Input, c: _Input, w_x: _Input, w_h: _Input, w_peephole: _Input, w_projection: _Input, b: _Input, *, peephole: _Bool = False, projection: _Bool = False, cell_clip: _Float = 0.0, projection_clip: _Float = 0.0, forget_bias: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """One step of an LSTM whose output may be projected, from x [B, I], h [B, P] and c [B, U].

    `x @ w_x + h @ w_h + b` is cut into the blocks of columns zi, zf, zc and zo, and `w_peephole`
    into wi, wf and wo, which count only with `peephole`. A clip counts only if it is positive.

        c = sigmoid(zf + forget_bias + wf * c) * c + sigmoid(zi + wi * c) * tanh(zc)
        c = clip(c, -cell_clip, cell_clip);  h = sigmoid(zo + wo * c) * tanh(c)

    With `projection`, h is then multiplied by `w_projection` [U, P] and clipped to
    `projection_clip`. Without it, P is U.

    Inputs: x (a float), h (a float), c (a float), w_x (a float), w_h (a float), w_peephole (a float), w_projection (a float), b (a float)
    Arguments: peephole (bool), projection (bool), cell_clip (float), projection_clip (float), forget_bias (float)
    Numbered: i_args=[peephole, projection], t_args=[cell_clip, projection_clip, forget_bias]
    Outputs: h, c
    """

@overload
def lstmLayer(x: _Input, w_x: _Input, w_h: _Input, b: _Input | None = None, lengths: _Input | None = None, h0: _Input | None = None, c0: _Input | None = None, w_peephole: _Input | None = None, *, layout: Literal['TBI', 'BTI', 'BIT'] = 'TBI', direction: Literal['forward', 'backward', 'sum', 'concat', 'stack'] = 'forward', pad_start: _Bool = False, gate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'sigmoid', candidate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', output_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', gate_parameters: _Float | Iterable[_Float] = (), candidate_parameters: _Float | Iterable[_Float] = (), output_parameters: _Float | Iterable[_Float] = (), cell_clip: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`lstmLayerCell` over sequences. It gives every h, and the last h and c [B, U].

    `layout` orders the axes of x and of h: time, the batch, and the input or state. `h0` and `c0`
    are zeros by default. A sequence has its entry of `lengths` as its steps, which are the first
    ones or, with `pad_start`, the last. h is 0 at the other steps, and so is the last state of an
    empty sequence.

    The directions "sum", "concat" and "stack" run forward and backward. The weights and the first
    and last states then have a first axis of 2. The two h are added, joined along the state's axis,
    or stacked as [T, 2, B, U], which needs the layout "TBI".

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), lengths (an integer), h0 (a float), c0 (a float), w_peephole (a float)
    Arguments: layout ('TBI' or 'BTI' or 'BIT'), direction ('forward' or 'backward' or 'sum' or 'concat' or 'stack'), pad_start (bool), gate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), candidate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), output_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), gate_parameters (floats), candidate_parameters (floats), output_parameters (floats), cell_clip (float)
    Outputs: h, last_h, last_c
    Numbered: (x, w_x, w_h, *rest, i_args=[*codes], t_args=[*numbers], b_args=[*flags]). i_args are the data format, the direction and the activations, and t_args the clip and the activations' parameters. b_args say which of the five optional inputs are there, and then which of the three outputs to give. The backward direction alone takes the last steps of `lengths`.
    """
@overload
def lstmLayer(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def lstmLayerCell(x: _Input, w_x: _Input, w_h: _Input, h: _Input, c: _Input, b: _Input | None = None, w_peephole: _Input | None = None, *, gate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'sigmoid', candidate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', output_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', gate_parameters: _Float | Iterable[_Float] = (), candidate_parameters: _Float | Iterable[_Float] = (), output_parameters: _Float | Iterable[_Float] = (), cell_clip: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """One step of an LSTM with any activations, from x [B, I] and h and c [B, U]. B is optional.

    `x @ w_x + h @ w_h + b` is cut into the blocks of columns zi, zf, zc and zo, and `w_peephole`
    into wi, wf and wo. c is clipped to `cell_clip`, unless that is 0.

        c = gate(zf + wf * c) * c + gate(zi + wi * c) * candidate(zc)
        h = gate(zo + wo * c) * output(c)

    The parameters of "affine" are (a, b) in `a * x + b`, and those of "scaled_tanh" in
    `a * tanh(b * x)`. "lrelu" and "elu" take their alpha, and "thresholded_relu" its threshold.

    Inputs: x (a float), w_x (a float), w_h (a float), h (a float), c (a float), b (a float), w_peephole (a float)
    Arguments: gate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), candidate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), output_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), gate_parameters (floats), candidate_parameters (floats), output_parameters (floats), cell_clip (float)
    Outputs: h, c
    Numbered: (x, w_x, w_h, *rest, i_args=[*codes], t_args=[*numbers], b_args=[*flags]). The inputs after the weights are b, h, c and the peepholes, and b_args say whether the first and the last are there. i_args are the activations, and t_args the clip and their parameters.
    """
@overload
def lstmLayerCell(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def lstmLayerCell_bp(x: _Input, w_x: _Input, w_h: _Input, h: _Input, c: _Input, h_grad: _Input, c_grad: _Input, b: _Input | None = None, w_peephole: _Input | None = None, *, gate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'sigmoid', candidate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', output_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', gate_parameters: _Float | Iterable[_Float] = (), candidate_parameters: _Float | Iterable[_Float] = (), output_parameters: _Float | Iterable[_Float] = (), cell_clip: _Float = 0.0, **options: Unpack[_Options]) -> Any:
    """The gradient of `lstmLayerCell` with respect to `x` and `w_x` and `w_h` and `h` and `c` and `b` and `w_peephole`.

    Inputs: x (a float), w_x (a float), w_h (a float), h (a float), c (a float), h_grad (a float), c_grad (a float), b (a float), w_peephole (a float)
    Arguments: gate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), candidate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), output_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), gate_parameters (floats), candidate_parameters (floats), output_parameters (floats), cell_clip (float)
    Outputs: *gradients
    Synonyms: lstmLayerCellBp
    Numbered: (x, w_x, w_h, *rest, i_args=[*codes], t_args=[*numbers], b_args=[*flags]). It takes the numbered call of `lstmLayerCell` and then the gradient of h. The outputs are in the order of those inputs.
    """
@overload
def lstmLayerCell_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
lstmLayerCellBp = lstmLayerCell_bp

@overload
def lstmLayer_bp(x: _Input, w_x: _Input, w_h: _Input, h_grad: _Input, last_h_grad: _Input, last_c_grad: _Input, b: _Input | None = None, lengths: _Input | None = None, h0: _Input | None = None, c0: _Input | None = None, w_peephole: _Input | None = None, *, layout: Literal['TBI', 'BTI', 'BIT'] = 'TBI', direction: Literal['forward', 'backward', 'sum', 'concat', 'stack'] = 'forward', pad_start: _Bool = False, gate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'sigmoid', candidate_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', output_activation: Literal['tanh', 'relu', 'sigmoid', 'affine', 'lrelu', 'thresholded_relu', 'scaled_tanh', 'hardsigmoid', 'elu', 'softsign', 'softplus'] = 'tanh', gate_parameters: _Float | Iterable[_Float] = (), candidate_parameters: _Float | Iterable[_Float] = (), output_parameters: _Float | Iterable[_Float] = (), cell_clip: _Float = 0.0, **options: Unpack[_Options]) -> Any:
    """The gradient of `lstmLayer` with respect to `x` and `w_x` and `w_h` and `b` and `h0` and `c0` and `w_peephole`.

    Inputs: x (a float), w_x (a float), w_h (a float), h_grad (a float), last_h_grad (a float), last_c_grad (a float), b (a float), lengths (an integer), h0 (a float), c0 (a float), w_peephole (a float)
    Arguments: layout ('TBI' or 'BTI' or 'BIT'), direction ('forward' or 'backward' or 'sum' or 'concat' or 'stack'), pad_start (bool), gate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), candidate_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), output_activation ('tanh' or 'relu' or 'sigmoid' or 'affine' or 'lrelu' or 'thresholded_relu' or 'scaled_tanh' or 'hardsigmoid' or 'elu' or 'softsign' or 'softplus'), gate_parameters (floats), candidate_parameters (floats), output_parameters (floats), cell_clip (float)
    Outputs: *gradients
    Numbered: (x, w_x, w_h, *rest, i_args=[*codes], t_args=[*numbers], b_args=[*flags]). It takes the numbered call of `lstmLayer`, and then the gradients of the outputs that b_args name. It gives an output for each forward input, with zeros for `lengths`.
    """
@overload
def lstmLayer_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def lstsq(a: _Input, b: _Input, penalty: _Input | None = None, *, full_rank: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The minimum-norm x that minimises `|a @ x - b|**2 + penalty * |x|**2`.

    `penalty` is 0 by default. Without a penalty, a singular value counts as 0 if it is at most
    epsilon times the largest singular value times the number of singular values. With `full_rank`,
    the epsilon is float64's, and such a value is an error. A `b` of rank 1 is one vector, as for
    `solve`.

    >>> a = [[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]  # Fits a line to three points.
    >>> sdops.ops.lstsq(a, [[1.0], [2.0], [6.0]]).round(3).tolist()
    [[0.5], [2.5]]

    Inputs: a (a float or complex), b (a float or complex), penalty (a float)
    Arguments: full_rank (bool)
    Numbered: t_args=[penalty], b_args=[full_rank]
    Outputs: output
    Synonyms: solve_ls
    """
solve_ls = lstsq

def lt_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`less(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def lte_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`less_equal(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def lu(x: _Input, *, index_dtype: DTypeLike | int = 'int32', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The LU factors of each matrix, such that `x[permutation] == L @ U`.

    U is packed on and above the diagonal, and L below it, its unit diagonal left out. The pivot is
    the largest magnitude in its column, the first on a tie. A zero pivot is an error.

    >>> packed, permutation = sdops.ops.lu([[1.0, 2.0], [4.0, 4.0]])
    >>> packed.tolist(), permutation.tolist()
    ([[4.0, 4.0], [0.25, 1.0]], [1, 0])

    Inputs: x (a float)
    Arguments: index_dtype (dtype)
    Numbered: i_args=[index_dtype]
    Outputs: packed, permutation
    """

@overload
def matmul(a: _Input, b: _Input, *, transpose_a: _Bool = False, transpose_b: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The matrix product over the last two axes. The axes before them broadcast.

    As in NumPy, a vector is a row if it is `a` and a column if it is `b`, and the result lacks that
    axis. Transposing a vector changes nothing.

    >>> sdops.ops.matmul([[1.0, 2.0], [3.0, 4.0]], [[1.0], [10.0]]).tolist()
    [[21.0], [43.0]]
    >>> sdops.ops.matmul(np.ones((5, 2, 3)), np.ones((4, 3)), transpose_b=True).shape
    (5, 2, 4)

    Inputs: a (an integer or a float or complex), b (an integer or a float or complex)
    Arguments: transpose_a (bool), transpose_b (bool)
    Outputs: output
    Numbered: (a, b, i_args=[transpose_a, transpose_b, transpose_result], t_args=[alpha]). The product is multiplied by `alpha`, and transposed if `transpose_result`.
    """
@overload
def matmul(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def matmul_bp(a: _Input, b: _Input, grad: _Input, *, transpose_a: _Bool = False, transpose_b: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `matmul` with respect to `a` and `b`.

    >>> a_grad, b_grad = sdops.ops.matmul_bp([[1.0, 2.0]], [[3.0], [4.0]], [[10.0]])
    >>> a_grad.tolist(), b_grad.tolist()
    ([[30.0, 40.0]], [[10.0], [20.0]])

    Inputs: a (a float), b (a float), grad (a float)
    Arguments: transpose_a (bool), transpose_b (bool)
    Outputs: a_grad, b_grad
    Numbered: (a, b, grad, i_args=[transpose_a, transpose_b, transpose_result], t_args=[alpha]). `alpha` and `transpose_result` are those of the forward call.
    """
@overload
def matmul_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def matmul_nbits(x: _Input, codes: _Input, scales: _Input, zero_points: _Input | None = None, levels: _Input | None = None, groups: _Input | None = None, *, bits: _Int = 4, block_size: _Int = 32, bit_order: Literal['little', 'big'] = 'little', depth: _Int | None = None, quantize_input: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` times the transpose of the matrix that `dequantize_nbits` gives for the other inputs.

    That matrix has a row for each element along the result's last axis. With `depth`, only that
    many elements of each row are used. With `quantize_input`, each block of `block_size` elements
    in a row of `x` is first rounded to whole multiples of 1/127 of its largest magnitude, which
    lets a CPU multiply integers.

    >>> codes = np.uint8([[0x9A, 0x07]])  # With a scale of 0.5, the weights 1, 0.5, -0.5 and -4.
    >>> sdops.ops.matmul_nbits([[1.0, 2.0, 4.0, 1.0]], codes, [[0.5]], block_size=4).tolist()
    [[-4.0]]

    Inputs: x (a float), codes (uint8), scales (a float), zero_points (a float or uint8), levels (float32), groups (an integer)
    Arguments: bits (int), block_size (int), bit_order ('little' or 'big'), depth (int), quantize_input (bool)
    Outputs: output
    """

@overload
def matrix_band_part(x: _Input, lower: _Input, upper: _Input, **options: Unpack[_Options]) -> _Array:
    """The matrices `x`, zeroed beyond `lower` diagonals below the main one and `upper` above it.

    A negative count keeps that whole triangle.

    >>> # The lower triangle.
    >>> sdops.ops.matrix_band_part([[1, 2, 3], [4, 5, 6], [7, 8, 9]], -1, 0).tolist()
    [[1, 0, 0], [4, 5, 0], [7, 8, 9]]

    Inputs: x (any dtype), lower (an integer), upper (an integer)
    Numbered: i_args=[lower, upper]
    Outputs: output
    """
@overload
def matrix_band_part(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def matrix_cofactor(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The cofactors of each matrix, singular or not. They are the gradient of its determinant.

    >>> sdops.ops.matrix_cofactor([[1.0, 3.0], [2.0, 6.0]]).round(3).tolist()  # A singular matrix.
    [[6.0, -2.0], [-3.0, 1.0]]

    Inputs: x (a float)
    Outputs: output
    """

def matrix_determinant(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The determinant of each matrix.

    It is 0 up to rounding for a singular matrix, and 1 for an empty matrix.

    >>> sdops.ops.matrix_determinant([[[1.0, 2.0], [3.0, 4.0]], [[2.0, 0.0], [0.0, 3.0]]]).round(3)
    array([-2.,  6.], dtype=float32)

    Inputs: x (a float)
    Outputs: output
    """

def matrix_diag(diagonals: _Input, k: _Input | None = None, rows: _Input | None = None, columns: _Input | None = None, padding: _Input | None = None, *, align_upper: Literal['left', 'right'] = 'right', align_lower: Literal['left', 'right'] = 'left', **options: Unpack[_Options]) -> _Array:
    """Matrices with these `diagonals`, and the scalar `padding`, by default 0, elsewhere.

    `rows` or `columns`, if absent or -1, is as small as possible. Without either, the matrices are square.

    `k` numbers a diagonal: 0, the default, is the main one, and those above it are positive. A pair `[low, high]` is a band of them, packed as rows from `high` down to `low`. A shorter diagonal is aligned to the side of its row that `align_upper` or `align_lower` names. With a single diagonal, the axis of rows is left out.

    >>> sdops.ops.matrix_diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    >>> sdops.ops.matrix_diag([1, 2], k=1).tolist()
    [[0, 1, 0], [0, 0, 2], [0, 0, 0]]

    Inputs: diagonals (any dtype), k (an integer), rows (an integer), columns (an integer), padding (any dtype)
    Arguments: align_upper ('left' or 'right'), align_lower ('left' or 'right')
    Outputs: output
    """

def matrix_diag_part(x: _Input, k: _Input | None = None, padding: _Input | None = None, *, align_upper: Literal['left', 'right'] = 'right', align_lower: Literal['left', 'right'] = 'left', **options: Unpack[_Options]) -> _Array:
    """Diagonals of the matrices `x`. Shorter diagonals are padded with the scalar `padding`, by default 0.

    `k` numbers a diagonal: 0, the default, is the main one, and those above it are positive. A pair `[low, high]` is a band of them, packed as rows from `high` down to `low`. A shorter diagonal is aligned to the side of its row that `align_upper` or `align_lower` names. With a single diagonal, the axis of rows is left out.

    >>> sdops.ops.matrix_diag_part([[1, 2, 3], [4, 5, 6]], k=1).tolist()
    [2, 6]

    Inputs: x (any dtype), k (an integer), padding (any dtype)
    Arguments: align_upper ('left' or 'right'), align_lower ('left' or 'right')
    Outputs: output
    """

def matrix_inverse(x: _Input, *, check_condition: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """The inverse of each matrix, with partial pivoting. A singular one is an error.

    A matrix is singular if it has a zero pivot or, with `check_condition`, if its reciprocal 1-norm
    condition number is below the working precision's epsilon once its rows and columns are scaled.
    16-bit floats are computed in float32. A matrix that holds NaN or inf gives all NaN.

    >>> sdops.ops.matrix_inverse([[1.0, 2.0], [3.0, 4.0]]).round(3).tolist()
    [[-2.0, 1.0], [1.5, -0.5]]

    Inputs: x (a float)
    Arguments: check_condition (bool)
    Outputs: output
    """

def matrix_inverse_with_status(x: _Input, *, check_condition: _Bool = True, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`matrix_inverse`, with an int32 status for each matrix in place of an error.

    The status is 0 for a matrix that was inverted, 1 for a zero pivot, 2 for a condition number
    beyond the working precision, and 3 for a matrix with NaN or inf. If the status is not 0, the
    inverse is NaN.

    >>> inverse, status = sdops.ops.matrix_inverse_with_status([np.eye(2), np.ones((2, 2))])
    >>> status
    array([0, 1], dtype=int32)

    Inputs: x (a float)
    Arguments: check_condition (bool)
    Outputs: inverse, status
    """

def matrix_set_diag(x: _Input, diagonals: _Input, k: _Input | None = None, *, align_upper: Literal['left', 'right'] = 'right', align_lower: Literal['left', 'right'] = 'left', **options: Unpack[_Options]) -> _Array:
    """A copy of the matrices `x` with these `diagonals`.

    `k` numbers a diagonal: 0, the default, is the main one, and those above it are positive. A pair `[low, high]` is a band of them, packed as rows from `high` down to `low`. A shorter diagonal is aligned to the side of its row that `align_upper` or `align_lower` names. With a single diagonal, the axis of rows is left out.

    >>> sdops.ops.matrix_set_diag([[1, 2, 3], [4, 5, 6]], [0, 0]).tolist()
    [[0, 2, 3], [4, 0, 6]]

    Inputs: x (any dtype), diagonals (any dtype), k (an integer)
    Arguments: align_upper ('left' or 'right'), align_lower ('left' or 'right')
    Outputs: output
    """

def matrix_transpose(x: _Input, *, conjugate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` with its last two axes swapped. With `conjugate`, complex elements are conjugated.

    >>> sdops.ops.matrix_transpose(np.ones((5, 2, 3))).shape  # The batch axis stays first.
    (5, 3, 2)

    Inputs: x (any dtype)
    Arguments: conjugate (bool)
    Outputs: output
    """

@overload
def max_pool(x: _Input, kernel: _Input, strides: _Input | None = None, *, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The largest element of each window. NaN propagates, and padding never wins.

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    `kernel` has an entry for each spatial axis, or one for all; with one for every axis of `x`, the
    window slides along them all. `strides` are by default `kernel`. With `ceil_mode`, a last window
    may overhang the end, as long as it starts before the end of `x`.

    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.

    Inputs: x (an integer or a float), kernel (an integer), strides (an integer)
    Arguments: dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool)
    Outputs: output
    Synonyms: maxpool2d, maxpool3dnew, MaxPool, MaxPool2D, maxpool
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, _, channels_last]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1 for "same".
    Numbered as maxpool3dnew: (x, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, _, channels_last]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1 for "same".
    """
@overload
def max_pool(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
maxpool2d = max_pool
maxpool3dnew = max_pool
MaxPool = max_pool
MaxPool2D = max_pool
maxpool = max_pool

@overload
def max_pool_bp(x: _Input, grad: _Input, kernel: _Input, strides: _Input | None = None, *, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `max_pool`. Each window's gradient goes to its first largest element.

    Inputs: x (an integer or a float), grad (an integer or a float), kernel (an integer), strides (an integer)
    Arguments: dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool)
    Outputs: output
    Synonyms: maxpool2d_bp, maxpool3dnew_bp, MaxPool_bp, MaxPool2D_bp
    Numbered: (x, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, _, channels_last]). The numbers are those of the forward op.
    Numbered as maxpool3dnew_bp: (x, grad, i_args=[kernel_depth, kernel_height, kernel_width, stride_depth, stride_height, stride_width, pad_depth, pad_height, pad_width, dilation_depth, dilation_height, dilation_width, padding_mode, _, channels_last]). The numbers are those of the forward op.
    """
@overload
def max_pool_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
maxpool2d_bp = max_pool_bp
maxpool3dnew_bp = max_pool_bp
MaxPool_bp = max_pool_bp
MaxPool2D_bp = max_pool_bp

@overload
def max_pool_with_argmax(x: _Input, kernel: _Input, strides: _Input | None = None, *, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, include_batch: _Bool = False, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`max_pool`, and the row-major index of each maximum within its batch item.

    With `include_batch`, the index is within the whole of `x`. The first wins a tie, and a window
    that holds nothing but padding gives -1.

    Inputs: x (an integer or a float), kernel (an integer), strides (an integer)
    Arguments: dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool), include_batch (bool), index_dtype (dtype)
    Outputs: output, indices
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode], d_args=[index_dtype]). The numbers are those of `maxpool2d`, and the channels are first.
    """
@overload
def max_pool_with_argmax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def maximum(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The larger of x and y. NaN propagates.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def maximum_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `maximum` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

@overload
def mean_pairwssqerr_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> _Array:
    """For each row, twice the mean squared error of the differences between pairs of elements.

    A row is a slice along the first axis. The other axes stay, with size 1.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def mean_pairwssqerr_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def mean_pairwssqerr_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `mean_pairwssqerr_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def mean_pairwssqerr_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def mean_sqerr_loss(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> _Array:
    """The squared error: `(predictions - labels) ** 2`.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: output
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def mean_sqerr_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def mean_sqerr_loss_grad(predictions: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `mean_sqerr_loss`, with respect to its three inputs.

    Inputs: predictions (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero')
    Outputs: predictions_grad, weights_grad, labels_grad
    Numbered: (predictions, weights, labels, i_args=[mode]). `mode` is the position of `reduction` among its choices.
    """
@overload
def mean_sqerr_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def mergeadd(*arrays: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of arrays of one shape.

    Inputs: arrays (an integer or a float or complex)
    Outputs: output
    """

@overload
def mergeadd_bp(*arrays: _Input, grad: _Input, **options: Unpack[_Options]) -> Any:
    """The gradient of `mergeadd` with respect to `arrays`.

    Inputs: arrays (a float), grad (a float)
    Outputs: *gradients
    Numbered: (*arrays). `grad` follows the arrays.
    """
@overload
def mergeadd_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def mergeadd_list(*entries: Any, **options: Unpack[_Options]) -> Any:
    """The sums of lists of any lengths, entry by entry. An entry that is unset adds nothing.

    Inputs: entries (a list, a float)
    Outputs: output
    """

def mergeavg(*arrays: _Input, **options: Unpack[_Options]) -> _Array:
    """The mean of arrays of one shape.

    Inputs: arrays (a float)
    Outputs: output
    """

@overload
def mergeavg_bp(*arrays: _Input, grad: _Input, **options: Unpack[_Options]) -> Any:
    """The gradient of `mergeavg` with respect to `arrays`.

    Inputs: arrays (a float), grad (a float)
    Outputs: *gradients
    Numbered: (*arrays). `grad` follows the arrays.
    """
@overload
def mergeavg_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def mergemax(*arrays: _Input, **options: Unpack[_Options]) -> _Array:
    """The maximum of arrays of one shape. NaN propagates. The first of a tie gets the gradient.

    Inputs: arrays (an integer or a float)
    Outputs: output
    """

@overload
def mergemax_bp(*arrays: _Input, grad: _Input, **options: Unpack[_Options]) -> Any:
    """The gradient of `mergemax` with respect to `arrays`.

    Inputs: arrays (a float), grad (a float)
    Outputs: *gradients
    Numbered: (*arrays). `grad` follows the arrays.
    """
@overload
def mergemax_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def mergemaxindex(*arrays: _Input, dtype: DTypeLike | int = 'int32', **options: Unpack[_Options]) -> _Array:
    """For each element, the index of the array with the largest value. The arrays share a shape.

    The first array wins a tie. NaN never wins, and the index is 0 where every array has NaN.

    Inputs: arrays (an integer or a float)
    Arguments: dtype (dtype)
    Numbered: i_args=[dtype], d_args=[dtype]
    Outputs: output
    Synonyms: MergeMaxIndex
    """
MergeMaxIndex = mergemaxindex

@overload
def meshgrid(*arrays: _Input, indexing: Literal['xy', 'ij'] = 'xy', **options: Unpack[_Options]) -> Any:
    """For each array, flattened, a grid that has it along one axis and repeats it along the rest.

    Array i runs along axis i, except that "xy" swaps the first two axes, as in NumPy.

    Inputs: arrays (any dtype)
    Arguments: indexing ('xy' or 'ij')
    Outputs: *grids
    Numbered: (*arrays, i_args=[swapped]). `swapped` is 1 for "xy" and 0 for "ij".
    """
@overload
def meshgrid(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def minimum(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The smaller of x and y. NaN propagates.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def minimum_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `minimum` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

@overload
def mirror_pad(x: _Input, paddings: _Input, *, symmetric: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` padded as by `pad` in the mode "reflect" or, with `symmetric`, the mode "symmetric".

    Padding that is wider than one mirror image of the axis is an error.

    Inputs: x (any dtype), paddings (an integer)
    Arguments: symmetric (bool)
    Outputs: output
    Numbered: (x, paddings, i_args=[symmetric]). A scalar counts as a vector, whose two paddings may have any shape.
    """
@overload
def mirror_pad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def mod(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The remainder of `x / y` that has y's sign. Dividing an integer by zero is an error.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    Synonyms: floormod
    """
floormod = mod

def mod_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradients of `mod`, summed to the inputs' shapes. They are `grad` and `-grad * floor(x / y)`.

    Inputs: x (an integer or a float), y (an integer or a float), grad (an integer or a float)
    Outputs: x_grad, y_grad
    Synonyms: floormod_bp
    """
floormod_bp = mod_bp

@overload
def moments(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The mean and the variance.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: mean, variance
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def moments(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def multi_head_dot_product_attention(queries: _Input, keys: _Input, values: _Input, query_weights: _Input, key_weights: _Input, value_weights: _Input, output_weights: _Input, mask: _Input | None = None, *, scaled: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """`dot_product_attention` on projections of the inputs, whose heads are then projected back.

    The inputs and the result are [batch, features, positions]. The first three weights are
    [heads, size, features], and `output_weights` is [heads * size, output features].

    Inputs: queries (a float), keys (a float), values (a float), query_weights (a float), key_weights (a float), value_weights (a float), output_weights (a float), mask (bool)
    Arguments: scaled (bool)
    Outputs: output
    Numbered: (queries, keys, values, query_weights, key_weights, value_weights, output_weights, mask, i_args=[scaled, with_weights]). `with_weights` adds each head's attention weights as a second output.
    """
@overload
def multi_head_dot_product_attention(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def multi_head_dot_product_attention_bp(queries: _Input, keys: _Input, values: _Input, query_weights: _Input, key_weights: _Input, value_weights: _Input, output_weights: _Input, grad: _Input, mask: _Input | None = None, *, scaled: _Bool = True, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """The gradient of `multi_head_dot_product_attention` with respect to `queries` and `keys` and `values` and `query_weights` and `key_weights` and `value_weights` and `output_weights`.

    Inputs: queries (a float), keys (a float), values (a float), query_weights (a float), key_weights (a float), value_weights (a float), output_weights (a float), grad (a float), mask (bool)
    Arguments: scaled (bool)
    Numbered: i_args=[scaled]
    Outputs: queries_grad, keys_grad, values_grad, query_weights_grad, key_weights_grad, value_weights_grad, output_weights_grad
    """

def multiply(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * y`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def multiply_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `multiply` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def multiply_no_nan(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * y`, but 0 where y is 0, even if x is infinite or NaN.

    Inputs: x (a float or complex), y (a float or complex)
    Outputs: output
    """

@overload
def nadam_updater(grad: _Input, second_moment: _Input, first_moment: _Input, learning_rate: _Input, beta1: _Input | None = None, beta2: _Input | None = None, epsilon: _Input | None = None, *, iteration: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The step of Adam with Nesterov's momentum, with the defaults of `adam_updater`.

    The first moment is moved toward `grad` once more for the step, and the second moment is not
    corrected for its start at 0.

    Inputs: grad (a float), second_moment (a float), first_moment (a float), learning_rate (an integer or a float), beta1 (an integer or a float), beta2 (an integer or a float), epsilon (an integer or a float), iteration (an integer or a float)
    Outputs: update, new_second_moment, new_first_moment
    Numbered: (*inputs, i_args=[iteration], t_args=[learning_rate, beta1, beta2, epsilon]). `iteration` is 0 by default.
    """
@overload
def nadam_updater(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def ndtri(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The quantile of the standard normal distribution at x.

    Inputs: x (a float)
    Outputs: output
    """

def negative(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`-x`.

    Inputs: x (a float or complex or int8 or int16 or int32 or int64)
    Outputs: output
    """

def neq_scalar(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`not_equals(x, y)` as a scalar, for inputs that hold one element each.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

@overload
def nesterovs_updater(grad: _Input, velocity: _Input, learning_rate: _Input, momentum: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The step of gradient descent with Nesterov's momentum, which is 0.9 by default.

    The new velocity is `momentum * velocity - learning_rate * grad`.

    Inputs: grad (a float), velocity (a float), learning_rate (an integer or a float), momentum (an integer or a float)
    Numbered: t_args=[learning_rate, momentum]
    Outputs: update, new_velocity
    """
@overload
def nesterovs_updater(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

def nextafter(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The next value after x that its dtype can represent, in the direction of y.

    Inputs: x (float32 or float64), y (float32 or float64)
    Outputs: output
    """

@overload
def non_max_suppression(boxes: _Input, scores: _Input, max_output: _Input, iou_threshold: _Input | None = None, score_threshold: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The indices of at most `max_output` boxes that score highest and overlap little.

    A box is (y1, x1, y2, x2), with either corner first. Those that score above `score_threshold`
    are visited by falling score, the earlier first on a tie. One is kept unless its intersection
    over union with a kept one is above `iou_threshold`, by default 0.5.

    Inputs: boxes (a float), scores (a float), max_output (an integer), iou_threshold (a float), score_threshold (a float)
    Outputs: output
    Synonyms: non_max_suppression_v3
    Numbered: (boxes, scores, max_output, iou_threshold, score_threshold, i_args=[max_output], t_args=[iou_threshold, score_threshold]). The count and the thresholds may be any arrays of one element.
    """
@overload
def non_max_suppression(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
non_max_suppression_v3 = non_max_suppression

@overload
def non_max_suppression_overlaps(overlaps: _Input, scores: _Input, max_output: _Input, overlap_threshold: _Input | None = None, score_threshold: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`non_max_suppression` where `overlaps[i, j]` is how much candidate i overlaps kept box j.

    Inputs: overlaps (a float), scores (a float), max_output (an integer), overlap_threshold (a float), score_threshold (a float)
    Outputs: output
    Numbered: (overlaps, scores, max_output, *thresholds, i_args=[max_output], t_args=[overlap_threshold, score_threshold]). The count may be any array of one element.
    """
@overload
def non_max_suppression_overlaps(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def noop(**options: Unpack[_Options]) -> tuple[()]:
    """Does nothing. In a graph, running this node runs the nodes that it depends on.

    """

@overload
def norm(x: _Input, axes: _Input | None = None, *, order: _Float = 2.0, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The vector norm of this positive `order` along `axes`.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (a float), axes (an integer)
    Arguments: order (float), keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[mode, order]). Modes 0, 1 and 3 are order 2, mode 2 is order 1, and mode 4 infinity. Others take `order`.
    """
@overload
def norm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def normalize_moments(count: _Input, sum: _Input, sum_of_squares: _Input, *, shift: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The mean and the variance of data, from the `sufficient_statistics` of it less `shift`.

    Inputs: count (a float), sum (a float), sum_of_squares (a float)
    Arguments: shift (float)
    Outputs: mean, variance
    Numbered: (count, sum, sum_of_squares, t_args=[shift]). `count` is one number, in any shape. The results have the dtype of `sum`.
    """
@overload
def normalize_moments(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def not_equals(x: _Input, y: _Input, *, require_broadcast: _Bool = True, **options: Unpack[_Options]) -> _Array:
    """`x != y`. Without `require_broadcast`, shapes that do not broadcast give a single True.

    Inputs: x (any dtype), y (any dtype)
    Arguments: require_broadcast (bool)
    Outputs: output
    """

@overload
def nth_element(x: _Input, n: _Input, *, reverse: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The element at index `n` once the last axis is sorted, in descending order with `reverse`.

    NaN is larger than every number.

    Inputs: x (an integer or a float), n (an integer)
    Arguments: reverse (bool)
    Outputs: output
    Numbered: (x, n, i_args=[reverse]). Only the first element of `n` is read.
    """
@overload
def nth_element(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def onehot(indices: _Input, depth: _Input, on: _Input | None = None, off: _Input | None = None, *, axis: _Int = -1, dtype: DTypeLike | int | None = None, wrap_negative: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """For each index, `depth` values along a new `axis`: `on` at the index, and `off` elsewhere.

    The scalars `on` and `off` are 1 and 0 by default. The output has their dtype, or else `dtype`,
    or else float32. An index that is out of range gives only `off` values. Negative indices are out
    of range, unless `wrap_negative` counts them from the end.

    Inputs: indices (an integer), depth (an integer), on (any dtype), off (any dtype)
    Arguments: axis (int), dtype (dtype), wrap_negative (bool)
    Outputs: output
    Numbered: (indices, depth, on, off, i_args=[axis, depth], t_args=[on, off], d_args=[dtype]). `on` and `off` are cast to `dtype`. Of them and `depth`, only one element is read.
    """
@overload
def onehot(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def ones_as(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Ones, in the shape and dtype of `x`.

    Inputs: x (any dtype)
    Outputs: output
    Numbered: (x, d_args=[dtype]). The result may have another dtype than `x`.
    """
@overload
def ones_as(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def packed_rnn(x: _Input, weights: _Input, h0: _Input, c0: _Input | None = None, lengths: _Input | None = None, *, cell: Literal['lstm', 'gru', 'tanh', 'relu'], bidirectional: _Bool = False, projection: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """L recurrent layers over x [T, B, I], from `h0` and, for an LSTM, `c0` [L * D, B, U].

    It gives the last layer's h [T, B, D * U], which is 0 past a sequence's entry of `lengths`, and
    the last states. The last c of a cell that has none is zeros.

    For each layer and direction, the vector `weights` has the matrices for the input and for h,
    with a row for each unit of each gate. After them all come the two biases of each. The gates are
    in the order of `lstm` and `gru`. With `projection`, an LSTM's h has a width P of its own, and a
    third matrix [P, U] gives it.

    Inputs: x (a float), weights (a float), h0 (a float), c0 (a float), lengths (an integer)
    Arguments: cell ('lstm' or 'gru' or 'tanh' or 'relu'), bidirectional (bool), projection (bool)
    Outputs: h, last_h, last_c
    """

@overload
def pad(x: _Input, paddings: _Input, value: _Input | None = None, axes: _Input | None = None, *, mode: Literal['constant', 'reflect', 'symmetric', 'edge', 'wrap'] = 'constant', allow_cropping: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` with `paddings[i, 0]` elements added before axis i, and `paddings[i, 1]` after it.

    With `axes`, row i of `paddings` is for `axes[i]`. A negative padding is an error, unless
    `allow_cropping` lets it remove elements, before any are added.

    The modes are NumPy's. "constant" pads with the scalar `value`, by default 0. Padding two
    elements before `a b c` adds `c b` for "reflect", `b a` for "symmetric", `a a` for "edge" and
    `b c` for "wrap". The pattern repeats as far as is needed.

    Inputs: x (any dtype), paddings (an integer), value (any dtype), axes (an integer)
    Arguments: mode ('constant' or 'reflect' or 'symmetric' or 'edge' or 'wrap'), allow_cropping (bool)
    Outputs: output
    Numbered: (x, paddings, value, axes, i_args=[mode_code], t_args=[value]). The modes are 0 for "constant", 1 for "reflect" and 2 for "symmetric".
    """
@overload
def pad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def parse_example(records: _Input, names: _Input, *defaults: _Input, lengths: _Int | Iterable[_Int], **options: Unpack[_Options]) -> Any:
    """The features with these `names`, from strings that each hold a `tf.train.Example`.

    Each feature gives two outputs: the values and the splits of a ragged array with a row for each
    record. It has the dtype of its entry in `defaults`. Its entry in `lengths` says how many values
    a record must have, and -n asks for any multiple of n. A record may lack a feature of the second
    kind. If it lacks one of the first, it gets the default, and an empty default is an error.

    Inputs: records (string), names (string), defaults (string or int64 or float32)
    Arguments: lengths (ints)
    Outputs: *values_and_splits
    """

@overload
def percentile(x: _Input, axes: _Input | None = None, *, q: _Float, interpolation: Literal['lower', 'higher', 'nearest'] = 'nearest', keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The element that `q` percent of those along `axes`, by default all, lie below.

    Where that falls between two elements, `interpolation` chooses one, and "nearest" takes the
    lower on a tie. NaN sorts last. With `keep_dims` the axes stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: q (float), interpolation ('lower' or 'higher' or 'nearest'), keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[q, method, keep_dims]). `method` is the position of `interpolation` among its choices. No axes stand for all.
    """
@overload
def percentile(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def philox_bits(shape: _Input, key: _Input, counter: _Input, *, dtype: DTypeLike | int = 'uint32', **options: Unpack[_Options]) -> _Array:
    """The words of Philox4x32-10 from block `counter` on, as integers of 32 or 64 bits.

    `key` is one uint64 and `counter` two, the low one first. The low word of a 64-bit integer
    comes first too.

    >>> key, counter = np.uint64([0]), np.uint64([0, 0])
    >>> [hex(word) for word in sdops.ops.philox_bits([4], key, counter)]
    ['0x6627e8d5', '0xe169c58d', '0xbc57ac4c', '0x9b00dbd8']

    Inputs: shape (an integer), key (uint64), counter (uint64)
    Arguments: dtype (dtype)
    Outputs: output
    """

def philox_integers(shape: _Input, key: _Input, counter: _Input, min: _Input, max: _Input, **options: Unpack[_Options]) -> _Array:
    """Integers on [min, max): `min` plus the unsigned `philox_bits` modulo `max - min`.

    >>> # 4 is excluded.
    >>> sdops.ops.philox_integers([6], np.uint64([7]), np.uint64([0, 0]), 1, 4).tolist()
    [2, 3, 1, 2, 2, 1]

    Inputs: shape (an integer), key (uint64), counter (uint64), min (int32 or int64 or uint32 or uint64), max (int32 or int64 or uint32 or uint64)
    Outputs: output
    """

def philox_normal(shape: _Input, key: _Input, counter: _Input, *, truncated: _Bool = False, dtype: DTypeLike | int = 'float32', **options: Unpack[_Options]) -> _Array:
    """Standard normal draws, by Box and Muller's method from pairs of `philox_uniform`.

    With `truncated`, draws of magnitude 2 or more are skipped. Results then come in groups of 4, or
    2 in float64, and the group that starts at result i reads from block `counter + 64 * i` on.

    >>> sdops.ops.philox_normal([4], np.uint64([7]), np.uint64([0, 0])).round(2)
    array([ 0.35,  0.66, -0.98,  0.78], dtype=float32)

    Inputs: shape (an integer), key (uint64), counter (uint64)
    Arguments: truncated (bool), dtype (dtype)
    Outputs: output
    """

def philox_uniform(shape: _Input, key: _Input, counter: _Input, *, dtype: DTypeLike | int = 'float32', **options: Unpack[_Options]) -> _Array:
    """Floats on [0, 1) from `philox_bits`, each with as many low bits as its mantissa stores.

    A float64 takes two words, the high one first. Any other float takes one.

    >>> sdops.ops.philox_uniform([4], np.uint64([7]), np.uint64([0, 0])).round(2)
    array([0.75, 0.08, 0.46, 0.86], dtype=float32)

    Inputs: shape (an integer), key (uint64), counter (uint64)
    Arguments: dtype (dtype)
    Outputs: output
    """

@overload
def pnorm_pool(x: _Input, kernel: _Input, strides: _Input | None = None, *, p: _Float = 2.0, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The p-norm of each window, sum(|x| ** p) ** (1 / p). Windows are placed as in `max_pool`.

    Inputs: x (a float), kernel (an integer), strides (an integer)
    Arguments: p (float), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool)
    Outputs: output
    Synonyms: pnormpool2d, PnormPool, PnormPool2D, pnormpool
    Numbered: (x, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, p, channels_last]). The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1 for "same".
    """
@overload
def pnorm_pool(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
pnormpool2d = pnorm_pool
PnormPool = pnorm_pool
PnormPool2D = pnorm_pool
pnormpool = pnorm_pool

@overload
def pnorm_pool_bp(x: _Input, grad: _Input, kernel: _Input, strides: _Input | None = None, *, p: _Float = 2.0, dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), ceil_mode: _Bool = False, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `pnorm_pool`. A window of zeros passes none back.

    Inputs: x (a float), grad (a float), kernel (an integer), strides (an integer)
    Arguments: p (float), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), ceil_mode (bool), channels_first (bool)
    Outputs: output
    Synonyms: pnormpool2d_bp
    Numbered: (x, grad, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, p, channels_last]). The numbers are those of the forward op.
    """
@overload
def pnorm_pool_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
pnormpool2d_bp = pnorm_pool_bp

def polygamma(n: _Input, x: _Input, **options: Unpack[_Options]) -> _Array:
    """The n-th derivative of `digamma`, for a whole n >= 0. At a pole it is inf for an odd n.

    Inputs: n (a float), x (a float)
    Outputs: output
    """

def pop_list_history(history: Any, **options: Unpack[_Options]) -> Any:
    """The first input of the `push_list_history` that gave this list.

    Inputs: history (a list, any dtype)
    Outputs: output
    """

def population_count(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The number of bits that are set in x, as a uint8.

    Inputs: x (an integer)
    Outputs: output
    """

def prefixsum_row(a: _Input, **options: Unpack[_Options]) -> _Array:
    """The running sum along each row of the matrix `a`.

    Inputs: a (an integer or a float or complex)
    Outputs: output
    """

@overload
def prelu(x: _Input, alpha: _Input, **options: Unpack[_Options]) -> _Array:
    """`alpha * x` where `x` is negative, and `x` elsewhere. `alpha` is broadcast to x's shape.

    Inputs: x (a float), alpha (a float)
    Outputs: output
    Numbered: (x, alpha, i_args=[*shared_axes]). `alpha` holds, in any shape, a slope for each position along the unshared axes after 0.
    """
@overload
def prelu(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def prelu_bp(x: _Input, alpha: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `prelu` with respect to `x` and `alpha`.

    Inputs: x (a float), alpha (a float), grad (a float)
    Outputs: x_grad, alpha_grad
    Numbered: (x, alpha, grad, i_args=[*shared_axes]). `alpha` is read as by `prelu`.
    """
@overload
def prelu_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def print_variable(x: _Input, *, message: str = '', **options: Unpack[_Options]) -> _Array:
    """Writes `message` and `x` to standard error, as NumPy shows it, and gives an int32 0.

    Inputs: x (any dtype)
    Arguments: message (string)
    Outputs: output
    Numbered: (x, text, b_args=[_]). The message may be a second input.
    """
@overload
def print_variable(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def projective_transform(images: _Input, transforms: _Input, size: _Input, fill_value: _Input | None = None, *, method: Literal['linear', 'nearest'] = 'linear', border: Literal['constant', 'nearest', 'reflect', 'wrap'] = 'constant', **options: Unpack[_Options]) -> _Array:
    """Images of `size`, each warped by its row of `transforms`, or all by the only one.

    With a row (a, b, c, d, e, f, g, h), the output at (x, y) comes from ((ax + by + c) / k, (dx +
    ey + f) / k), where k = gx + hy + 1. `border` says what lies beyond an image: "constant" is
    `fill_value`, by default 0, and "wrap" repeats the image. Along an axis of n pixels, that repeat
    is exact only up to n - 2 pixels beyond the edge. Interpolated integers are rounded toward zero.

    Inputs: images (an integer or a float), transforms (a float), size (an integer), fill_value (an integer or a float)
    Arguments: method ('linear' or 'nearest'), border ('constant' or 'nearest' or 'reflect' or 'wrap')
    Outputs: output
    """

def push_list_history(history: Any, entries: Any, **options: Unpack[_Options]) -> Any:
    """The list `entries`, from which `pop_list_history` gives `history` again.

    The gradient of a loop thus keeps a list as it was in each iteration. Nothing is copied.

    Inputs: history (a list, any dtype), entries (a list, any dtype)
    Outputs: output
    """

def qr(x: _Input, *, full_matrices: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """Orthonormal columns q and an upper triangle r with `q @ r == x`, by Householder's method.

    For x [M, N], q is [M, K] and r is [K, N], where K is min(M, N) or, with `full_matrices`, M.

    >>> q, r = sdops.ops.qr([[3.0], [4.0]])
    >>> q.shape, abs(r).round(3).tolist()  # The signs are arbitrary.
    ((2, 1), [[5.0]])

    Inputs: x (a float or complex)
    Arguments: full_matrices (bool)
    Numbered: b_args=[full_matrices]
    Outputs: q, r
    """

def quantize(x: _Input, scale: _Input, zero_point: _Input, *, block_size: _Int = 0, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """`x / scale`, rounded half to even, plus `zero_point`, and clipped to that one's dtype.

    A Python int counts as int8, and NaN gives the dtype's lowest value. The inputs broadcast, so a
    scale and a zero point may serve the whole of `x`, or each index along an axis. With a
    `block_size`, each of their entries along `axis` serves that many elements of `x`, and the last
    block may be short. For a narrow float, the sum is clipped and then rounded, and NaN stays NaN.

    Inputs: x (a float), scale (a float), zero_point (a narrow integer or a narrow float or int8 or uint8 or int16 or uint16 or int32 or uint32)
    Arguments: block_size (int), axis (int)
    Outputs: output
    """

def quantize_and_dequantize(x: _Input, low: _Input | None = None, high: _Input | None = None, *, num_bits: _Input | None = None, signed: _Bool = True, narrow_range: _Bool = False, rounding: Literal['half_even', 'half_up'] = 'half_even', axis: _Int | None = None, **options: Unpack[_Options]) -> _Array:
    """`x` rounded to whole multiples of the least step that lets an integer span `low` to `high`.

    The integer has `num_bits`, by default 8, and `narrow_range` leaves out a signed integer's
    lowest value. `x` is clipped to the range that the integer can represent. If no bounds are
    given, they are the extremes of `x`, and nothing is clipped. With an `axis`, each slice along it
    has bounds of its own.

    Inputs: x (a float), low (a float), high (a float), num_bits (an integer)
    Arguments: signed (bool), narrow_range (bool), rounding ('half_even' or 'half_up'), axis (int)
    Outputs: output
    """

def ragged_product(*splits: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """Each way to choose one value from the same row of several ragged arrays, as a ragged array.

    Its values are the columns of `positions`, whose row i has positions among the values of array
    i. The choice from the last array varies fastest.

    Inputs: splits (int32 or int64)
    Outputs: positions, splits
    """

def ragged_range(starts: _Input, limits: _Input, deltas: _Input, *, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """Several ranges, end to end. Range i is `values[splits[i] : splits[i + 1]]`.

    Each input is a vector, or a scalar that applies to all ranges. A range whose delta leads away
    from its limit is empty. A delta of 0 is an error.

    Inputs: starts (an integer or a float), limits (an integer or a float), deltas (an integer or a float)
    Arguments: index_dtype (dtype)
    Outputs: splits, values
    """

def ragged_split(x: _Input, separator: _Input | None = None, *, by: Literal['separator', 'any_byte', 'character'] = 'separator', max_splits: _Int = -1, skip_empty: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The pieces of each string, as a ragged array with a row for each, in row-major order.

    By "separator", a string is cut wherever that occurs or, if it is empty or left out, at runs of
    ASCII whitespace. After `max_splits` pieces, unless that is negative, all the rest is the last
    piece, even if it is empty. By "any_byte", it is cut at each of the separator's bytes or, if
    there are none, into single bytes. By "character", it is cut into the characters of UTF-8.

    Inputs: x (string), separator (string)
    Arguments: by ('separator' or 'any_byte' or 'character'), max_splits (int), skip_empty (bool)
    Outputs: pieces, splits
    """

def ragged_splits(rows: _Input, count: _Input, **options: Unpack[_Options]) -> _Array:
    """The int64 splits of a ragged array of `count` rows, given the row that each value is in.

    Inputs: rows (an integer), count (an integer)
    Outputs: output
    """

def ragged_to_dense(values: _Input, *splits: _Input, default: _Input | None = None, shape: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """A ragged array with its rows padded to one length by `default`, or else by zeros.

    `values` may have further axes, to which `default` broadcasts. The output is cut or padded to
    the sizes in `shape`. A size of -1, or a scalar `shape`, asks for just enough.

    Inputs: values (any dtype), splits (int32 or int64), default (any dtype), shape (an integer)
    Outputs: output
    """

def ragged_to_sparse(*splits: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The coordinates of each value of a ragged array, and the smallest shape that holds them.

    Inputs: splits (int32 or int64)
    Outputs: indices, shape
    """

@overload
def random_bernoulli(shape: _Input, *, p: _Float = 0.5, dtype: DTypeLike | int = 'float32', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """1 with probability `p`, and otherwise 0.

    >>> draws = sdops.ops.random_bernoulli([10_000], p=0.75, dtype="int32", seed=1)
    >>> draws[:6], round(float(draws.mean()), 2)
    (array([0, 1, 0, 0, 1, 1], dtype=int32), 0.75)

    Inputs: shape (an integer)
    Arguments: p (float), dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Numbered: (shape, t_args=[p], d_args=[dtype]). `shape` may have any rank.
    """
@overload
def random_bernoulli(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def random_beta(shape: _Input, alpha: _Input, beta: _Input, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Beta draws, with mean alpha / (alpha + beta). Both must be positive and below 2^64.

    The result has shape `shape + broadcast(alpha, beta)`, and by default alpha's dtype. A draw is
    never 0 or 1: it is at least the smallest normal number, or 2^-24 in float16.

    >>> sdops.ops.random_beta([10_000], [1.0, 3.0], 1.0, seed=1).mean(axis=0).round(2)
    array([0.5 , 0.75], dtype=float32)

    Inputs: shape (an integer), alpha (a float), beta (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Numbered: i_args=[seed], d_args=[dtype]
    Outputs: output
    """

def random_beta_grad(alpha: _Input, beta: _Input, sample: _Input, complement: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The derivative by `alpha` of a beta draw, with the draw's quantile held fixed.

    This is the implicit reparameterisation gradient. `complement` is `1 - sample`, for a caller who
    knows it more precisely than that subtraction gives it. The derivative by `beta` is
    `-random_beta_grad(beta, alpha, 1 - sample, sample)`.

    The inputs broadcast. The result is 0 where `sample` or `complement` is 0. It is NaN unless both
    are in [0, 1], and `alpha` and `beta` are positive and finite.

    >>> sdops.ops.random_beta_grad(1.0, 1.0, [0.0, 0.5, 1.0]).round(3)  # Here it is -x * log(x).
    array([0.   , 0.347, 0.   ], dtype=float32)

    Inputs: alpha (a float), beta (a float), sample (a float), complement (a float)
    Outputs: output
    """

def random_binomial(shape: _Input, count: _Input, probability: _Input, *, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Binomial draws: the number of successes in `count` trials that each have this `probability`.

    The result has shape `shape + broadcast(count, probability)`. The draws are exact at every
    probability from 0 to 1, and every count from 0 to 2^63 - 1 that the integer `dtype` can hold.

    >>> # Two draws for each count.
    >>> sdops.ops.random_binomial([2], [10, 1000], 0.5, seed=1).tolist()
    [[6, 510], [6, 480]]

    Inputs: shape (an integer), count (an integer), probability (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

@overload
def random_crop(x: _Input, shape: _Input, *, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """A block of `x` with this `shape`, at a position that is uniformly random along every axis.

    `shape` has a size for each axis. To keep an axis whole, give its full size. All the members of
    a batch are cropped at the same position.

    >>> sdops.ops.random_crop(np.arange(20).reshape(4, 5), [2, 3], seed=3).tolist()
    [[5, 6, 7], [10, 11, 12]]

    Inputs: x (any dtype), shape (an integer)
    Arguments: seed (seed), offset (int)
    Outputs: output
    Numbered: (x, shape, i_args=[seed]). `shape` may have any rank.
    """
@overload
def random_crop(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def random_dirichlet(shape: _Input, alpha: _Input, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Dirichlet draws, whose concentrations and proportions lie along the last axis.

    `alpha` must be positive and below 2^64. The result has shape `shape + alpha.shape`, and by
    default alpha's dtype. A proportion is at least the smallest normal number, or 2^-24 in float16.

    >>> sdops.ops.random_dirichlet([10_000], [1.0, 1.0, 2.0], seed=1).mean(axis=0).round(2)
    array([0.25, 0.25, 0.5 ], dtype=float32)

    Inputs: shape (an integer), alpha (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Numbered: i_args=[seed], d_args=[dtype]
    Outputs: output
    """

@overload
def random_exponential(shape: _Input, *, scale: _Input | None = None, rate: _Float = 1.0, dtype: DTypeLike | int = 'float32', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Exponential draws with mean 1 / rate.

    A draw too large to represent becomes the largest finite number.

    The array `scale`, which is the mean, may take the place of `rate`. The result then has shape
    `shape + scale.shape`, and a draw too large to represent is inf.

    >>> # The mean is 1 / rate.
    >>> round(float(sdops.ops.random_exponential([100_000], rate=4.0, seed=1).mean()), 2)
    0.25

    Inputs: shape (an integer), scale (a float)
    Arguments: rate (float), dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Numbered: (shape, t_args=[rate], d_args=[dtype]). `shape` may have any rank.
    """
@overload
def random_exponential(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def random_gamma(shape: _Input, alpha: _Input, beta: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Gamma draws with shape `alpha` and rate `beta` (default 1), so with mean alpha / beta.

    The result has shape `shape + broadcast(alpha, beta)`, and by default alpha's dtype. A draw too
    small to represent becomes the smallest normal number, never 0.

    >>> # beta is a rate, so the mean is alpha / 4.
    >>> sdops.ops.random_gamma([10_000], [2.0, 8.0], 4.0, seed=1).mean(axis=0).round(1)
    array([0.5, 2. ], dtype=float32)
    >>> sdops.ops.random_gamma([5], [2.0, 8.0]).shape  # `shape` comes before the shape of alpha.
    (5, 2)

    Inputs: shape (an integer), alpha (a float), beta (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Numbered: (shape, alpha, beta, i_args=[seed], d_args=[dtype]). `shape` may have any rank.
    """
@overload
def random_gamma(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def random_gamma_grad(alpha: _Input, sample: _Input, **options: Unpack[_Options]) -> _Array:
    """The derivative by `alpha` of a gamma draw of rate 1, with the draw's quantile held fixed.

    This is the implicit reparameterisation gradient. The inputs broadcast. It is 0 where `sample`
    is 0, and NaN unless `alpha` is positive, `sample` is not negative and both are finite.

    >>> sdops.ops.random_gamma_grad(2.0, [0.0, 1.0, 4.0]).round(3)
    array([0.   , 0.751, 1.506], dtype=float32)

    Inputs: alpha (a float), sample (a float)
    Outputs: output
    """

def random_geometric(shape: _Input, p: _Input, *, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The number of trials up to and including the first success, whose chance `p` is in (0, 1].

    The result has shape `shape + p.shape`, and is int32 or int64. A draw too large to represent
    becomes the largest integer of that dtype.

    >>> sdops.ops.random_geometric([4], [1.0, 0.1], seed=1).tolist()  # The success is counted too.
    [[1, 17], [1, 9], [1, 1], [1, 7]]

    Inputs: shape (an integer), p (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_gumbel(shape: _Input, loc: _Input | None = None, scale: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Gumbel draws: `loc + scale * z`, for z of density exp(-z - exp(-z)).

    `loc` defaults to 0, and `scale` >= 0 to 1. The result has shape
    `shape + broadcast(loc, scale)`, and by default their dtype.

    >>> # loc is the mode, not the mean.
    >>> sdops.ops.random_gumbel([100_000], [0.0, 10.0], seed=1).mean(axis=0).round(1)
    array([ 0.6, 10.6], dtype=float32)

    Inputs: shape (an integer), loc (a float), scale (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_integers(shape: _Input, low: _Input, high: _Input, *, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Uniform integers from `low` to `high`, both included, so that they can span a whole dtype.

    The result has shape `shape + broadcast(low, high)`. The bounds must have the integer `dtype`.

    >>> sdops.ops.random_integers([8], 1, 3, seed=1)  # 3 is included.
    array([3, 1, 2, 2, 2, 1, 3, 1])

    Inputs: shape (an integer), low (an integer), high (an integer)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_laplace(shape: _Input, loc: _Input | None = None, scale: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Laplace draws: `loc + scale * z`, for z of density exp(-abs(z)) / 2.

    `loc` defaults to 0, and `scale` >= 0 to 1. The result has shape
    `shape + broadcast(loc, scale)`, and by default their dtype.

    >>> # The standard deviation is scale * sqrt(2).
    >>> sdops.ops.random_laplace([100_000], 0.0, [1.0, 2.0], seed=1).std(axis=0).round(1)
    array([1.4, 2.8], dtype=float32)

    Inputs: shape (an integer), loc (a float), scale (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_log_gamma(shape: _Input, alpha: _Input, beta: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The logarithms of gamma draws, which stay accurate where the draws themselves underflow.

    The inputs and the result's shape and dtype are as for `random_gamma`, but the two ops draw
    independent numbers. A result too low to represent becomes the lowest finite number.

    >>> # The draws themselves would underflow.
    >>> sdops.ops.random_log_gamma([3], 0.001, seed=1).round()
    array([ -695., -1002.,  -240.], dtype=float32)

    Inputs: shape (an integer), alpha (a float), beta (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Numbered: i_args=[seed], d_args=[dtype]
    Outputs: output
    """

def random_logistic(shape: _Input, loc: _Input | None = None, scale: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Logistic draws: `loc + scale * z`, for z of density exp(-z) / (1 + exp(-z))^2.

    `loc` defaults to 0, and `scale` >= 0 to 1. The result has shape
    `shape + broadcast(loc, scale)`, and by default their dtype.

    >>> # The standard deviation is scale * pi / sqrt(3).
    >>> sdops.ops.random_logistic([100_000], 0.0, [1.0, 2.0], seed=1).std(axis=0).round(1)
    array([1.8, 3.6], dtype=float32)

    Inputs: shape (an integer), loc (a float), scale (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_lognormal(shape: _Input, mean: _Input | None = None, sigma: _Input | None = None, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Draws whose logarithms are normal, with `mean` (default 0) and `sigma` >= 0 (default 1).

    The result has shape `shape + broadcast(mean, sigma)`, and by default their dtype.

    >>> draws = sdops.ops.random_lognormal([10_000], [2.0, 5.0], 0.5, seed=1)
    >>> np.log(draws).mean(axis=0).round(1)
    array([2., 5.], dtype=float32)

    Inputs: shape (an integer), mean (a float), sigma (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

@overload
def random_multinomial(logits: _Input, num_samples: _Input, *, batch_axis: _Int = 0, replacement: _Bool = True, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Class indices drawn from the softmax of each row of `logits`.

    [batch, classes] gives [batch, num_samples]; with `batch_axis=1`, [classes, batch] gives
    [num_samples, batch]. A class with logit -inf is never drawn. A row with NaN, +inf or nothing
    but -inf is an error.

    Without `replacement`, each draw is from the classes that are left, so a row must have at least
    `num_samples` finite logits.

    >>> logits = np.log([[0.25, 0.75]])  # Logits, not probabilities.
    >>> sdops.ops.random_multinomial(logits, 12, seed=1)
    array([[0, 1, 1, 1, 1, 1, 0, 1, 0, 1, 1, 1]])

    Inputs: logits (a float), num_samples (an integer)
    Arguments: batch_axis (int), replacement (bool), dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Synonyms: multinomial
    Numbered: (logits, num_samples, i_args=[batch_axis, dtype], d_args=[dtype]). `num_samples` may be any array of one element.
    """
@overload
def random_multinomial(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
multinomial = random_multinomial

def random_multinomial_counts(shape: _Input, count: _Input, probabilities: _Input, *, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Multinomial draws: how many of `count` trials fall in each category, along the last axis.

    For `probabilities` of shape `batch + [k]`, the result has shape `shape + broadcast(count,
    batch) + [k]`. Each probability is from 0 to 1. As in NumPy, the last category takes whatever
    probability the others leave, and their sum may pass 1 only by rounding: by 1e-12, or by the
    epsilon of a dtype narrower than float64.

    >>> sdops.ops.random_multinomial_counts([2], 100, [0.1, 0.2, 0.7], seed=1).tolist()
    [[9, 24, 67], [11, 26, 63]]

    Inputs: shape (an integer), count (an integer), probabilities (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_negative_binomial(shape: _Input, successes: _Input, probability: _Input, *, dtype: DTypeLike | int = 'int64', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Negative binomial draws: the number of failures before so many `successes`, as in NumPy.

    `successes` is a positive real number n, and `probability` is the chance p > 0 that a trial
    succeeds, so the mean is n (1 - p) / p. The result has shape `shape + broadcast(successes,
    probability)`. The integer `dtype` must have room for the draws: with m = max(n, 1) and
    r = (m + 10 * sqrt(m) + 50) (1 - p) / p, `r + 10 * sqrt(r) + 20` may not pass its maximum.

    >>> # Only failures count.
    >>> sdops.ops.random_negative_binomial([3], 5, [1.0, 0.5], seed=1).tolist()
    [[0, 5], [0, 5], [0, 3]]

    Inputs: shape (an integer), successes (an integer or a float), probability (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

@overload
def random_normal(shape: _Input, *, loc: _Input | None = None, scale: _Input | None = None, mean: _Float = 0.0, stddev: _Float = 1.0, dtype: DTypeLike | int = 'float32', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Normal draws.

    The arrays `loc` and `scale` may take the place of the numbers `mean` and `stddev`. The result
    then has shape `shape + broadcast(loc, scale)`.

    >>> sdops.ops.random_normal([3], mean=10.0, stddev=2.0, seed=1).round(2)
    array([ 8.22, 13.2 ,  9.77], dtype=float32)
    >>> # `shape` comes before the shape of loc.
    >>> sdops.ops.random_normal([5], loc=[0.0, 10.0]).shape
    (5, 2)

    Inputs: shape (an integer), loc (a float), scale (a float)
    Arguments: mean (float), stddev (float), dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Synonyms: randomnormal
    Numbered: (shape, t_args=[mean, stddev], d_args=[dtype]). `shape` may have any rank.
    """
@overload
def random_normal(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
randomnormal = random_normal

@overload
def random_poisson(shape: _Input, rate: _Input, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Poisson draws, exact at every finite `rate` >= 0.

    The result has shape `shape + rate.shape`, and by default rate's dtype. An integer dtype must
    have room for the draws: `rate + 10 * sqrt(rate) + 20` may not pass its maximum.

    >>> # The draws have the dtype of rate.
    >>> sdops.ops.random_poisson([2], [1.0, 100.0], seed=1).tolist()
    [[2.0, 83.0], [0.0, 98.0]]

    Inputs: shape (an integer), rate (an integer or a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Numbered: (shape, rate, i_args=[seed], d_args=[dtype]). `shape` may have any rank.
    """
@overload
def random_poisson(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def random_shuffle(x: _Input, *, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """`x` in a uniformly random order along axis 0. A scalar is unchanged.

    >>> sdops.ops.random_shuffle([[1, 2], [3, 4], [5, 6]], seed=1).tolist()  # Rows stay whole.
    [[1, 2], [3, 4], [5, 6]]

    Inputs: x (any dtype)
    Arguments: seed (seed), offset (int)
    Outputs: output
    """

def random_student_t(shape: _Input, df: _Input, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Draws from Student's t distribution with `df` > 0 degrees of freedom.

    The result has shape `shape + df.shape`, and by default df's dtype. An infinite `df` gives NaN.

    >>> sdops.ops.random_student_t([100_000], [5.0, 100.0], seed=1).std(axis=0).round(1)
    array([1.3, 1. ], dtype=float32)

    Inputs: shape (an integer), df (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_truncated_normal(shape: _Input, *, dtype: DTypeLike | int = 'float32', seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Standard normal draws, each drawn again until its magnitude is below 2.

    >>> draws = sdops.ops.random_truncated_normal([100_000], seed=1)
    >>> np.array([draws.min(), draws.max(), draws.std()]).round(2)  # The deviation is below 1.
    array([-2.  ,  2.  ,  0.88], dtype=float32)

    Inputs: shape (an integer)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

def random_weibull(shape: _Input, a: _Input, *, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Weibull draws of scale 1: exponential draws to the power `1 / a`, or 0 where `a` is 0.

    `a` must not be negative. The result has shape `shape + a.shape`, and by default a's dtype.

    >>> # Multiply for a scale other than 1.
    >>> (3 * sdops.ops.random_weibull([4], 2.0, seed=1)).round(2)
    array([2.51, 2.3 , 3.12, 2.57], dtype=float32)

    Inputs: shape (an integer), a (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    """

@overload
def randomuniform(shape: _Input, min: _Input | None = None, max: _Input | None = None, *, low: _Input | None = None, high: _Input | None = None, dtype: DTypeLike | int | None = None, seed: _Int | None = None, offset: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Uniform draws on [min, max), of floats or integers.

    The bounds are scalars of the output's dtype, and default to 0 and 1; integers need `max`. The
    dtype defaults to that of the bounds, or float32.

    For float32 and float64 draws, the arrays `low` and `high` may take the bounds' place, and may
    be equal. The result then has shape `shape + broadcast(low, high)`. For arrays of integer
    bounds, see `random_integers`.

    >>> sdops.ops.randomuniform([3], -1.0, 1.0, seed=1).round(2)
    array([-0.86, -0.77, -0.43], dtype=float32)
    >>> sdops.ops.randomuniform([8], 1, 3, dtype="int32", seed=1)  # 3 is excluded.
    array([1, 1, 1, 2, 1, 1, 1, 1], dtype=int32)

    Inputs: shape (an integer), min (an integer or a float), max (an integer or a float), low (a float), high (a float)
    Arguments: dtype (dtype), seed (seed), offset (int)
    Outputs: output
    Numbered: (shape, min, max, i_args=[dtype], t_args=[start, stop], d_args=[dtype]). `shape` and the one-element bounds may have any rank. `start` and `stop` stand for absent bounds, and are truncated for integer draws.
    """
@overload
def randomuniform(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def range(start: _Input, limit: _Input, delta: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The vector `start, start + delta, ...`, which stops short of `limit`.

    `delta` is 1 by default. It is an error for it to be 0, or to lead away from `limit`.

    Inputs: start (an integer or a float), limit (an integer or a float), delta (an integer or a float)
    Outputs: output
    Numbered: (start, limit, delta, i_args=[start, limit, delta], t_args=[*reals], d_args=[dtype]). A single bound is the limit. Only the first element of each input is read.
    """
@overload
def range(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def rank(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The number of axes of `x`, as an int32.

    Inputs: x (any dtype)
    Outputs: output
    """

def rationaltanh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """A rational approximation of `1.7159 * tanh(2 * x / 3)`.

    It is `1.7159 * sign(x) * (1 - 1 / A)`, with `a = abs(2 * x / 3)` and
    `A = 1 + a + a**2 + 1.41645 * a**4`.

    Inputs: x (a float)
    Outputs: output
    """

def rationaltanh_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `rationaltanh` at its input `x`. The slope is `1.7159 * (2 / 3) * (1 + 2 * a + 5.6658 * a**3) / A**2`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

@overload
def read_list(entries: Any, index: _Input, *, element_shape: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """Entry `index` of a list. An unset entry reads as zeros, if its shape can be determined.

    Inputs: entries (a list, any dtype), index (an integer), element_shape (an integer)
    Numbered: i_args=[index]
    Outputs: output
    """
@overload
def read_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def read_list_bp(grads: Any, indices: _Input, **options: Unpack[_Options]) -> Any:
    """The gradient of a list, given that of each entry that `read_list` took at `indices`.

    Inputs: grads (a list, a float), indices (an integer)
    Outputs: output
    """

def read_variable(variable: Any, **options: Unpack[_Options]) -> Any:
    """The array that a variable currently holds. A plain array is returned as it is.

    Inputs: variable (a variable, any dtype)
    Outputs: output
    """

def real(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The real part of x.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

def realdiv(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / y`, for floats.

    Inputs: x (a float), y (a float)
    Outputs: output
    Synonyms: RealDiv
    """
RealDiv = realdiv

def realdiv_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `realdiv` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def reciprocal(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`1 / x`.

    Inputs: x (a float or complex)
    Outputs: output
    """

def rectifiedtanh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`max(tanh(x), 0)`.

    Inputs: x (a float)
    Outputs: output
    """

def rectifiedtanh_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `rectifiedtanh` at its input `x`. The slope is `1 - tanh(x)**2` where x is positive, and 0 elsewhere.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

def reduce_all(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Whether every element along `axes` is true.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (bool), axes (an integer)
    Arguments: keep_dims (bool)
    Numbered: i_args=[*axes], b_args=[keep_dims]
    Outputs: output
    """

def reduce_any(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Whether any element along `axes` is true.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (bool), axes (an integer)
    Arguments: keep_dims (bool)
    Numbered: i_args=[*axes], b_args=[keep_dims]
    Outputs: output
    """

def reduce_dot(x: _Input, y: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The sum of `x * y` along `axes`. The two have one shape.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), y (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    """

@overload
def reduce_dot_bp(x: _Input, y: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `reduce_dot` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: x_grad, y_grad
    Numbered: (x, y, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_dot_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def reduce_join(x: _Input, axes: _Input | None = None, *, separator: _Input | None = None, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The strings along `axes`, by default all, joined with `separator` between.

    The axes are joined in the order given, so the first varies fastest. The default order is
    row-major.

    Inputs: x (string), axes (an integer), separator (string)
    Arguments: keep_dims (bool)
    Outputs: output
    """

@overload
def reduce_logsumexp(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`log(sum(exp(x)))` along `axes`, without overflow.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_logsumexp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_max(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The maximum along `axes`. NaN propagates.

        The maximum of no elements is -inf, or an integer dtype's lowest value.
    

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_max(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_max_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_max`. The elements that tie for the maximum share `grad` evenly. NaN counts as the maximum.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_max_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_mean(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The mean along `axes`, truncated for integers.

        The mean of no elements is NaN, or 0 for integers.
    

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float or complex), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_mean(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_mean_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_mean`. Only the shape of `x` matters.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_mean_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_min(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The minimum along `axes`. NaN propagates.

        The minimum of no elements is inf, or an integer dtype's highest value.
    

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_min(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_min_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_min`. The elements that tie for the minimum share `grad` evenly. NaN counts as the minimum.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_min_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm1(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The sum of the magnitudes along `axes`.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_norm1(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm1_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_norm1` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: x_grad
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_norm1_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm2(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The root of the sum of squared magnitudes along `axes`, truncated for integers.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float or complex), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_norm2(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm2_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_norm2`. It is `grad * x / norm`, and 0 where the norm is 0.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_norm2_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm_max(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The largest magnitude along `axes`, or 0 if there are no elements.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_norm_max(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_norm_max_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_norm_max` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: x_grad
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_norm_max_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_prod(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The product along `axes`. Integers wrap.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float or complex), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_prod(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_prod_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_prod`. Each element gets `grad` times the product of the others, zeros included.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_prod_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_sqnorm(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The sum of the squares along `axes`.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_sqnorm(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_sqnorm_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_sqnorm` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: x_grad
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_sqnorm_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_stdev(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, unbiased: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The root of `reduce_variance`. Its gradient is 0 where the elements are all equal.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (a float), axes (an integer)
    Arguments: keep_dims (bool), unbiased (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims, unbiased], b_args=[keep_dims, unbiased]). No axes stand for all.
    """
@overload
def reduce_stdev(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_stdev_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, unbiased: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_stdev` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool), unbiased (bool)
    Outputs: x_grad
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims, unbiased], b_args=[keep_dims, unbiased]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_stdev_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_sum(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The sum along `axes`. Integers wrap.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (an integer or a float or complex), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all.
    """
@overload
def reduce_sum(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_sum_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_sum`. Only the shape of `x` matters.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool)
    Outputs: output
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims], b_args=[keep_dims]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_sum_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_variance(x: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, unbiased: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The variance along `axes`. Its divisor is the count, or one less if `unbiased`.

    `axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they stay, with size 1.

    Inputs: x (a float), axes (an integer)
    Arguments: keep_dims (bool), unbiased (bool)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes], t_args=[keep_dims, unbiased], b_args=[keep_dims, unbiased]). No axes stand for all.
    """
@overload
def reduce_variance(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reduce_variance_bp(x: _Input, grad: _Input, axes: _Input | None = None, *, keep_dims: _Bool = False, unbiased: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reduce_variance` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Arguments: keep_dims (bool), unbiased (bool)
    Outputs: x_grad
    Numbered: (x, grad, axes, i_args=[*axes], t_args=[keep_dims, unbiased], b_args=[keep_dims, unbiased]). No axes stand for all. `grad` has the forward result's size, in any shape.
    """
@overload
def reduce_variance_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def regex_full_match(x: _Input, pattern: _Input, **options: Unpack[_Options]) -> _Array:
    """Whether the whole of each string matches the regular expression `pattern`.

    Inputs: x (string), pattern (string)
    Outputs: output
    """

def regex_replace(x: _Input, pattern: _Input, rewrite: _Input, *, first_only: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Each string with `rewrite` in place of each match of the regular expression `pattern`.

    In `rewrite`, `\\1` to `\\9` stand for the match's groups, `\\0` for all of it and `\\\\` for a
    backslash. An empty match right after another match does not count.

    Inputs: x (string), pattern (string), rewrite (string)
    Arguments: first_only (bool)
    Outputs: output
    """

def regex_tokens(x: _Input, patterns: _Input, *, matching: Literal['tokens', 'separators'] = 'tokens', min_length: _Int = 1, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The tokens of each string, as a ragged array with a row for each, in row-major order.

    The regular expressions in `patterns` match either the tokens or what lies between them, and
    take the longest match. Each pattern is applied to the tokens that the one before gave. A token
    of fewer than `min_length` characters is dropped. An empty separator takes the next character
    with it.

    Inputs: x (string), patterns (string)
    Arguments: matching ('tokens' or 'separators'), min_length (int)
    Outputs: tokens, splits
    """

@overload
def relu(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`max(x, 0)`.

    Inputs: x (an integer or a float)
    Outputs: output
    Numbered: (x, t_args=[cutoff]). `cutoff` takes the place of 0.
    """
@overload
def relu(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def relu6(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`min(max(x, 0), 6)`.

    Inputs: x (an integer or a float)
    Outputs: output
    Numbered: (x, t_args=[cutoff]). `cutoff` takes the place of 0.
    """
@overload
def relu6(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def relu6_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `relu6` at its input `x`. The slope is 1 strictly between 0 and 6, and 0 elsewhere.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

def relu_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `relu` at its input `x`. The slope is 1 where x is positive, and 0 elsewhere.

    Inputs: x (a float), grad (a float)
    Outputs: output
    Synonyms: ReluGrad
    """
ReluGrad = relu_bp

@overload
def relu_layer(x: _Input, w: _Input, b: _Input, **options: Unpack[_Options]) -> _Array:
    """`relu(xw_plus_b(x, w, b))`.

    Inputs: x (a float), w (a float), b (a float)
    Outputs: output
    Numbered: (x, w, b, t_args=[cutoff]). `cutoff` takes the place of 0 as the least result.
    """
@overload
def relu_layer(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def repeat(x: _Input, repeats: _Input, *, axis: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """`x` with slice i along `axis` repeated `repeats[i]` times. A single count serves them all.

    Inputs: x (any dtype), repeats (an integer)
    Arguments: axis (int)
    Outputs: output
    Numbered: (x, i_args=[*numbers]). The numbers are the repeats, and then the axis.
    """
@overload
def repeat(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def replay_loop(*operands: Any, condition: Graph, body: Graph, **options: Unpack[_Options]) -> Any:
    """A `while_loop` that repeats the random draws of another loop, in any order.

    The first operand is an integer i, and `body` draws what iteration i, counted from 0, of a
    `while_loop` in the same stream draws. The gradient of a loop with random ops uses it.

    Inputs: operands (any value, any dtype)
    Arguments: condition (graph), body (graph)
    Outputs: *outputs
    """

@overload
def reshape(x: _Input, shape: _Input, *, copy_zeros: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The elements of `x`, in row-major order, in a new shape. One size may be -1, to be inferred.

    If another size is 0, the -1 is inferred while ignoring the zeros of both shapes, so that an
    empty batch [0, 2, 3] flattens by [0, -1] to [0, 6]. With `copy_zeros`, a 0 stands for the size
    that `x` has on that axis.

    Inputs: x (any dtype), shape (an integer)
    Arguments: copy_zeros (bool)
    Outputs: output
    Numbered: (x, shape, i_args=[*sizes]). A first size of -99 or -102 names a layout in memory, and has no effect.
    """
@overload
def reshape(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def reshapeas(x: _Input, like: _Input, **options: Unpack[_Options]) -> _Array:
    """The elements of `x`, in row-major order, in the shape of `like`.

    Inputs: x (any dtype), like (any dtype)
    Outputs: output
    """

@overload
def resize(x: _Input, size: _Input | None = None, *, scales: _Input | None = None, region: _Input | None = None, axes: _Int | Iterable[_Int] | None = None, method: Literal['nearest', 'area', 'linear', 'cubic', 'mitchell', 'lanczos1', 'lanczos3', 'lanczos5', 'gaussian', 'box'] = 'linear', coordinates: Literal['half_pixel', 'half_pixel_symmetric', 'half_pixel_or_first', 'align_corners', 'asymmetric'] = 'half_pixel', rounding: Literal['half_up', 'half_down', 'floor', 'ceil'] = 'half_up', antialias: _Bool = False, exclude_outside: _Bool = False, cubic_coefficient: _Float = -0.5, fill_value: _Float = 0.0, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """`x` resampled to `size`, or to its size times `scales`, rounded down, along `axes`.

    By default every axis is resized if `size` or `scales` has an entry for each. Otherwise the axes
    are those just before the last, as in [batch, height, width, channels]. If both are given,
    `size` sets the number of samples and `scales` sets their positions. Along an axis of n elements
    with a scale of s, `coordinates` chooses the position that output i samples:

    - "half_pixel": (i + 0.5) / s - 0.5. "half_pixel_symmetric" also shifts the positions, so that
      the part lost by rounding the size down is split between both ends. "half_pixel_or_first"
      samples the first element if there is only one output.
    - "align_corners": i * (n - 1) / (n * s - 1). A `region`, which holds the starts and then the
      ends as fractions of n - 1, limits the sampled span; outputs beyond `x` are `fill_value`.
    - "asymmetric": i / s.

    The `method` "nearest" rounds the position by `rounding`, and "area" averages from i / s to (i +
    1) / s. The other methods are filters, which `antialias` widens when shrinking. Where a filter
    reaches beyond `x`, it reads the edge or, with `exclude_outside`, leaves that part out. `dtype`
    is by default that of `x`, but float32 if integers are interpolated. With an integer `dtype`,
    results are rounded and saturated.

    Inputs: x (any dtype), size (an integer), scales (a float), region (a float)
    Arguments: axes (ints), method ('nearest' or 'area' or 'linear' or 'cubic' or 'mitchell' or 'lanczos1' or 'lanczos3' or 'lanczos5' or 'gaussian' or 'box'), coordinates ('half_pixel' or 'half_pixel_symmetric' or 'half_pixel_or_first' or 'align_corners' or 'asymmetric'), rounding ('half_up' or 'half_down' or 'floor' or 'ceil'), antialias (bool), exclude_outside (bool), cubic_coefficient (float), fill_value (float), dtype (dtype)
    Outputs: output
    Synonyms: image_resize, resize_images
    Numbered: (x, size, i_args=[method_code], b_args=[preserve_aspect_ratio, antialias]). The codes 0 to 7 are linear, nearest, cubic, area, gaussian, lanczos3, lanczos5 and mitchell. Filters leave out what is beyond `x`, and all but nearest give float32. `preserve_aspect_ratio` sets the width from the height.
    Numbered as resize_images: (x, size, method_code, i_args=[*size_and_code], b_args=[align_corners, preserve_aspect_ratio]). The codes 0 to 3 choose `resize_bilinear`, `resize_nearest_neighbor`, `resize_bicubic` or `resize_area`, and the result is float32. The numbers are the height, the width and the code, less those that are inputs.
    """
@overload
def resize(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
image_resize = resize
resize_images = resize

@overload
def resize_area(x: _Input, size: _Input, *, align_corners: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """As `resize_bilinear`, but each output is the mean of the area that it covers.

    That area runs from the output's position to the next output's.

    Inputs: x (an integer or a float), size (an integer)
    Arguments: align_corners (bool), dtype (dtype)
    Outputs: output
    Numbered: (x, size, i_args=[*height_and_width], b_args=[align_corners]). The size is an input, or else two numbers.
    """
@overload
def resize_area(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def resize_area_bp(x: _Input, grad: _Input, size: _Input, *, align_corners: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `resize_area` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer)
    Arguments: align_corners (bool), dtype (dtype)
    Numbered: b_args=[align_corners]
    Outputs: output
    """

@overload
def resize_bicubic(x: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """As `resize_bilinear`, but cubic, and with positions rounded to 1/1024 of a pixel.

    With `half_pixel_centers` the coefficient is -0.5 and taps beyond the image are left out;
    without, it is -0.75 and they read the edge.

    Inputs: x (an integer or a float), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool), dtype (dtype)
    Outputs: output
    Numbered: (x, size, i_args=[*height_and_width], b_args=[align_corners, half_pixel_centers]). The size is an input, or else two numbers.
    """
@overload
def resize_bicubic(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def resize_bicubic_bp(x: _Input, grad: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `resize_bicubic` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool), dtype (dtype)
    Numbered: b_args=[align_corners, half_pixel_centers]
    Outputs: output
    """

@overload
def resize_bilinear(x: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """A linear `resize` of images [..., height, width, channels], with positions in float32.

    With neither flag, the coordinates are "asymmetric".

    Inputs: x (an integer or a float), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool), dtype (dtype)
    Outputs: output
    Numbered: (x, size, i_args=[*height_and_width], b_args=[align_corners, half_pixel_centers]). The size is an input, or else two numbers.
    """
@overload
def resize_bilinear(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def resize_bilinear_bp(x: _Input, grad: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `resize_bilinear` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool), dtype (dtype)
    Numbered: b_args=[align_corners, half_pixel_centers]
    Outputs: output
    """

def resize_bp(x: _Input, grad: _Input, size: _Input | None = None, *, scales: _Input | None = None, region: _Input | None = None, axes: _Int | Iterable[_Int] | None = None, method: Literal['nearest', 'area', 'linear', 'cubic', 'mitchell', 'lanczos1', 'lanczos3', 'lanczos5', 'gaussian', 'box'] = 'linear', coordinates: Literal['half_pixel', 'half_pixel_symmetric', 'half_pixel_or_first', 'align_corners', 'asymmetric'] = 'half_pixel', rounding: Literal['half_up', 'half_down', 'floor', 'ceil'] = 'half_up', antialias: _Bool = False, exclude_outside: _Bool = False, cubic_coefficient: _Float = -0.5, fill_value: _Float = 0.0, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `resize` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer), scales (a float), region (a float)
    Arguments: axes (ints), method ('nearest' or 'area' or 'linear' or 'cubic' or 'mitchell' or 'lanczos1' or 'lanczos3' or 'lanczos5' or 'gaussian' or 'box'), coordinates ('half_pixel' or 'half_pixel_symmetric' or 'half_pixel_or_first' or 'align_corners' or 'asymmetric'), rounding ('half_up' or 'half_down' or 'floor' or 'ceil'), antialias (bool), exclude_outside (bool), cubic_coefficient (float), fill_value (float), dtype (dtype)
    Outputs: output
    """

@overload
def resize_list(entries: Any, size: _Input, **options: Unpack[_Options]) -> Any:
    """The list truncated to `size` entries, or extended to that length with unset entries.

    Inputs: entries (a list, any dtype), size (an integer)
    Numbered: i_args=[size]
    Outputs: output
    """
@overload
def resize_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def resize_nearest_neighbor(x: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """As `resize_bilinear`, but each output copies the pixel nearest to its position.

    With neither flag, it copies the pixel at or before that position.

    Inputs: x (any dtype), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool)
    Outputs: output
    Numbered: (x, size, i_args=[*height_and_width], b_args=[align_corners, half_pixel_centers]). The size is an input, or else two numbers.
    """
@overload
def resize_nearest_neighbor(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def resize_nearest_neighbor_bp(x: _Input, grad: _Input, size: _Input, *, align_corners: _Bool = False, half_pixel_centers: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `resize_nearest_neighbor` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer)
    Arguments: align_corners (bool), half_pixel_centers (bool)
    Numbered: b_args=[align_corners, half_pixel_centers]
    Outputs: output
    """

@overload
def reverse(x: _Input, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`x` reversed along `axes`. The default is all axes, and an empty `axes` reverses none.

    Inputs: x (any dtype), axes (an integer)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes]). Without axes, nothing is reversed.
    """
@overload
def reverse(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def reverse_bp(x: _Input, grad: _Input, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `reverse` with respect to `x`.

    Inputs: x (a float), grad (a float), axes (an integer)
    Outputs: x_grad
    Numbered: (x, *inputs, i_args=[*axes]). The inputs are `x, grad` or `x, axes, grad`. Without axes, nothing is reversed.
    """
@overload
def reverse_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def reverse_sequence(x: _Input, lengths: _Input, *, axis: _Int = 1, batch_axis: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """`x` with the first `lengths[i]` elements along `axis` reversed, in member i of the batch.

    Inputs: x (any dtype), lengths (an integer)
    Arguments: axis (int), batch_axis (int)
    Numbered: i_args=[axis, batch_axis]
    Outputs: output
    """

def reversedivide(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`divide(y, x)`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def reversedivide_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `reversedivide` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def reversemod(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`mod(y, x)`.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def reversemod_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `reversemod` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def reversesubtract(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`subtract(y, x)`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def reversesubtract_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `reversesubtract` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

def rfft(x: _Input, lengths: _Input | None = None, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The `fft` of real signals. Along the last of `axes`, it keeps the first n // 2 + 1 terms.

    `axes` defaults to the last axes, as many as there are `lengths`, or else to the last alone. `lengths` are the signal's lengths along those axes; x is cut, or padded with zeros, to suit.

    Inputs: x (a float), lengths (an integer), axes (an integer)
    Outputs: output
    """

def rgb_to_grs(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """One grey channel, 0.2989 * red + 0.587 * green + 0.114 * blue, from the three along `axis`.

    Integers are mixed in float32, and rounded toward zero.

    Inputs: image (an integer or a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    Synonyms: rgb_to_grayscale
    """
rgb_to_grayscale = rgb_to_grs

def rgb_to_hsv(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """Hue in [0, 1], saturation and value, from red, green and blue along `axis`.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def rgb_to_yiq(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The luma Y and the chroma I and Q of NTSC, from red, green and blue along `axis`.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def rgb_to_yuv(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The luma Y and the chroma U and V of BT.601, from red, green and blue along `axis`.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def rint(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The whole number nearest to x; on a tie, the even one.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

@overload
def rms_prop_updater(grad: _Input, mean_square: _Input, learning_rate: _Input, decay: _Input | None = None, epsilon: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The step of RMSProp: `learning_rate * grad / (sqrt(new_mean_square) + epsilon)`.

    By default `decay` is 0.95 and `epsilon` is 1e-8.

    Inputs: grad (a float), mean_square (a float), learning_rate (an integer or a float), decay (an integer or a float), epsilon (an integer or a float)
    Numbered: t_args=[learning_rate, decay, epsilon]
    Outputs: update, new_mean_square
    """
@overload
def rms_prop_updater(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

def roi_align(images: _Input, boxes: _Input, box_indices: _Input, size: _Input, *, samples: _Int | None = None, reduction: Literal['mean', 'max_term'] = 'mean', min_extent: _Float = 0.0, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Each box of the image that `box_indices` names, cut into `size` bins and pooled.

    A box is (y1, x1, y2, x2), with the centres of pixels at whole numbers. A positive `min_extent`
    is the least height and width of a box. Each bin is interpolated linearly at `samples` evenly
    spaced points along each axis; the default is the bin's size in pixels, rounded up. Points up to
    a pixel beyond the image read its edge, and those further out read 0. With the `reduction`
    "mean", a bin gives the mean over its points. With "max_term", it gives the largest product of a
    pixel and its interpolation weight at any point.

    Inputs: images (a float), boxes (a float), box_indices (an integer), size (an integer)
    Arguments: samples (int), reduction ('mean' or 'max_term'), min_extent (float), channels_first (bool)
    Outputs: output
    """

def roi_max_pool(images: _Input, boxes: _Input, box_indices: _Input, size: _Input, *, channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The largest pixel in each of `size` bins of each box, in the image that `box_indices` names.

    A box is (y1, x1, y2, x2) in whole pixels. It includes both corners, and at least one pixel. A
    bin takes every pixel that it touches, and gives 0 if it is outside the image.

    Inputs: images (a float), boxes (an integer), box_indices (an integer), size (an integer)
    Arguments: channels_first (bool)
    Outputs: output
    """

@overload
def roll(x: _Input, shifts: _Input, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`x` moved `shifts[i]` places along `axes[i]`. What leaves one end comes back at the other.

    A scalar shift applies to all of `axes`, and the shifts of an axis that is named twice add up.
    Without `axes`, x is rolled as if it were flat.

    Inputs: x (any dtype), shifts (an integer), axes (an integer)
    Numbered: i_args=[shifts, *axes]
    Outputs: output
    """
@overload
def roll(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def rshift_bits(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x >> y`, for y >= 0. A negative x stays negative.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

def rsqrt(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`1 / sqrt(x)`.

    Inputs: x (a float or complex)
    Outputs: output
    """

def sample_tokens(logits: _Input, seeds: _Input, positions: _Input | None = None, temperature: _Input | None = None, top_k: _Input | None = None, top_p: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """A token drawn from each row of `logits`, after temperature, then top-k, then top-p.

    [..., vocabulary] gives [...]. Every other input is one value, or one for each row. A token
    depends only on its own row's logits, settings, seed and position, which is 0 by default.

    The logits are divided by `temperature`, which is 1 by default; 0 gives the first highest logit.
    `top_k` keeps that many of the highest, or all if it is 0 or -1. Of those, `top_p` keeps the
    fewest whose share of the probability reaches it, and at least one. By default nothing is cut.
    At a cut, the lower token wins a tie. A token with logit -inf is never drawn. A row with NaN,
    +inf or nothing but -inf is an error.

    >>> logits = [[1.0, 3.0, 2.0]] * 6
    >>> sdops.ops.sample_tokens(logits, 7, np.arange(6), top_k=2).tolist()  # Token 0 is cut.
    [1, 2, 1, 2, 2, 1]

    Inputs: logits (a float), seeds (an integer), positions (an integer), temperature (an integer or a float), top_k (an integer), top_p (an integer or a float)
    Outputs: output
    """

def scale_and_translate(x: _Input, size: _Input, scales: _Input, translation: _Input, *, axes: _Int | Iterable[_Int] | None = None, method: Literal['linear', 'cubic', 'mitchell', 'lanczos1', 'lanczos3', 'lanczos5', 'gaussian', 'box'] = 'lanczos3', antialias: _Bool = True, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """An array of `size` in which the point p of `x` lands on p * `scales` + `translation`.

    Element i covers i to i + 1, and outputs whose centres come from beyond `x` are 0. The other
    arguments are as for `resize`, with `exclude_outside`.

    Inputs: x (an integer or a float), size (an integer), scales (a float), translation (a float)
    Arguments: axes (ints), method ('linear' or 'cubic' or 'mitchell' or 'lanczos1' or 'lanczos3' or 'lanczos5' or 'gaussian' or 'box'), antialias (bool), dtype (dtype)
    Outputs: output
    """

def scale_and_translate_bp(x: _Input, grad: _Input, size: _Input, scales: _Input, translation: _Input, *, axes: _Int | Iterable[_Int] | None = None, method: Literal['linear', 'cubic', 'mitchell', 'lanczos1', 'lanczos3', 'lanczos5', 'gaussian', 'box'] = 'lanczos3', antialias: _Bool = True, dtype: DTypeLike | int | None = None, **options: Unpack[_Options]) -> _Array:
    """The gradient of `scale_and_translate` for `x`, of which only the shape matters.

    Inputs: x (a float), grad (a float), size (an integer), scales (a float), translation (a float)
    Arguments: axes (ints), method ('linear' or 'cubic' or 'mitchell' or 'lanczos1' or 'lanczos3' or 'lanczos5' or 'gaussian' or 'box'), antialias (bool), dtype (dtype)
    Outputs: output
    """

def scale_rows_by_col(a: _Input, s: _Input, **options: Unpack[_Options]) -> _Array:
    """Row i of `a` [N, C] times `s[i]`, where `s` is [N, 1] or [N].

    Inputs: a (an integer or a float or complex), s (an integer or a float or complex)
    Outputs: output
    """

@overload
def scatter_add(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` increased by `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. Bools are joined by or. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterAdd
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_add(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterAdd = scatter_add

@overload
def scatter_div(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` divided by `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. Integers are truncated at each step, and must not be divided by 0. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or complex), indices (an integer), updates (an integer or a float or complex)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterDiv
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_div(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterDiv = scatter_div

def scatter_elements(ref: _Input, indices: _Input, updates: _Input, *, axis: _Int = 0, combine: Literal['update', 'add', 'mul', 'max', 'min'] = 'update', wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with `updates` scattered to the positions `indices` along `axis`.

    On the other axes, an update keeps its own coordinates. So along axis 0, `updates[i, j]` goes to `[indices[i, j], j]`, where it is `combine`d with what is there. `indices` and `updates` have one shape, of ref's rank and no larger on the other axes. Duplicates accumulate; for an update, the last in row-major order wins.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (any dtype), indices (an integer), updates (any dtype)
    Arguments: axis (int), combine ('update' or 'add' or 'mul' or 'max' or 'min'), wrap_negative (bool), ignore_bad_indices (bool)
    Outputs: output
    """

@overload
def scatter_list(entries: Any | None = None, x: _Input | None = None, indices: _Input | None = None, *, expand: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The list, or a new one, with entry `indices[i]` set to `x[i]`. The last duplicate wins.

    With `expand`, the list grows to hold the entries even if it is not expandable.

    Inputs: entries (a list, any dtype), x (any dtype), indices (an integer)
    Arguments: expand (bool)
    Outputs: output
    Numbered: (entries, indices, x). The indices come before `x`, and may be a row or a column.
    """
@overload
def scatter_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def scatter_list_bp(grad: Any, x: _Input, indices: _Input, **options: Unpack[_Options]) -> Any:
    """The gradients of `scatter_list`'s list and of `x`, given that of the list that it gives.

    Inputs: grad (a list, a float), x (a float), indices (an integer)
    Outputs: entries_grad, x_grad
    """

@overload
def scatter_max(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` raised to at least `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. NaN propagates. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or bool), indices (an integer), updates (an integer or a float or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterMax
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_max(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterMax = scatter_max

@overload
def scatter_min(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` lowered to at most `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. NaN propagates. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or bool), indices (an integer), updates (an integer or a float or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterMin
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_min(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterMin = scatter_min

@overload
def scatter_mul(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` multiplied by `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterMul
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_mul(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterMul = scatter_mul

def scatter_nd(indices: _Input, updates: _Input, shape: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """Zeros of `shape`, with `updates` added to the slices at `indices`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate. Bools are joined by or.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: indices (an integer), updates (any dtype), shape (an integer)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_add(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` increased by `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate. Bools are joined by or.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_max(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` raised to at least `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate. NaN propagates.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or bool), indices (an integer), updates (an integer or a float or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_min(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` lowered to at most `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate. NaN propagates.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or bool), indices (an integer), updates (an integer or a float or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_mul(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` multiplied by `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_sub(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` decreased by `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Duplicates accumulate. Bools are joined by xor.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

def scatter_nd_update(ref: _Input, indices: _Input, updates: _Input, *, wrap_negative: _Bool = False, ignore_bad_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the slices at `indices` replaced by `updates`.

    The vectors along the last axis of `indices` are coordinates on the leading axes. `updates` has the shape of the other axes of `indices`, followed by that of a slice. Of duplicates, the last in row-major order wins.

    An index outside its axis is an error, unless `ignore_bad_indices` skips its update. Negative ones are outside, unless `wrap_negative` counts them from the end.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: wrap_negative (bool), ignore_bad_indices (bool)
    Numbered: b_args=[_, _]
    Outputs: output
    """

@overload
def scatter_sub(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = False, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` decreased by `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Duplicates accumulate. Bools are joined by xor. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterSub
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_sub(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterSub = scatter_sub

@overload
def scatter_upd(ref: _Input, indices: _Input, updates: _Input, *, lock: _Bool = True, check_indices: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A copy of `ref` with the rows at `indices` replaced by `updates`.

    `updates` has shape `indices.shape + ref.shape[1:]`. Of duplicates, the last in row-major order wins. An index outside `ref`, negative ones included, is an error. `lock` and `check_indices` change nothing.

    Inputs: ref (an integer or a float or complex or bool), indices (an integer), updates (an integer or a float or complex or bool)
    Arguments: lock (bool), check_indices (bool)
    Outputs: output
    Synonyms: ScatterUpdate
    Numbered: (ref, indices, updates, b_args=[lock, check_indices]). If `updates` has the rank of `ref`, the indices may be a row or a column.
    """
@overload
def scatter_upd(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
ScatterUpdate = scatter_upd

@overload
def scatter_update(x: _Input, updates: _Input, *, program: _Int | Iterable[_Int], **options: Unpack[_Options]) -> _Array:
    """A copy of `x` with chosen slices combined with those of `updates`, in order.

    `program` is `code, d, axis_1 .. axis_d, m, index_1 .. index_m`. The axes are those that a slice
    spans, in x and in `updates`; slices are numbered row-major over the others. Slice `index_i` of
    x, called a, is combined with slice i of `updates`, called u, by `code`: 0 a + u, 1 a - u,
    2 a * u, 3 a / u, 4 u - a, 5 u / a, 6 u. To replace rows by an array of indices, see
    `scatter_upd`.

    Inputs: x (an integer or a float or complex), updates (an integer or a float or complex)
    Arguments: program (ints)
    Numbered: i_args=[*program]
    Outputs: output
    Synonyms: scatterupdate
    """
@overload
def scatter_update(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
scatterupdate = scatter_update

def searchsorted(ordered: _Input, values: _Input, *, side: Literal['left', 'right'] = 'left', dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """The index at which each of `values` would be inserted into `ordered` to keep it sorted.

    The last axis of `ordered` must never decrease. With the side "left", the index is the number of
    elements that are less than the value; with "right", the number that are not greater. The other
    axes of `ordered` are a batch, with which the shape of `values` begins.

    Inputs: ordered (an integer or a float), values (an integer or a float)
    Arguments: side ('left' or 'right'), dtype (dtype)
    Numbered: d_args=[dtype]
    Outputs: output
    """

def segment_argmax(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """For each element of a segment, which row of `data` holds the maximum, as int64.

    The first wins a tie, NaN beats every number, and an empty segment gives -1. `ids` are 0 or more and never decrease.

    >>> sdops.ops.segment_argmax([1.0, 3.0, 5.0], [0, 0, 2]).tolist()  # Segment 1 is empty.
    [1, -1, 2]

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    """

def segment_argmin(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """For each element of a segment, which row of `data` holds the minimum, as int64.

    The first wins a tie, NaN beats every number, and an empty segment gives -1. `ids` are 0 or more and never decrease.

    >>> sdops.ops.segment_argmin([1.0, 3.0, 5.0], [0, 0, 2]).tolist()  # Segment 1 is empty.
    [0, -1, 2]

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    """

def segment_logsumexp(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The log of the summed exponentials of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives -inf.

    >>> sdops.ops.segment_logsumexp([1.0, 3.0, 5.0], [0, 0, 2]).round(2)  # Segment 1 is empty.
    array([3.13, -inf, 5.  ], dtype=float32)

    Inputs: data (a float), ids (an integer)
    Outputs: output
    """

def segment_logsumexp_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_logsumexp` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]` times its softmax within the segment.

    >>> data_grad, ids = sdops.ops.segment_logsumexp_bp([1.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad.round(2)
    array([1.19, 8.81, 7.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    """

@overload
def segment_max(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The maximum of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives 0, and NaN propagates.

    >>> sdops.ops.segment_max([1.0, 3.0, 5.0], [0, 0, 2])  # Segment 1 is empty.
    array([3., 0., 5.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    Numbered: (data, ids). The ids may be a row or a column.
    """
@overload
def segment_max(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_max_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_max` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets an even share of `grad[k]` where it ties for the extreme, and 0 elsewhere.

    >>> data_grad, ids = sdops.ops.segment_max_bp([3.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad  # The first two rows tie.
    array([5., 5., 7.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad). The ids may be a row or a column, and in any order, as for the unsorted op.
    """
@overload
def segment_max_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_mean(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The mean of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives 0, and an integer mean is truncated.

    >>> sdops.ops.segment_mean([1.0, 3.0, 5.0], [0, 0, 2])  # Segment 1 is empty.
    array([2., 0., 5.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    Numbered: (data, ids). The ids may be a row or a column.
    """
@overload
def segment_mean(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_mean_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_mean` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k] / n`.

    >>> data_grad, ids = sdops.ops.segment_mean_bp([1.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad
    array([5., 5., 7.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad). The ids may be a row or a column, and in any order, as for the unsorted op.
    """
@overload
def segment_mean_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_min(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The minimum of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives 0, and NaN propagates.

    >>> sdops.ops.segment_min([1.0, 3.0, 5.0], [0, 0, 2])  # Segment 1 is empty.
    array([1., 0., 5.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    Numbered: (data, ids). The ids may be a row or a column.
    """
@overload
def segment_min(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_min_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_min` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets an even share of `grad[k]` where it ties for the extreme, and 0 elsewhere.

    >>> data_grad, ids = sdops.ops.segment_min_bp([3.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad  # The first two rows tie.
    array([5., 5., 7.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad). The ids may be a row or a column, and in any order, as for the unsorted op.
    """
@overload
def segment_min_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_prod(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The product of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives 1.

    >>> sdops.ops.segment_prod([1.0, 3.0, 5.0], [0, 0, 2])  # Segment 1 is empty.
    array([3., 1., 5.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    Numbered: (data, ids). The ids may be a row or a column.
    """
@overload
def segment_prod(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_prod_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_prod` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]` times the product of the other rows.

    >>> data_grad, ids = sdops.ops.segment_prod_bp([0.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad
    array([30.,  0.,  7.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad). The ids may be a row or a column, and in any order, as for the unsorted op.
    """
@overload
def segment_prod_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def segment_softmax(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The softmax of `data` among the rows that share an id, in the shape of `data`.

    -inf gives 0, even in a segment of nothing else. NaN or +inf makes its whole segment NaN. `ids` are 0 or more and never decrease.

    >>> sdops.ops.segment_softmax([1.0, 3.0, 5.0], [0, 0, 2]).round(2)
    array([0.12, 0.88, 1.  ], dtype=float32)

    Inputs: data (a float), ids (an integer)
    Outputs: output
    """

def segment_softmax_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_softmax` with respect to `data`, and a copy of `ids`.

    With y as the softmax, it is `y * (grad - s)`, where s sums `y * grad` over the row's segment.

    >>> data_grad, ids = sdops.ops.segment_softmax_bp([1.0, 3.0, 5.0], [0, 0, 1], [10.0, 0.0, 7.0])
    >>> data_grad.round(2)
    array([ 1.05, -1.05,  0.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    """

@overload
def segment_sum(data: _Input, ids: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of the rows of `data` that share an id.

    `ids` are 0 or more and never decrease; the last one sets the number of segments. An empty segment gives 0.

    >>> sdops.ops.segment_sum([1.0, 3.0, 5.0], [0, 0, 2])  # Segment 1 is empty.
    array([4., 0., 5.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer)
    Outputs: output
    Numbered: (data, ids). The ids may be a row or a column.
    """
@overload
def segment_sum(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def segment_sum_bp(data: _Input, ids: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `segment_sum` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]`.

    >>> data_grad, ids = sdops.ops.segment_sum_bp([1.0, 3.0, 5.0], [0, 0, 1], [10.0, 7.0])
    >>> data_grad
    array([10., 10.,  7.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad). The ids may be a row or a column, and in any order, as for the unsorted op.
    """
@overload
def segment_sum_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def select(condition: _Input, x: _Input, y: _Input, *, by_rows: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` where `condition` holds, and `y` elsewhere. All three broadcast.

    With `by_rows` nothing broadcasts: x and y have one shape, and `condition` has the shape of
    their leading axes, so that a vector chooses whole rows.

    Inputs: condition (bool), x (any dtype), y (any dtype)
    Arguments: by_rows (bool)
    Outputs: output
    Numbered: (condition, x, y). A mask with an element for each row of `x` and `y`, in any shape, chooses whole rows.
    """
@overload
def select(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def self_adjoint_eig(x: _Input, *, compute_vectors: _Bool = True, **options: Unpack[_Options]) -> Any:
    """The real eigenvalues of each Hermitian matrix, ascending, then its eigenvectors as columns.

    Only the lower triangle is read. Without `compute_vectors`, the values are the only output. The
    largest element of each vector is real and positive. A matrix with NaN or inf gives all NaN.

    >>> values, vectors = sdops.ops.self_adjoint_eig([[2.0, 1.0], [1.0, 2.0]])
    >>> values.round(3)
    array([1., 3.], dtype=float32)

    Inputs: x (a float or complex)
    Arguments: compute_vectors (bool)
    Outputs: *factors
    Synonyms: eigh
    """
eigh = self_adjoint_eig

def selu(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The self-normalising unit: `1.0507... * elu(x, alpha=1.6732...)`.

    Inputs: x (a float)
    Outputs: output
    """

def selu_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `selu` at its input `x`. The slope is 1.0507... times the slope of `elu`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

@overload
def separable_conv(x: _Input, depthwise: _Input, pointwise: _Input | None = None, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`depthwise_conv` by the weights `depthwise`, then `conv` by `pointwise`, and then `bias`.

    `depthwise` is [kernel..., channels, multiplier], and `pointwise` is [1..., channels *
    multiplier, filters]. The strides, dilations and padding are those of the first step.

    Inputs: x (an integer or a float), depthwise (an integer or a float), pointwise (an integer or a float), bias (an integer or a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: output
    Synonyms: sconv2d
    Numbered: (x, depthwise, pointwise, bias, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers are those of `conv2d`. A third and last input of rank 1 or 2 is the bias.
    """
@overload
def separable_conv(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
sconv2d = separable_conv

@overload
def separable_conv_bp(x: _Input, depthwise: _Input, grad: _Input, pointwise: _Input | None = None, bias: _Input | None = None, *, strides: _Int | Iterable[_Int] = (1,), dilations: _Int | Iterable[_Int] = (1,), padding: Literal['valid', 'same', 'same_lower'] = 'valid', pads: _Int | Iterable[_Int] = (0,), channels_first: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The gradient of `separable_conv` with respect to `x` and `depthwise` and `pointwise` and `bias`.

    Inputs: x (a float), depthwise (a float), grad (a float), pointwise (a float), bias (a float)
    Arguments: strides (ints), dilations (ints), padding ('valid' or 'same' or 'same_lower'), pads (ints), channels_first (bool)
    Outputs: *gradients
    Synonyms: sconv2d_bp
    Numbered: (x, grad, depthwise, pointwise, bias, i_args=[kernel_height, kernel_width, stride_height, stride_width, pad_height, pad_width, dilation_height, dilation_width, padding_mode, channels_last, weights_format]). The numbers and the optional inputs are those of `sconv2d`, and `grad` comes second.
    """
@overload
def separable_conv_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
sconv2d_bp = separable_conv_bp

def sequence_mask(lengths: _Input, maxlen: _Input | None = None, *, dtype: DTypeLike | int | None = None, numbered: _Int | Iterable[_Int] = (), **options: Unpack[_Options]) -> _Array:
    """The mask `output[..., j] = j < lengths[...]`, for each j below `maxlen`.

    `maxlen` is by default the largest of `lengths`, and the dtype is by default bool. `numbered`
    holds the integer arguments of libnd4j's numbered form, `i_args`: maxlen, unless that input is
    given, and then a dtype code, which overrides `dtype`.

    Inputs: lengths (an integer), maxlen (an integer)
    Arguments: dtype (dtype), numbered (ints)
    Numbered: i_args=[*numbered], d_args=[dtype]
    Outputs: output
    """

@overload
def set_seed(value: _Input | None = None, *, seed: _Int | None = None, **options: Unpack[_Options]) -> _Array:
    """Reset the default generator, which seeds calls that have no seed. Gives a float32 0.

    The seed is the argument `seed`, or failing that the scalar input. All 64 bits count.

    >>> _ = sdops.ops.set_seed(7)
    >>> sdops.ops.random_integers([4], 0, 99)  # The same draws in every run of the program.
    array([99, 64, 38, 85])

    Inputs: value (an integer)
    Arguments: seed (seed)
    Outputs: output
    Numbered: (value, i_args=[seed]). `value` may be any array of one element.
    """
@overload
def set_seed(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def set_values_by_mask(a: _Input, mask: _Input, value: _Input, **options: Unpack[_Options]) -> _Array:
    """`a` [N, C] with the scalar `value` in each row whose `mask`, [N, 1] or [N], is 0.

    Such a row is replaced, not multiplied by the mask, so any NaN in it is replaced too.

    Inputs: a (any dtype), mask (an integer or a float or bool), value (any dtype)
    Numbered: t_args=[value]
    Outputs: output
    """
@overload
def set_values_by_mask(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def sgd_updater(grad: _Input, learning_rate: _Input, **options: Unpack[_Options]) -> _Array:
    """The step of plain gradient descent: `learning_rate * grad`.

    Inputs: grad (a float), learning_rate (an integer or a float)
    Numbered: t_args=[learning_rate]
    Outputs: output
    """
@overload
def sgd_updater(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

def shape_list(entries: Any, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> Any:
    """The `element_shape` that a list was made with, as `create_list` takes it.

    Inputs: entries (a list, any dtype)
    Arguments: dtype (dtype)
    Numbered: d_args=[dtype]
    Outputs: output
    """

def shape_of(x: _Input, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """The shape of `x`, as a vector.

    Inputs: x (any dtype)
    Arguments: dtype (dtype)
    Numbered: i_args=[dtype], d_args=[dtype]
    Outputs: output
    """

def shapes_of(*arrays: _Input, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> Any:
    """The shape of each array, as a vector.

    Inputs: arrays (any dtype)
    Arguments: dtype (dtype)
    Numbered: d_args=[dtype]
    Outputs: *shapes
    Synonyms: shape_n
    """
shape_n = shapes_of

def shift_bits(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x << y`, for y >= 0. Bits that leave the dtype are lost.

    Inputs: x (an integer), y (an integer)
    Outputs: output
    """

@overload
def sigm_cross_entropy_loss(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', smoothing: _Float = 0.0, **options: Unpack[_Options]) -> _Array:
    """The binary cross entropy of `sigmoid(logits)`. `smoothing` moves the labels toward 1/2.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), smoothing (float)
    Outputs: output
    Numbered: (logits, weights, labels, i_args=[mode], t_args=[smoothing]). `mode` is the position of `reduction` among its choices.
    """
@overload
def sigm_cross_entropy_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def sigm_cross_entropy_loss_grad(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', smoothing: _Float = 0.0, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `sigm_cross_entropy_loss`, with respect to its three inputs.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), smoothing (float)
    Outputs: logits_grad, weights_grad, labels_grad
    Numbered: (logits, weights, labels, i_args=[mode], t_args=[smoothing]). `mode` is the position of `reduction` among its choices.
    """
@overload
def sigm_cross_entropy_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def sigmoid(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`1 / (1 + exp(-x))`.

    Inputs: x (a float or complex)
    Outputs: output
    """

def sigmoid_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `sigmoid` at its input `x`. The slope is `sigmoid(x) * (1 - sigmoid(x))`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    """

def sigmoid_grad(grad: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad * y * (1 - y)`: the gradient of `sigmoid`, from its output `y`.

    Inputs: grad (a float), y (a float)
    Outputs: output
    """

def sign(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / abs(x)`, and 0 at 0. NaN stays NaN.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

def signed_log_determinant(x: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """Each determinant as `sign * exp(log_magnitude)`, which cannot overflow.

    A matrix with a zero pivot gives 0 and -inf. `log_magnitude` is real.

    >>> sign, log_magnitude = sdops.ops.signed_log_determinant(np.diag([-1e200, 1e200]))
    >>> float(sign), round(float(log_magnitude), 2)
    (-1.0, 921.03)

    Inputs: x (a float or complex)
    Outputs: sign, log_magnitude
    Synonyms: slogdet
    """
slogdet = signed_log_determinant

def sin(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The sine of x, which is in radians.

    Inputs: x (a float or complex)
    Outputs: output
    """

def sinh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The hyperbolic sine of x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def size(x: _Input, *, dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """The number of elements in `x`.

    Inputs: x (any dtype)
    Arguments: dtype (dtype)
    Numbered: d_args=[dtype]
    Outputs: output
    """

@overload
def size_at(x: _Input, *, axis: _Int, **options: Unpack[_Options]) -> _Array:
    """The size of `x` along `axis`, as an int64.

    Inputs: x (any dtype)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """
@overload
def size_at(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def size_list(entries: Any, *, dtype: DTypeLike | int = 'int32', **options: Unpack[_Options]) -> Any:
    """The length of a list.

    Inputs: entries (a list, any dtype)
    Arguments: dtype (dtype)
    Numbered: d_args=[dtype]
    Outputs: output
    """

def skipgram(target: _Input, ng_starter: _Input, indices: _Input, codes: _Input, syn0: _Input, syn1: _Input, syn1_neg: _Input, exp_table: _Input, neg_table: _Input, alpha: _Input, random_value: _Input, inference_vector: _Input, *, workers: _Int = 1, negatives: _Int = 0, is_inference: _Bool = False, precise: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array, _Array]:
    """A word2vec training step, which returns all of its inputs with their updated values.

    Pass an empty array for an input that is not used. The vector `syn0[target]` is trained, at the
    learning rate `alpha`, against these rows, which are trained too:

    - The nodes `syn1[indices]` of the hierarchical softmax's tree, with labels `1 - codes`. An
      index outside `syn0` is padding.
    - If `negatives` is above 0, `syn1_neg[ng_starter]` with label 1, and that many rows with label
      0. word2vec's generator, started at `random_value`, picks their numbers from `neg_table`.

    `exp_table` tabulates the sigmoid over [-6, 6). An `inference_vector` is trained in place of
    `syn0[target]`, and then no row changes.

    If `alpha` is a vector, the call is a batch of steps that run in order. `target`, `ng_starter`,
    `indices`, `codes` and `random_value` then have a leading batch axis, and `inference_vector` is
    unused. Pass the inputs as `out` to train in place. `workers`, `is_inference` and `precise`
    change nothing.

    Inputs: target (an integer or a float), ng_starter (an integer or a float), indices (an integer or a float), codes (an integer or a float), syn0 (a float), syn1 (a float), syn1_neg (a float), exp_table (a float), neg_table (a float), alpha (a float), random_value (an integer or a float), inference_vector (a float)
    Arguments: workers (int), negatives (int), is_inference (bool), precise (bool)
    Numbered: i_args=[workers, negatives], b_args=[is_inference, precise]
    Outputs: target, ng_starter, indices, codes, syn0, syn1, syn1_neg, exp_table, neg_table, alpha, random_value, inference_vector
    """

@overload
def slice(x: _Input, begin: _Input, size: _Input, **options: Unpack[_Options]) -> _Array:
    """The block of `x` that starts at `begin` and has shape `size`.

    A size of -1 takes the rest of that axis.

    Inputs: x (any dtype), begin (an integer), size (an integer)
    Outputs: output
    Numbered: (x, begin, size, i_args=[*bounds]). Without those inputs, `bounds` holds all of begin and then all of size.
    """
@overload
def slice(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def slice_bp(x: _Input, begin: _Input, size: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `slice` with respect to `x`.

    Inputs: x (a float), begin (an integer), size (an integer), grad (a float)
    Outputs: x_grad
    Numbered: (x, *inputs, i_args=[*bounds]). The inputs are `x, begin, size, grad`, or `x, grad` if `bounds` holds begin and then size.
    """
@overload
def slice_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def soft_non_max_suppression(boxes: _Input, scores: _Input, max_output: _Input, iou_threshold: _Input | None = None, score_threshold: _Input | None = None, sigma: _Input | None = None, *, pad: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`non_max_suppression`, with the kept boxes' scores and their number.

    If `sigma` is above 0, `iou_threshold` plays no part: each kept box multiplies the others'
    scores by exp(-iou^2 / (2 * sigma)). With `pad`, zeros fill the results up to `max_output`.

    Inputs: boxes (a float), scores (a float), max_output (an integer), iou_threshold (a float), score_threshold (a float), sigma (a float)
    Arguments: pad (bool)
    Outputs: indices, scores, count
    """

def softmax(x: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow.

    Inputs: x (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def softmax_bp(x: _Input, grad: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The gradient of `y = softmax(x)`: `y * (grad - sum(grad * y))` along `axis`.

    Inputs: x (a float), grad (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def softmax_ce(logits: _Input, labels: _Input, mask: _Input | None = None, *, compressed: _Bool | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """The cross entropy `-sum(labels * log_softmax(logits))` of each row of `logits` [N, C].

    `labels` are one-hot or soft [N, C] or, if `compressed`, class ids [N] or [N, 1]. If
    `compressed` is not given, the shape of `labels` decides; when C is 1, integer labels are taken
    as ids. A row whose `mask`, [N] or [N, 1], is 0 is padding: its loss is 0, it counts in no
    total, and nothing in it is read.

    The outputs are the losses [N, 1], their total, the number of rows that are not padding, and
    how many of those have their largest logit at their class id. That count is 0 for dense labels.

    Inputs: logits (a float), labels (an integer or a float or bool), mask (an integer or a float or bool)
    Arguments: compressed (bool)
    Numbered: b_args=[compressed]
    Outputs: losses, total, frames, correct
    """

def softmax_ce_bp(logits: _Input, labels: _Input, grad: _Input, mask: _Input | None = None, *, compressed: _Bool | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradients of `softmax_ce`'s losses, whatever the labels sum to, in the logits' dtype.

    They are `grad * (softmax(logits) * sum(labels) - labels)` and `-grad * log_softmax(logits)`.
    The gradient of class ids is 0.

    Inputs: logits (a float), labels (an integer or a float or bool), grad (a float), mask (an integer or a float or bool)
    Arguments: compressed (bool)
    Numbered: b_args=[compressed]
    Outputs: logits_grad, labels_grad
    """

def softmax_ce_grad(logits: _Input, labels: _Input, mask: _Input | None = None, *, grad: _Input | None = None, compressed: _Bool | None = None, **options: Unpack[_Options]) -> _Array:
    """`softmax(logits) - labels`: the gradient of `softmax_ce`'s total, if labels sum to 1.

    The rows are scaled by `grad`, [N] or [N, 1], if that is given. Padding rows are 0.

    Inputs: logits (a float), labels (an integer or a float or bool), mask (an integer or a float or bool), grad (a float)
    Arguments: compressed (bool)
    Numbered: b_args=[compressed]
    Outputs: output
    """

@overload
def softmax_cross_entropy_loss(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', smoothing: _Float = 0.0, classes: _Int | None = None, **options: Unpack[_Options]) -> _Array:
    """The cross entropy of `softmax(logits)` along the last axis, which the losses lack.

    The labels become `labels * (1 - smoothing) + smoothing / classes`, where by default `classes`
    is the size of that axis.

    The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
    `reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
    the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
    gives 0.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), smoothing (float), classes (int)
    Outputs: output
    Numbered: (logits, weights, labels, i_args=[mode], t_args=[smoothing]). `mode` is the position of `reduction` among its choices.
    """
@overload
def softmax_cross_entropy_loss(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def softmax_cross_entropy_loss_grad(logits: _Input, weights: _Input, labels: _Input, *, reduction: Literal['none', 'sum', 'mean', 'mean_of_nonzero'] = 'mean', smoothing: _Float = 0.0, classes: _Int | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradients of the sum of `softmax_cross_entropy_loss`, with respect to its three inputs.

    Inputs: logits (a float), weights (a float), labels (a float)
    Arguments: reduction ('none' or 'sum' or 'mean' or 'mean_of_nonzero'), smoothing (float), classes (int)
    Outputs: logits_grad, weights_grad, labels_grad
    Numbered: (logits, weights, labels, i_args=[mode], t_args=[smoothing]). `mode` is the position of `reduction` among its choices.
    """
@overload
def softmax_cross_entropy_loss_grad(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def softmax_cross_entropy_loss_with_logits(logits: _Input, labels: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """`-sum(labels * log_softmax(logits))` along `axis`.

    A label of 0 adds nothing, even where its logit is -inf.

    Inputs: logits (a float), labels (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def softmax_cross_entropy_loss_with_logits_grad(logits: _Input, labels: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradients of the summed `softmax_cross_entropy_loss_with_logits`.

    They are `softmax(logits) * sum(labels) - labels` and `-log_softmax(logits)`.

    Inputs: logits (a float), labels (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: logits_grad, labels_grad
    """

def softplus(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`log(1 + exp(x))`, without overflow.

    Inputs: x (a float)
    Outputs: output
    """

def softplus_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `softplus` at its input `x`. The slope is `sigmoid(x)`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    Synonyms: SoftplusGrad
    """
SoftplusGrad = softplus_bp

def softsign(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / (1 + abs(x))`.

    Inputs: x (a float)
    Outputs: output
    """

def softsign_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `softsign` at its input `x`. The slope is `1 / (1 + abs(x))**2`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    Synonyms: SoftsignGrad
    """
SoftsignGrad = softsign_bp

def solve(a: _Input, b: _Input, *, adjoint: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The x with `a @ x == b`, by partial pivoting. A zero pivot is an error.

    With `adjoint`, the conjugate transpose of `a` is used instead. A `b` of rank 1 is one vector,
    and gives a vector for each matrix in `a`.

    >>> sdops.ops.solve([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0]).round(3)
    array([1., 2.], dtype=float32)

    Inputs: a (a float or complex), b (a float or complex)
    Arguments: adjoint (bool)
    Numbered: b_args=[adjoint]
    Outputs: output
    """

def sort(x: _Input, *, axis: _Int = -1, descending: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` in ascending or descending order along `axis`.

    In either direction, equal elements keep their order, and -0 equals 0. NaN is larger than every
    number, so it comes last, or first if `descending`.

    Inputs: x (an integer or a float or bool)
    Arguments: axis (int), descending (bool)
    Outputs: output
    """

@overload
def space_to_batch(x: _Input, paddings: _Input, *, block_size: _Int, **options: Unpack[_Options]) -> _Array:
    """`space_to_batch_nd` with square blocks, for `x` [batch, height, width, other axes...].

    Inputs: x (any dtype), paddings (an integer)
    Arguments: block_size (int)
    Numbered: i_args=[block_size]
    Outputs: output
    """
@overload
def space_to_batch(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def space_to_batch_nd(x: _Input, block_shape: _Input, paddings: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` padded with zeros and cut into blocks, with the position in a block moved to the batch.

    x is [batch, spatial axes..., other axes...]. `block_shape` has an entry, and `paddings` a row,
    for each spatial axis. The output is [product of block_shape * batch, number of blocks along
    each spatial axis..., other axes...].

    Inputs: x (any dtype), block_shape (an integer), paddings (an integer)
    Outputs: output
    """

@overload
def space_to_depth(x: _Input, *, block_size: _Int, channels_first: _Bool = False, order: Literal['block_major', 'channel_major'] = 'block_major', **options: Unpack[_Options]) -> _Array:
    """`x` with each block of pixels, `block_size` along every spatial axis, made into one pixel.

    x is [batch, spatial axes..., channels] or, with `channels_first`, [batch, channels, spatial
    axes...]. If `order` is "block_major", the new channels are ordered by position in the block and
    then by old channel. If it is "channel_major", they are ordered by old channel and then by
    position.

    Inputs: x (any dtype)
    Arguments: block_size (int), channels_first (bool), order ('block_major' or 'channel_major')
    Outputs: output
    Numbered: (x, i_args=[block_size, channels_last]). The channels are first if `channels_last` is given and is not 1.
    """
@overload
def space_to_depth(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def sparse_dense_add(indices: _Input, values: _Input, shape: _Input, dense: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of a sparse array and a `dense` one of the same `shape`. Duplicates accumulate.

    Inputs: indices (an integer), values (an integer or a float or complex), shape (an integer), dense (an integer or a float or complex)
    Outputs: output
    """

def sparse_dense_matmul(indices: _Input, values: _Input, shape: _Input, dense: _Input, *, adjoint_sparse: _Bool = False, adjoint_dense: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The product of a sparse matrix and a `dense` one. An adjoint is a conjugate transpose.

    >>> sdops.ops.sparse_dense_matmul([[0, 1], [1, 0]], [2.0, 3.0], [2, 2], [[1.0], [10.0]]).tolist()
    [[20.0], [3.0]]

    Inputs: indices (an integer), values (an integer or a float or complex), shape (an integer), dense (an integer or a float or complex)
    Arguments: adjoint_sparse (bool), adjoint_dense (bool)
    Outputs: output
    """

def sparse_fill_empty_rows(indices: _Input, values: _Input, shape: _Input, default: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """A sparse array with the scalar `default` put at the start of each row that has no entry.

    The entries come out by row, and within a row in their old order. `was_empty` marks the rows
    that were filled, and `positions` says where each old entry went.

    Inputs: indices (int32 or int64), values (any dtype), shape (an integer), default (any dtype)
    Outputs: indices, values, was_empty, positions
    """

def sparse_reorder(indices: _Input, values: _Input, shape: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The entries of a sparse array in row-major order. Duplicates keep their relative order.

    Inputs: indices (an integer), values (any dtype), shape (an integer)
    Outputs: indices, values
    """

def sparse_reshape(indices: _Input, shape: _Input, new_shape: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The indices and shape of a sparse array after `reshape`. One new size may be -1.

    Inputs: indices (int32 or int64), shape (an integer), new_shape (an integer)
    Outputs: indices, shape
    """

def sparse_segment_reduce(data: _Input, indices: _Input, ids: _Input, num_segments: _Input | None = None, *, reduction: Literal['sum', 'mean', 'sqrt_n'] = 'sum', **options: Unpack[_Options]) -> _Array:
    """Row k reduces the rows `data[indices[i]]` for which `ids[i]` is k, as in an embedding bag.

    `ids` are 0 or more, never decrease, and are less than `num_segments`, which is by default one
    more than the last. "sqrt_n" is the sum of a segment's n rows, divided by sqrt(n). An empty
    segment gives 0. Only "sum" takes integers.

    >>> table = [[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]]
    >>> sdops.ops.sparse_segment_reduce(table, [0, 2, 1], [0, 0, 1]).tolist()
    [[101.0, 202.0], [10.0, 20.0]]

    Inputs: data (an integer or a float), indices (an integer), ids (an integer), num_segments (an integer)
    Arguments: reduction ('sum' or 'mean' or 'sqrt_n')
    Outputs: output
    """

def sparse_softmax_cross_entropy_loss_with_logits(labels: _Input, logits: _Input, **options: Unpack[_Options]) -> _Array:
    """`-log_softmax(logits)` at each label, which is a position along the last axis.

    Inputs: labels (an integer), logits (a float)
    Outputs: output
    """

def sparse_softmax_cross_entropy_loss_with_logits_grad(labels: _Input, logits: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of the summed sparse loss: `softmax(logits)`, less 1 at each label.

    Inputs: labels (an integer), logits (a float)
    Outputs: output
    """

def spence(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The integral of `log(t) / (1 - t)` from 1 to x.

    Inputs: x (a float)
    Outputs: output
    """

@overload
def split(x: _Input, axis: _Input | None = None, *, count: _Int, **options: Unpack[_Options]) -> Any:
    """`x` cut into `count` equal parts along `axis`, by default 0.

    Inputs: x (any dtype), axis (an integer)
    Arguments: count (int)
    Outputs: *parts
    Numbered: (x, axis, i_args=[count, along]). The axis may also come before `x`. The number `along` overrides it.
    """
@overload
def split(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def split_list(entries: Any | None = None, x: _Input | None = None, lengths: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """The list, or a new one, with entry i set to the next `lengths[i]` rows of `x`.

    Inputs: entries (a list, any dtype), x (any dtype), lengths (an integer)
    Outputs: output
    Numbered: (entries, x, lengths). The lengths need not cover all of `x`.
    """
@overload
def split_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def split_list_bp(grad: Any, x: _Input, lengths: _Input, **options: Unpack[_Options]) -> Any:
    """The gradients of `split_list`'s list and of `x`, given that of the list that it gives.

    Inputs: grad (a list, a float), x (a float), lengths (an integer)
    Outputs: entries_grad, x_grad
    """

def split_string(x: _Input, delimiter: _Input, **options: Unpack[_Options]) -> _Array:
    """A vector of the pieces between the occurrences of `delimiter`, for each string in turn.

    Empty pieces are kept. `ragged_split` also says which string each piece came from.

    Inputs: x (string), delimiter (string)
    Outputs: output
    """

@overload
def split_v(x: _Input, sizes: _Input, axis: _Input | None = None, *, count: _Int | None = None, **options: Unpack[_Options]) -> Any:
    """`x` cut into parts of these `sizes` along `axis`, by default 0. One may be -1, for the rest.

    `count` is the number of parts. A graph needs it if the length of `sizes` is not known.

    Inputs: x (any dtype), sizes (an integer), axis (an integer)
    Arguments: count (int)
    Outputs: *parts
    Numbered: (x, sizes, axis, i_args=[along]). The sizes may be a row or a column. The number `along` overrides `axis`.
    """
@overload
def split_v(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def sqrt(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The square root of x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def sqrtm(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The principal square root of each matrix, by Schur's method.

    A matrix that has no real one, as with a negative eigenvalue, is an error. A matrix that holds
    NaN or inf gives all NaN.

    >>> sdops.ops.sqrtm([[7.0, 10.0], [15.0, 22.0]]).round(2)  # Not the root of each element.
    array([[1.57, 1.74],
           [2.61, 4.18]], dtype=float32)

    Inputs: x (a float)
    Outputs: output
    """

def square(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * x`.

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

def squaredsubtract(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The square of the magnitude of `x - y`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def squaredsubtract_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `squaredsubtract` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

@overload
def squeeze(x: _Input, axes: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """`x` without `axes`, which must have size 1. By default, every axis of size 1 is removed.

    Inputs: x (any dtype), axes (an integer)
    Outputs: output
    Numbered: (x, axes, i_args=[*axes]). An axis whose size is known not to be 1 is kept, and empty `axes` stand for all.
    """
@overload
def squeeze(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def sru(x: _Input, w: _Input, b: _Input, c0: _Input, mask: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`sruCell` over x [B, K, T], from the state `c0`. It gives every h and c, in the shape of x.

    `w` is [3K, K], the transpose of the cell's. Each step of x is multiplied by `mask` [B, K].

    Inputs: x (a float), w (a float), b (a float), c0 (a float), mask (a float)
    Outputs: h, c
    """

def sruCell(x: _Input, c: _Input, w: _Input, b: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """One step of a simple recurrent unit, from x and the state c, both [B, K].

    `x @ w` is cut into the blocks of columns z, zf and zr, and b into bf and br.

        f = sigmoid(zf + bf);  r = sigmoid(zr + br)
        c = f * c + (1 - f) * z;  h = r * tanh(c) + (1 - r) * x

    Inputs: x (a float), c (a float), w (a float), b (a float)
    Outputs: h, c
    """

def sru_bi(x: _Input, w: _Input, b: _Input, c0: _Input, mask: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`sruCell` over x [T, B, K], forward for the first half of K and backward for the second.

    It gives every h and c, in the shape of x. Columns 3k, 3k + 1 and 3k + 2 of `w` [K, 3K] give z,
    zf and zr of unit k. Each step of x, and of tanh(c), is multiplied by `mask` [B, K].

    Inputs: x (a float), w (a float), b (a float), c0 (a float), mask (a float)
    Outputs: h, c
    """

@overload
def sru_bi_bp(x: _Input, w: _Input, b: _Input, c0: _Input, grad_h: _Input, grad_c: _Input, mask: _Input | None = None, *, c: _Input | None = None, per_step: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """The gradients of `sru_bi`, given those of its outputs.

    `c`, if given, is used as the forward op's states. With `per_step`, the gradient of `w` is not
    summed over time, and is [T, K, 3K].

    Inputs: x (a float), w (a float), b (a float), c0 (a float), grad_h (a float), grad_c (a float), mask (a float), c (a float)
    Arguments: per_step (bool)
    Outputs: x_grad, w_grad, b_grad, c0_grad
    Numbered: (x, w, b, c0, c, grad_last_c, grad_h, mask). It takes the states, and the gradient of each direction's last one only. The gradient of `w` is for each step.
    """
@overload
def sru_bi_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def sru_bp(x: _Input, w: _Input, b: _Input, c0: _Input, grad_h: _Input, grad_c: _Input, mask: _Input | None = None, *, c: _Input | None = None, per_sequence: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array]:
    """The gradients of `sru`, given those of its outputs.

    `c`, if given, is used as the forward op's states. With `per_sequence`, the gradient of `w` is
    not summed over the batch, and is [B, 3K, K].

    Inputs: x (a float), w (a float), b (a float), c0 (a float), grad_h (a float), grad_c (a float), mask (a float), c (a float)
    Arguments: per_sequence (bool)
    Outputs: x_grad, w_grad, b_grad, c0_grad
    Numbered: (x, w, b, c0, c, grad_last_c, grad_h, mask). It takes the states, and the gradient of the last one only. The gradient of `w` is for each sequence, and that of `b` is a row.
    """
@overload
def sru_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def stack(*arrays: _Input, axis: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """Arrays of one shape, side by side along a new axis.

    Inputs: arrays (any dtype)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    Synonyms: parallel_stack
    Numbered as parallel_stack: (*arrays). No number is read, so the new axis is the first.
    """
@overload
def stack(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
parallel_stack = stack

def stack_list(entries: Any, *, element_shape: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """The entries of a list, which must have one shape, along a new first axis.

    Inputs: entries (a list, any dtype), element_shape (an integer)
    Outputs: output
    """

@overload
def standardize(x: _Input, axes: _Input, **options: Unpack[_Options]) -> _Array:
    """(x - mean) / standard deviation, by the statistics over `axes`.

    Where the deviation is 0, so are the result and its gradient.

    Inputs: x (a float), axes (an integer)
    Numbered: i_args=[*axes]
    Outputs: output
    """
@overload
def standardize(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def standardize_bp(x: _Input, axes: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `standardize` with respect to `x`.

    Inputs: x (a float), axes (an integer), grad (a float)
    Outputs: x_grad
    Numbered: (x, axes, grad, i_args=[*numbered_axes]). With two inputs, the second is `grad`, and the axes are the numbers.
    """
@overload
def standardize_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def static_bidirectional_rnn(x: _Input, w_x: _Input, w_h: _Input, b: _Input, reverse_w_x: _Input, reverse_w_h: _Input, reverse_b: _Input, h0: _Input | None = None, reverse_h0: _Input | None = None, lengths: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """`dynamic_bidirectional_rnn` over x [T, B, I], with the two layers' states side by side.

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), reverse_w_x (a float), reverse_w_h (a float), reverse_b (a float), h0 (a float), reverse_h0 (a float), lengths (an integer)
    Outputs: states, last, reverse_last
    Numbered: (*inputs). A lone eighth input is `lengths`.
    """
@overload
def static_bidirectional_rnn(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def static_rnn(x: _Input, w_x: _Input, w_h: _Input, b: _Input, h0: _Input | None = None, lengths: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """`h = tanh(x[t] @ w_x + h @ w_h + b[:U] + b[U:])` for each t of `x` [T, B, I].

    h starts as `h0` [B, U], by default zeros. A sequence stops after its entry of `lengths`, by
    default T. A lone fifth input is `h0` if it is a matrix, and otherwise `lengths`. The outputs
    are every state [T, B, U], with zeros past a sequence's length, and each sequence's last state
    [B, U].

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), h0 (an integer or a float), lengths (an integer)
    Outputs: states, last
    Numbered: (*inputs). A lone fifth input that is not a matrix is `lengths`, even if it holds floats.
    """
@overload
def static_rnn(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def static_rnn_bp(x: _Input, w_x: _Input, w_h: _Input, b: _Input, grad_states: _Input, grad_last: _Input, h0: _Input | None = None, lengths: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array, _Array, _Array]:
    """The gradients of `static_rnn`, given those of its two outputs. Padding is never read.

    Inputs: x (a float), w_x (a float), w_h (a float), b (a float), grad_states (a float), grad_last (a float), h0 (an integer or a float), lengths (an integer)
    Outputs: x_grad, w_x_grad, w_h_grad, b_grad, h0_grad
    """

def stop_gradient(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` itself, marked as a constant for differentiation.

    Inputs: x (any dtype)
    Outputs: output
    """

@overload
def strided_slice(x: _Input, begin: _Input, end: _Input, strides: _Input | None = None, *, begin_mask: _Int = 0, end_mask: _Int = 0, ellipsis_mask: _Int = 0, new_axis_mask: _Int = 0, shrink_axis_mask: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """NumPy's basic indexing: entry i of the subscript is `begin[i]:end[i]:strides[i]`.

    Bit i of a mask changes entry i. Three masks replace the entry, and the first that is set wins:
    `ellipsis_mask` makes it `...`, `new_axis_mask` makes it `None`, and `shrink_axis_mask` makes
    it the single index `begin[i]`. `begin_mask` and `end_mask` leave that end open.

    Inputs: x (any dtype), begin (an integer), end (an integer), strides (an integer)
    Arguments: begin_mask (int), end_mask (int), ellipsis_mask (int), new_axis_mask (int), shrink_axis_mask (int)
    Outputs: output
    Numbered: (x, begin, end, strides, i_args=[begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask, *bounds]). `bounds` holds all of begin, then of end, then of strides. Slicing a scalar gives nothing.
    """
@overload
def strided_slice(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def strided_slice_bp(x: _Input, grad: _Input, begin: _Input, end: _Input, strides: _Input | None = None, *, begin_mask: _Int = 0, end_mask: _Int = 0, ellipsis_mask: _Int = 0, new_axis_mask: _Int = 0, shrink_axis_mask: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `strided_slice`: zeros like `x`, with `grad` in the part that was sliced.

    Inputs: x (a float), grad (a float), begin (an integer), end (an integer), strides (an integer)
    Arguments: begin_mask (int), end_mask (int), ellipsis_mask (int), new_axis_mask (int), shrink_axis_mask (int)
    Outputs: output
    Numbered: (x, grad, begin, end, strides, i_args=[begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask, *bounds]). `bounds` is as for `strided_slice`. `grad` is reshaped to fit, or repeated if a scalar.
    """
@overload
def strided_slice_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def strided_slice_update(x: _Input, updates: _Input, begin: _Input, end: _Input, strides: _Input | None = None, *, begin_mask: _Int = 0, end_mask: _Int = 0, ellipsis_mask: _Int = 0, new_axis_mask: _Int = 0, shrink_axis_mask: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """A copy of `x` with `updates` broadcast into the part that `strided_slice` would give.

    Inputs: x (any dtype), updates (any dtype), begin (an integer), end (an integer), strides (an integer)
    Arguments: begin_mask (int), end_mask (int), ellipsis_mask (int), new_axis_mask (int), shrink_axis_mask (int)
    Numbered: i_args=[begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask]
    Outputs: output
    """

def string_argsort(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The indices that sort a vector of strings by their bytes. Equal ones keep their order.

    Inputs: x (string)
    Outputs: output
    """

def string_format(*arrays: _Input, template: str, placeholder: str = '{}', summarize: _Int = 3, **options: Unpack[_Options]) -> _Array:
    """One string: `template`, with each `placeholder` replaced by the next array, written out.

    Of a longer axis, only the first and last `summarize` entries are shown, unless that is -1.

    Inputs: arrays (an integer or a float or complex or bool or string)
    Arguments: template (string), placeholder (string), summarize (int)
    Outputs: output
    """

def string_hash(x: _Input, *, method: Literal['farmhash64', 'siphash24', 'murmur2_64', 'murmur3_32'] = 'farmhash64', key: _Int | Iterable[_Int] = (), **options: Unpack[_Options]) -> _Array:
    """A hash of each string, as uint64.

    "farmhash64" is FarmHash's Fingerprint64, and has no `key`. "siphash24" is SipHash-2-4, whose
    key is two 64-bit words. For MurmurHash64A and MurmurHash3's x86_32, the key is one seed.

    Inputs: x (string)
    Arguments: method ('farmhash64' or 'siphash24' or 'murmur2_64' or 'murmur3_32'), key (ints)
    Outputs: output
    """

def string_join(*arrays: _Input, separator: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """The strings at each position of the broadcast `arrays`, joined with `separator` between.

    Inputs: arrays (string), separator (string)
    Outputs: output
    """

def string_length(x: _Input, *, unit: Literal['bytes', 'characters'] = 'bytes', dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> _Array:
    """The length of each string, in bytes or in characters of UTF-8.

    Inputs: x (string)
    Arguments: unit ('bytes' or 'characters'), dtype (dtype)
    Outputs: output
    """

def string_lower(x: _Input, *, rules: Literal['ascii', 'simple', 'full'] = 'ascii', **options: Unpack[_Options]) -> _Array:
    """Each string in lower case.

    The `rules` "ascii" change only those letters. The others read UTF-8 and follow Unicode:
    "simple" changes one character into one, whereas "full" also writes "SS" for a sharp s, and a
    final sigma. Invalid bytes are kept.

    Inputs: x (string)
    Arguments: rules ('ascii' or 'simple' or 'full')
    Outputs: output
    """

def string_ngrams(tokens: _Input, splits: _Input, separator: _Input, left_pad: _Input | None = None, right_pad: _Input | None = None, *, widths: _Int | Iterable[_Int], pad_width: _Int = 0, keep_short: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The n-grams of each row of a ragged array, for each of the `widths` in turn.

    An n-gram is n neighbouring tokens joined by `separator`. Each row is first padded at both ends
    with `pad_width` pads, but with at most n - 1, which is also what -1 asks for. With
    `keep_short`, a row that has tokens but no n-gram gives all of them as one. An array with no
    tokens at all has no n-grams.

    Inputs: tokens (string), splits (int32 or int64), separator (string), left_pad (string), right_pad (string)
    Arguments: widths (ints), pad_width (int), keep_short (bool)
    Outputs: ngrams, splits
    """

def string_strip(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Each string without the ASCII whitespace at its ends.

    Inputs: x (string)
    Outputs: output
    """

def string_to_number(x: _Input, *, dtype: DTypeLike | int = 'float32', truncate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The number that each string holds, which may have whitespace around it.

    A float is decimal or hexadecimal, or "inf" or "nan" in any case. An integer is decimal, and
    must fit `dtype`. With `truncate`, it may have a fraction, which is dropped.

    Inputs: x (string)
    Arguments: dtype (dtype), truncate (bool)
    Outputs: output
    """

def string_upper(x: _Input, *, rules: Literal['ascii', 'simple', 'full'] = 'ascii', **options: Unpack[_Options]) -> _Array:
    """Each string in upper case.

    The `rules` "ascii" change only those letters. The others read UTF-8 and follow Unicode:
    "simple" changes one character into one, whereas "full" also writes "SS" for a sharp s, and a
    final sigma. Invalid bytes are kept.

    Inputs: x (string)
    Arguments: rules ('ascii' or 'simple' or 'full')
    Outputs: output
    """

def substring(x: _Input, start: _Input, length: _Input, *, unit: Literal['bytes', 'characters'] = 'bytes', **options: Unpack[_Options]) -> _Array:
    """The part of each string that begins at `start` and is at most `length` long.

    All three broadcast. A negative start counts from the end, and one outside the string is an
    error. A negative length takes all the rest.

    Inputs: x (string), start (an integer), length (an integer)
    Arguments: unit ('bytes' or 'characters')
    Outputs: output
    """

def subtract(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x - y`.

    Inputs: x (an integer or a float or complex), y (an integer or a float or complex)
    Outputs: output
    """

def subtract_bp(x: _Input, y: _Input, grad: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `subtract` with respect to `x` and `y`.

    Inputs: x (a float), y (a float), grad (a float)
    Outputs: x_grad, y_grad
    """

@overload
def sufficient_statistics(x: _Input, axes: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The count, the sum and the sum of squares of the elements along `axes`, by default all.

    Inputs: x (an integer or a float), axes (an integer)
    Outputs: count, sum, sum_of_squares
    Numbered: (x, axes, t_args=[shift]). A `shift` changes nothing, and is given back as a fourth output.
    """
@overload
def sufficient_statistics(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def sum_as(x: _Input, like: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` summed to the shape of `like`, which must broadcast to x's shape.

    This op is the gradient of broadcasting.

    Inputs: x (a float), like (a float)
    Outputs: output
    """

def svd(x: _Input, *, full_matrices: _Bool = False, compute_uv: _Bool = True, **options: Unpack[_Options]) -> Any:
    """The singular values s, real and descending, then u and v: `u * s @ adjoint(v) == x`.

    For x [M, N] and K = min(M, N), u is [M, K] and v is [N, K]; with `full_matrices` both are
    square. Without `compute_uv`, s is the only output. The largest element of each column of u is
    real and positive. A matrix that holds NaN or inf gives all NaN.

    >>> s, u, v = sdops.ops.svd([[3.0, 0.0], [0.0, -4.0]])  # s is first, and v is not transposed.
    >>> s.round(3), np.allclose(u * s @ v.T, [[3, 0], [0, -4]])
    (array([4., 3.], dtype=float32), True)

    Inputs: x (a float or complex)
    Arguments: full_matrices (bool), compute_uv (bool)
    Numbered: i_args=[full_matrices, compute_uv]
    Outputs: *factors
    """

def tan(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The tangent of x, which is in radians.

    Inputs: x (a float or complex)
    Outputs: output
    """

def tanh(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The hyperbolic tangent of x.

    Inputs: x (a float or complex)
    Outputs: output
    """

def tanh_bp(x: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """`grad` times the slope of `tanh` at its input `x`. The slope is `1 - tanh(x)**2`.

    Inputs: x (a float), grad (a float)
    Outputs: output
    Synonyms: TanhGrad
    """
TanhGrad = tanh_bp

@overload
def tear(x: _Input, *, axes: _Int | Iterable[_Int], count: _Int | None = None, **options: Unpack[_Options]) -> Any:
    """Each slice of `x` that spans `axes`, in the row-major order of the other axes.

    `count` is the number of slices. A graph needs it if the other axes' sizes are not known.

    Inputs: x (any dtype)
    Arguments: axes (ints), count (int)
    Numbered: i_args=[*axes]
    Outputs: *slices
    """
@overload
def tear(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def tensormmul(a: _Input, b: _Input, a_axes: _Input, b_axes: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of products over these pairs of axes, as NumPy's `tensordot` gives it.

    The result has the other axes of `a`, and then those of `b`.

    >>> sdops.ops.tensormmul(np.ones((2, 3, 4)), np.ones((4, 5, 3)), [1, 2], [2, 0]).shape
    (2, 5)

    Inputs: a (an integer or a float or complex), b (an integer or a float or complex), a_axes (an integer), b_axes (an integer)
    Outputs: output
    Synonyms: tensordot
    Numbered: (a, b, i_args=[*axes]). `axes` are the number of a's axes and those axes, and then the same for b.
    """
@overload
def tensormmul(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
tensordot = tensormmul

@overload
def tensormmul_bp(a: _Input, b: _Input, grad: _Input, a_axes: _Input, b_axes: _Input, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `tensormmul` with respect to `a` and `b`.

    >>> sdops.ops.tensormmul_bp([1.0, 2.0], [3.0, 4.0], 10.0, [0], [0])
    (array([30., 40.], dtype=float32), array([10., 20.], dtype=float32))

    Inputs: a (a float), b (a float), grad (a float), a_axes (an integer), b_axes (an integer)
    Outputs: a_grad, b_grad
    Numbered: (a, b, grad, i_args=[*axes]). `axes` are as for `tensormmul`. `grad` has the forward result's size, in any shape.
    """
@overload
def tensormmul_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def tf_atan2(y: _Input, x: _Input, **options: Unpack[_Options]) -> _Array:
    """The angle of the point (x, y), from -pi to pi.

    Inputs: y (a float), x (a float)
    Outputs: output
    Synonyms: atan2
    """
atan2 = tf_atan2

def thresholdedrelu(x: _Input, *, threshold: _Float = 0.0, **options: Unpack[_Options]) -> _Array:
    """0 where `x` is at most `threshold`, and `x` elsewhere.

    Inputs: x (a float)
    Arguments: threshold (float)
    Numbered: t_args=[threshold]
    Outputs: output
    """

def thresholdedrelu_bp(x: _Input, grad: _Input, *, threshold: _Float = 0.0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `thresholdedrelu` with respect to `x`.

    Inputs: x (a float), grad (a float)
    Arguments: threshold (float)
    Numbered: t_args=[threshold]
    Outputs: x_grad
    """

@overload
def tile(x: _Input, multiples: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` repeated whole, `multiples[i]` times along axis i.

    Inputs: x (any dtype), multiples (an integer)
    Outputs: output
    Numbered: (x, multiples, i_args=[*multiples]). The multiples may be a row or a column, and a scalar `x` needs none.
    """
@overload
def tile(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def tile_bp(x: _Input, multiples: _Input, grad: _Input, **options: Unpack[_Options]) -> _Array:
    """The gradient of `tile` with respect to `x`.

    Inputs: x (a float), multiples (an integer), grad (a float)
    Outputs: x_grad
    Numbered: (x, *inputs, i_args=[*multiples]). The inputs are `x, grad` if the multiples are numbers, and otherwise `x, multiples, grad`.
    """
@overload
def tile_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def to_double(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as float64, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_float16(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as float16, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_float32(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as float32, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_int32(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as int32, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_int64(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as int64, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_uint32(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as uint32, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def to_uint64(x: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` as uint64, by the rules of `cast`.

    Inputs: x (any dtype)
    Outputs: output
    """

def toggle_bits(*arrays: _Input, **options: Unpack[_Options]) -> Any:
    """Each array with all its bits flipped.

    Inputs: arrays (an integer)
    Outputs: *output
    """

@overload
def top_k(x: _Input, k: _Input | None = None, *, axis: _Int = -1, largest: _Bool = True, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The `k` largest elements along `axis`, in descending order, and their indices.

    `k` is 1 by default. If `largest` is false, they are the smallest, in ascending order. The lower
    index wins a tie, and NaN is larger than every number.

    Inputs: x (an integer or a float), k (an integer)
    Arguments: axis (int), largest (bool), index_dtype (dtype)
    Outputs: values, indices
    Numbered: (x, k, i_args=[k], b_args=[by_value]). If `by_value` is false, the elements keep the order that they have in `x`.
    """
@overload
def top_k(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def trace(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of the main diagonal of each matrix.

    >>> sdops.ops.trace([[[1, 2], [3, 4]], [[5, 6], [7, 8]]]).tolist()  # Over the last two axes.
    [5, 13]

    Inputs: x (an integer or a float or complex)
    Outputs: output
    """

@overload
def transpose(x: _Input, permutation: _Input | None = None, *, conjugate: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` with axis `permutation[i]` moved to i. By default, the axes are reversed.

    With `conjugate`, complex elements are conjugated.

    Inputs: x (any dtype), permutation (an integer)
    Arguments: conjugate (bool)
    Outputs: output
    Synonyms: permute
    Numbered: (x, permutation, i_args=[*permutation]). The permutation may be a row or a column, and is not read for a scalar.
    """
@overload
def transpose(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
permute = transpose

def tree_ensemble(x: _Input, roots: _Input, features: _Input, thresholds: _Input, nan_goes_left: _Input, children: _Input, leaves: _Input, offsets: _Input, *, columns: _Int, combine: Literal['sum', 'min', 'max'] = 'sum', **options: Unpack[_Options]) -> _Array:
    """The combined leaves that each row of `x` reaches in some trees, as [rows, columns].

    From node i, a row goes to `children[i, 0]` if `row[features[i]] <= thresholds[i]`, and else to
    `children[i, 1]`. For a NaN, `nan_goes_left[i]` decides. A child must come after its parent, and
    may have several. A negative child or root, -1 - j, is leaf j, whose values `leaves[j]` go to
    the columns from `offsets[j]` on. They are combined in the order of `roots`, starting from 0
    for a sum, infinity for a minimum and minus infinity for a maximum.

    Inputs: x (float32 or float64), roots (int32), features (int32), thresholds (float32 or float64), nan_goes_left (bool), children (int32), leaves (float32 or float64), offsets (int32)
    Arguments: columns (int), combine ('sum' or 'min' or 'max')
    Outputs: output
    """

@overload
def tri(rows: _Input, columns: _Input | None = None, *, k: _Int = 0, dtype: DTypeLike | int = 'float32', **options: Unpack[_Options]) -> _Array:
    """A matrix of 1 on and below the `k`th diagonal above the main one, and 0 elsewhere.

    Inputs: rows (an integer), columns (an integer)
    Arguments: k (int), dtype (dtype)
    Numbered: i_args=[rows, columns, k], d_args=[dtype]
    Outputs: output
    """
@overload
def tri(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def triangular_solve(a: _Input, b: _Input, *, lower: _Bool = True, adjoint: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The x with `a @ x == b`, where only the `lower` triangle of `a` is read, or else the upper.

    With `adjoint`, the conjugate transpose of that triangle is used instead. A zero on the
    diagonal is an error. A `b` of rank 1 is one vector, as for `solve`.

    >>> # The 99 is not read.
    >>> sdops.ops.triangular_solve([[2.0, 99.0], [1.0, 4.0]], [[2.0], [9.0]]).tolist()
    [[1.0], [2.0]]

    Inputs: a (a float or complex), b (a float or complex)
    Arguments: lower (bool), adjoint (bool)
    Numbered: b_args=[lower, adjoint]
    Outputs: output
    """

def triu(x: _Input, *, k: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The matrices `x`, zeroed below the `k`th diagonal above the main one.

    As in NumPy, a vector stands for a square matrix that has it in every row.

    Inputs: x (any dtype)
    Arguments: k (int)
    Numbered: i_args=[k]
    Outputs: output
    """

def triu_bp(x: _Input, grad: _Input, *, k: _Int = 0, **options: Unpack[_Options]) -> _Array:
    """The gradient of `triu` with respect to `x`.

    Inputs: x (a float), grad (a float)
    Arguments: k (int)
    Numbered: i_args=[k]
    Outputs: x_grad
    """

def truncatediv(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / y` rounded toward zero. Dividing an integer by zero is an error.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def truncatemod(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """The remainder of `x / y` that has x's sign. Dividing an integer by zero is an error.

    Inputs: x (an integer or a float), y (an integer or a float)
    Outputs: output
    """

def unicode_decode(x: _Input, *, encoding: Literal['utf-8', 'utf-16-be', 'utf-16-le', 'utf-32-be', 'utf-32-le', 'ascii', 'latin-1'] = 'utf-8', errors: Literal['replace', 'ignore', 'strict'] = 'replace', replacement: _Int = 65533, replace_controls: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The int32 code points of each string, as a ragged array with a row for each.

    `offsets` says at which byte of its string each one starts. Invalid bytes become `replacement`,
    are ignored or are an error, as `errors` says. With `replace_controls`, the code points below 32
    count as invalid too, but are no error.

    Inputs: x (string)
    Arguments: encoding ('utf-8' or 'utf-16-be' or 'utf-16-le' or 'utf-32-be' or 'utf-32-le' or 'ascii' or 'latin-1'), errors ('replace' or 'ignore' or 'strict'), replacement (int), replace_controls (bool)
    Outputs: code_points, splits, offsets
    """

def unicode_encode(code_points: _Input, splits: _Input, *, encoding: Literal['utf-8', 'utf-16-be', 'utf-16-le', 'utf-32-be', 'utf-32-le'] = 'utf-8', errors: Literal['replace', 'ignore', 'strict'] = 'replace', replacement: _Int = 65533, **options: Unpack[_Options]) -> _Array:
    """A string for each row of a ragged array of code points.

    A surrogate, or a number that is out of range, becomes `replacement`, is ignored or is an error,
    as `errors` says.

    Inputs: code_points (an integer), splits (int32 or int64)
    Arguments: encoding ('utf-8' or 'utf-16-be' or 'utf-16-le' or 'utf-32-be' or 'utf-32-le'), errors ('replace' or 'ignore' or 'strict'), replacement (int)
    Outputs: output
    """

@overload
def unique(x: _Input, axis: _Input | None = None, *, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The distinct values of a vector, and the index of each element among those values.

    The values are in order of first appearance, and `values[indices]` is x. Every NaN is distinct.
    With an `axis` that is not empty, x has any rank, and its slices along that axis are compared.

    Inputs: x (any dtype), axis (an integer)
    Arguments: index_dtype (dtype)
    Outputs: values, indices
    Numbered: (x, axis, d_args=[index_dtype]). Without `axis`, `x` may have any shape, and is read in row-major order.
    """
@overload
def unique(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unique_with_counts(x: _Input, axis: _Input | None = None, *, index_dtype: DTypeLike | int = 'int64', **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The outputs of `unique`, and how often each value appears.

    Inputs: x (any dtype), axis (an integer)
    Arguments: index_dtype (dtype)
    Outputs: values, indices, counts
    Numbered: (x, axis, d_args=[index_dtype]). Without `axis`, `x` may have any shape, and is read in row-major order.
    """
@overload
def unique_with_counts(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def unravel_index(indices: _Input, shape: _Input, **options: Unpack[_Options]) -> _Array:
    """The coordinates of row-major `indices` into an array of `shape`, along a new first axis.

    Inputs: indices (an integer), shape (an integer)
    Outputs: output
    """

@overload
def unsorted_segment_argmax(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """For each element of a segment, which row of `data` holds the maximum, as int64.

    The first wins a tie, NaN beats every number, and an empty segment gives -1. `ids` has the shape of the leading axes of `data`, and is in any order. A negative id drops its row; an id of `num_segments` or more is an error. Rows are numbered in the row-major order of `ids`.

    >>> # -1 drops its row.
    >>> sdops.ops.unsorted_segment_argmax([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2).tolist()
    [1, 2]

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: output
    """
@overload
def unsorted_segment_argmax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_argmin(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """For each element of a segment, which row of `data` holds the minimum, as int64.

    The first wins a tie, NaN beats every number, and an empty segment gives -1. `ids` has the shape of the leading axes of `data`, and is in any order. A negative id drops its row; an id of `num_segments` or more is an error. Rows are numbered in the row-major order of `ids`.

    >>> # -1 drops its row.
    >>> sdops.ops.unsorted_segment_argmin([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2).tolist()
    [1, 0]

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: output
    """
@overload
def unsorted_segment_argmin(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def unsorted_segment_join(x: _Input, ids: _Input, num_segments: _Input, *, separator: _Input | None = None, **options: Unpack[_Options]) -> _Array:
    """Row k joins, in order and with `separator` between, the rows of `x` whose id is k.

    `ids` has the shape of the leading axes of x. An id that is out of range is an error.

    >>> sdops.ops.unsorted_segment_join(["a", "b", "c"], [1, 0, 1], 2, separator="-").tolist()
    [b'b', b'a-c']

    Inputs: x (string), ids (an integer), num_segments (an integer), separator (string)
    Outputs: output
    """

@overload
def unsorted_segment_logsumexp(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The log of the summed exponentials of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives -inf.

    >>> # -1 drops its row.
    >>> sdops.ops.unsorted_segment_logsumexp([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2).round(2)
    array([5.  , 3.13], dtype=float32)

    Inputs: data (a float), ids (an integer), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: output
    """
@overload
def unsorted_segment_logsumexp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def unsorted_segment_logsumexp_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_logsumexp` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]` times its softmax within the segment. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [1.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_logsumexp_bp(data, ids, [10.0, 7.0])[0].round(2)
    array([ 0.83,  6.17, 10.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: data_grad, ids
    """

@overload
def unsorted_segment_max(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The maximum of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives the lowest finite value, and NaN propagates.

    >>> sdops.ops.unsorted_segment_max([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2)  # -1 drops its row.
    array([5., 3.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_max(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_max_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_max` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets an even share of `grad[k]` where it ties for the extreme, and 0 elsewhere. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [3.0, 3.0, 5.0], [1, 1, 0]  # The first two rows tie.
    >>> sdops.ops.unsorted_segment_max_bp(data, ids, [10.0, 7.0])[0]
    array([ 3.5,  3.5, 10. ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_max_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_mean(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The mean of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives 0.

    >>> sdops.ops.unsorted_segment_mean([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2)  # -1 drops its row.
    array([5., 2.], dtype=float32)

    Inputs: data (a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_mean(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_mean_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_mean` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k] / n`. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [1.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_mean_bp(data, ids, [10.0, 7.0])[0]
    array([ 3.5,  3.5, 10. ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_mean_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_min(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The minimum of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives the highest finite value, and NaN propagates.

    >>> sdops.ops.unsorted_segment_min([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2)  # -1 drops its row.
    array([5., 1.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_min(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_min_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_min` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets an even share of `grad[k]` where it ties for the extreme, and 0 elsewhere. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [3.0, 3.0, 5.0], [1, 1, 0]  # The first two rows tie.
    >>> sdops.ops.unsorted_segment_min_bp(data, ids, [10.0, 7.0])[0]
    array([ 3.5,  3.5, 10. ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_min_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_prod(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The product of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives 1.

    >>> sdops.ops.unsorted_segment_prod([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2)  # -1 drops its row.
    array([5., 3.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_prod(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_prod_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_prod` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]` times the product of the other rows. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [0.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_prod_bp(data, ids, [10.0, 7.0])[0]
    array([21.,  0., 10.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_prod_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_softmax(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The softmax of `data` among the rows that share an id, in the shape of `data`.

    -inf gives 0, even in a segment of nothing else. NaN or +inf makes its whole segment NaN. `ids` has the shape of the leading axes of `data`, and is in any order. A negative id drops its row; an id of `num_segments` or more is an error. A dropped row gives 0.

    >>> # -1 drops its row.
    >>> sdops.ops.unsorted_segment_softmax([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2).round(2)
    array([0.12, 1.  , 0.88, 0.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: output
    """
@overload
def unsorted_segment_softmax(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def unsorted_segment_softmax_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_softmax` with respect to `data`, and a copy of `ids`.

    With y as the softmax, it is `y * (grad - s)`, where s sums `y * grad` over the row's segment. Without `num_segments`, no id is too high.

    >>> data, ids = [1.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_softmax_bp(data, ids, [10.0, 0.0, 7.0], 2)[0].round(2)
    array([ 1.05, -1.05,  0.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Numbered: i_args=[num_segments]
    Outputs: data_grad, ids
    """

@overload
def unsorted_segment_sqrt_n(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum, divided by the square root of the row count, of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives 0.

    >>> # -1 drops its row.
    >>> sdops.ops.unsorted_segment_sqrt_n([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2).round(2)
    array([5.  , 2.83], dtype=float32)

    Inputs: data (a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_sqrt_n(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_sqrt_n_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_sqrt_n` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k] / sqrt(n)`. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [1.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_sqrt_n_bp(data, ids, [10.0, 7.0])[0].round(2)
    array([ 4.95,  4.95, 10.  ], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_sqrt_n_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_sum(data: _Input, ids: _Input, num_segments: _Input, **options: Unpack[_Options]) -> _Array:
    """The sum of the rows of `data` that share an id, in any order.

    `ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of `num_segments` or more is an error. An empty segment gives 0.

    >>> sdops.ops.unsorted_segment_sum([1.0, 5.0, 3.0, 9.0], [1, 0, 1, -1], 2)  # -1 drops its row.
    array([5., 4.], dtype=float32)

    Inputs: data (an integer or a float), ids (an integer), num_segments (an integer)
    Outputs: output
    Numbered: (data, ids, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_sum(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def unsorted_segment_sum_bp(data: _Input, ids: _Input, grad: _Input, num_segments: _Input | None = None, **options: Unpack[_Options]) -> tuple[_Array, _Array]:
    """The gradient of `unsorted_segment_sum` with respect to `data`, and a copy of `ids`.

    Each of the n rows in segment k gets `grad[k]`. `num_segments` defaults to the length of `grad`.

    >>> data, ids = [1.0, 3.0, 5.0], [1, 1, 0]
    >>> sdops.ops.unsorted_segment_sum_bp(data, ids, [10.0, 7.0])[0]
    array([ 7.,  7., 10.], dtype=float32)

    Inputs: data (a float), ids (an integer), grad (a float), num_segments (an integer)
    Outputs: data_grad, ids
    Numbered: (data, ids, grad, num_segments, i_args=[num_segments]). The ids may be a row or a column.
    """
@overload
def unsorted_segment_sum_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def unstack(x: _Input, *, axis: _Int = 0, count: _Int | None = None, **options: Unpack[_Options]) -> Any:
    """Each slice of `x` along `axis`, without that axis.

    `count` is the number of slices. A graph needs it if the size of the axis is not known.

    Inputs: x (any dtype)
    Arguments: axis (int), count (int)
    Numbered: i_args=[axis]
    Outputs: *slices
    """

@overload
def unstack_list(entries: Any | None = None, x: _Input | None = None, *, axis: _Int, **options: Unpack[_Options]) -> Any:
    """The list, or a new one if there is none, with entry i set to slice i of `x` along `axis`.

    Inputs: entries (a list, any dtype), x (any dtype)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """
@overload
def unstack_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def update_select_rows_by_colidx(c: _Input, a: _Input, idx: _Input, alpha: _Input, beta: _Input, **options: Unpack[_Options]) -> _Array:
    """A copy of `c` with `alpha * (a[i] - beta * c[idx[i]])` added to row `idx[i]`, for each row i of `a`.

    `idx` is [N, 1] or [N], and `alpha` and `beta` are scalars. Every term reads the original `c`. Duplicates accumulate, and an index outside `c` is an error.

    Inputs: c (an integer or a float or complex), a (an integer or a float or complex), idx (an integer), alpha (an integer or a float or complex), beta (an integer or a float or complex)
    Numbered: t_args=[alpha, beta]
    Outputs: output
    """
@overload
def update_select_rows_by_colidx(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def update_select_rows_by_rowidx(c: _Input, a: _Input, idx: _Input, alpha: _Input, beta: _Input, **options: Unpack[_Options]) -> _Array:
    """A copy of `c` with `alpha * (a[i] - beta * c[idx[i]])` added to row `idx[i]`, for each row i of `a`.

    `idx` is [1, N] or [N], and `alpha` and `beta` are scalars. Every term reads the original `c`. Duplicates accumulate, and an index outside `c` is an error.

    Inputs: c (an integer or a float or complex), a (an integer or a float or complex), idx (an integer), alpha (an integer or a float or complex), beta (an integer or a float or complex)
    Numbered: t_args=[alpha, beta]
    Outputs: output
    """
@overload
def update_select_rows_by_rowidx(*inputs: Any, t_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def upsample(x: _Input, *, factors: _Int | Iterable[_Int], channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """`x` with each element repeated `factors` times along the spatial axes.

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    `factors` has an entry for each spatial axis, or one for all.

    Inputs: x (any dtype)
    Arguments: factors (ints), channels_first (bool)
    Outputs: output
    Synonyms: upsampling, upsampling2d, upsampling3d
    Numbered: (x, i_args=[factor_height, factor_width, channels_first]). There are two spatial axes.
    Numbered as upsampling3d: (x, i_args=[factor_depth, factor_height, factor_width, channels_first]). There are three spatial axes.
    """
@overload
def upsample(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
upsampling = upsample
upsampling2d = upsample
upsampling3d = upsample

@overload
def upsample_bp(x: _Input, grad: _Input, *, factors: _Int | Iterable[_Int], channels_first: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """The gradient of `upsample`. Only the shape of `x` matters.

    Inputs: x (a float), grad (a float)
    Arguments: factors (ints), channels_first (bool)
    Outputs: output
    Synonyms: upsampling_bp, upsampling2d_bp, upsampling3d_bp
    Numbered: (x, grad, i_args=[channels_first]). The factors are by default the ratios of the spatial sizes of `grad` and `x`.
    """
@overload
def upsample_bp(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...
upsampling_bp = upsample_bp
upsampling2d_bp = upsample_bp
upsampling3d_bp = upsample_bp

@overload
def weighted_cross_entropy_with_logits(labels: _Input, logits: _Input, positive_weight: _Input, **options: Unpack[_Options]) -> _Array:
    """The binary cross entropy of `sigmoid(logits)`, with more or less weight on the label 1.

    It is `positive_weight * labels * softplus(-logits) + (1 - labels) * softplus(logits)`.
    `positive_weight` is broadcast to the shape of the other two.

    Inputs: labels (a float), logits (a float), positive_weight (a float)
    Outputs: output
    Numbered: (labels, logits, positive_weight). `positive_weight` holds, in any shape, one weight or one for each of the last axis.
    """
@overload
def weighted_cross_entropy_with_logits(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

@overload
def where_np(condition: _Input, x: _Input | None = None, y: _Input | None = None, **options: Unpack[_Options]) -> Any:
    """For each axis, the positions at which `condition` holds, as NumPy's `nonzero` gives them.

    With `x` and `y` it is NumPy's `place` instead: a copy of `x` in which the elements where
    `condition` holds are replaced by those of `y` in turn, which repeat if they are too few.

    Inputs: condition (bool), x (any dtype), y (any dtype)
    Outputs: *results
    Numbered: (condition, x, y). A mask of rows chooses between `x` and `y`. One that is never true gives one empty output.
    """
@overload
def where_np(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def while_loop(*operands: Any, condition: Graph, body: Graph, **options: Unpack[_Options]) -> Any:
    """Runs the graph `body` for as long as the graph `condition` gives true.

    Both graphs take all the operands. The n outputs of `body` replace the first n operands for the
    next iteration, and their last values are the loop's outputs. Their shapes may change, but not
    their dtypes. The other operands stay as they are.

    Inputs: operands (any value, any dtype)
    Arguments: condition (graph), body (graph)
    Outputs: *outputs
    """

@overload
def write_list(entries: Any, x: _Input, index: _Input, *, expand: _Bool = False, **options: Unpack[_Options]) -> Any:
    """The list with entry `index` set to `x`.

    With `expand`, the list grows to hold the entry even if it is not expandable.

    Inputs: entries (a list, any dtype), x (any dtype), index (an integer)
    Arguments: expand (bool)
    Outputs: output
    Numbered: (entries, x, index, *later, i_args=[index]). Of more than three inputs, the last two are `x` and `index`.
    """
@overload
def write_list(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def write_list_bp(grad: Any, x: _Input, index: _Input, **options: Unpack[_Options]) -> Any:
    """The gradients of `write_list`'s list and of `x`, given that of the list after the write.

    Inputs: grad (a list, a float), x (a float), index (an integer)
    Outputs: entries_grad, x_grad
    """

def xdivy(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x / y`, but 0 where x is 0.

    Inputs: x (a float or complex), y (a float or complex)
    Outputs: output
    """

def xlog1py(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * log(1 + y)`, but 0 where x is 0.

    Inputs: x (a float or complex), y (a float or complex)
    Outputs: output
    """

def xlogy(x: _Input, y: _Input, **options: Unpack[_Options]) -> _Array:
    """`x * log(y)`, but 0 where x is 0.

    Inputs: x (a float or complex), y (a float or complex)
    Outputs: output
    """

def xw_plus_b(x: _Input, w: _Input, b: _Input, *, transpose_w: _Bool = False, **options: Unpack[_Options]) -> _Array:
    """A dense layer: the product of the matrices `x` and `w`, with `b` added to each row.

    Inputs: x (a float), w (a float), b (a float)
    Arguments: transpose_w (bool)
    Numbered: i_args=[transpose_w]
    Outputs: output
    """

def xw_plus_b_bp(x: _Input, w: _Input, b: _Input, grad: _Input, *, transpose_w: _Bool = False, **options: Unpack[_Options]) -> tuple[_Array, _Array, _Array]:
    """The gradient of `xw_plus_b` with respect to `x` and `w` and `b`.

    Inputs: x (a float), w (a float), b (a float), grad (a float)
    Arguments: transpose_w (bool)
    Numbered: i_args=[transpose_w]
    Outputs: x_grad, w_grad, b_grad
    """

def yiq_to_rgb(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The inverse of `rgb_to_yiq`.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def yuv_to_rgb(image: _Input, *, axis: _Int = -1, **options: Unpack[_Options]) -> _Array:
    """The inverse of `rgb_to_yuv`.

    Inputs: image (a float)
    Arguments: axis (int)
    Numbered: i_args=[axis]
    Outputs: output
    """

def zero_fraction(x: _Input, **options: Unpack[_Options]) -> _Array:
    """The share of the elements that are 0, as a float64. It is NaN if there are none.

    Inputs: x (an integer or a float or bool)
    Outputs: output
    """

@overload
def zeros_as(x: _Input, **options: Unpack[_Options]) -> _Array:
    """Zeros, in the shape and dtype of `x`.

    Inputs: x (any dtype)
    Outputs: output
    Numbered: (x, d_args=[dtype]). The result may have another dtype than `x`.
    """
@overload
def zeros_as(*inputs: Any, i_args: Iterable[Any], **arguments: Any) -> Any: ...

def zeros_as_list(entries: Any, **options: Unpack[_Options]) -> Any:
    """The list with zeros in place of each entry that is set.

    Inputs: entries (a list, any dtype)
    Outputs: output
    """

def zeta(x: _Input, q: _Input, **options: Unpack[_Options]) -> _Array:
    """Hurwitz's zeta function: the sum of `(q + k) ** -x` over k = 0, 1, 2 and so on.

    Where q is 0 or a negative integer, it is inf for an even x and NaN for others above 1.

    Inputs: x (a float), q (a float)
    Outputs: output
    """

def zip_map(x: _Input, keys: _Input, **options: Unpack[_Options]) -> _Array:
    """`x` itself, which has a column for each of `keys`.

    If `keys` is a constant, a graph's run gives this result as a list with a dict for each row.
    Other nodes read it as the array.

    Inputs: x (an integer or a float), keys (int64 or string)
    Outputs: output
    """
