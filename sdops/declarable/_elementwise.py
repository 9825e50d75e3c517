"""The `elementwise` decorator, which declares an op from its formula, and helpers for op bodies."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.spec import Spec
from sdops.declarable._gradients import Rule, no_gradient, pointwise
from sdops.registry.annotations import Input
from sdops.registry.catalog import batched, declare
from sdops.registry.op import Op
from sdops.registry.traits import Trait

Body: TypeAlias = Callable[..., Any]

INEXACT = dtypes.FLOATS + dtypes.COMPLEX


def special() -> Any:
    """Returns `scipy.special`, which is imported on first use.

    Its ufuncs also accept CuPy arrays and the symbolic values that kernels are traced with,
    because both override ufuncs.
    """
    return lazy_import("scipy.special")


def widen(x: Array) -> Array:
    """Returns `x` as float32 if it is a 16-bit float, and otherwise unchanged."""
    return x.astype(dtypes.working_dtype(x.dtype), copy=False) if x.dtype.itemsize == 2 else x


def widened(function: Body) -> Body:
    """Decorator for an op body that takes `xp`: computes 16-bit floats in float32.

    The body's result is rounded once, to the op's output dtype.
    """

    def body(*inputs: Array | None, xp: Any, result: Spec, **arguments: Any) -> Any:
        for each in inputs:
            if each is not None and each.dtype.itemsize == 2:
                inputs = tuple([None if x is None else widen(x) for x in inputs])
                break
        y = xp.asarray(function(*inputs, xp=xp, **arguments))
        return y if y.dtype is result.dtype else y.astype(result.dtype, copy=False)

    body.__dict__["unwidened"] = function  # For callers that know that no input is 16-bit.
    return body


def real_dtype(dtype: DType) -> DType:
    """Returns the dtype of a complex dtype's real part. Any other dtype is returned unchanged."""
    return dtypes.as_dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_dtype(dtype: DType) -> DType:
    """Returns the narrowest complex dtype that can hold the given float or complex dtype."""
    return dtypes.as_dtype("complex128" if real_dtype(dtype).itemsize == 8 else "complex64")


def elementwise(
    name: str,
    allowed: tuple[str, ...],
    *,
    synonyms: Sequence[str] = (),
    gives: str | Callable[[DType], DType] | None = None,
    widens: bool = True,
    on_host: bool = False,
    gradient: Rule | None = None,
) -> Callable[[Body], Op]:
    """Decorator: declares `function(*inputs, xp)` as an elementwise op.

    The op's inputs are named after the function's parameters. They broadcast, and share one of the
    `allowed` dtypes. The output has that dtype too, unless `gives` is another dtype or a function
    from the input dtype to the output dtype. With `widens=False`, the function gets 16-bit floats
    as they are, and not as float32. Set `on_host` if CuPy cannot run the function. `gradient` is a
    rule of the form that `pointwise` takes.

    The function is the op's only formula. It runs on NumPy and CuPy arrays, and is fused
    into a platform's kernels if it uses only what its `staged/primitives.py` provides.
    """
    hint = Annotated[Spec, Input(allowed)]

    def register(function: Body) -> Op:
        def shape_function(*inputs: Spec) -> Spec:
            dtype = gives(inputs[0].dtype) if callable(gives) else gives or inputs[0].dtype
            shape = inputs[0].shape
            for each in inputs[1:]:
                shape = shapes.broadcast(shape, each.shape)
            return Spec(shape, dtype)

        *parameters, _ = inspect.signature(function).parameters.values()
        shape_function.__dict__["__signature__"] = inspect.Signature(parameters)
        shape_function.__annotations__ = {each.name: hint for each in parameters}
        # An op's family is the module of its shape function.
        shape_function.__module__ = function.__module__
        op = batched()(declare(name, synonyms=synonyms, doc=function.__doc__)(shape_function))
        op.traits |= Trait.ELEMENTWISE
        (op.host_body if on_host else op.body)(widened(function) if widens else function)
        if gradient is not None:
            op.gradient(gradient if gradient is no_gradient else pointwise(gradient))
        return op

    return register


# These aliases only tell the reader how many inputs an op has.
unary = binary = elementwise
