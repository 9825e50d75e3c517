"""Factories that make a whole elementwise op of one documented function."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.spec import Spec
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare
from sdops.registry.op import Op

Body: TypeAlias = Callable[..., Any]

INEXACT = dtypes.FLOATS + dtypes.COMPLEX


def special() -> Any:
    """SciPy's ufuncs. CuPy's arrays answer them with kernels of their own."""
    from scipy import special

    return special


def widen(x: Array) -> Array:
    """`x` in the dtype that arithmetic is done in."""
    return x.astype(dtypes.working_dtype(x.dtype), copy=False)


def widened(function: Body) -> Body:
    """Decorator for a body that takes `xp`: work 16-bit floats in float32, and round once."""

    def body(*inputs: Array | None, xp: Any, result: Spec, **arguments: Any) -> Any:
        wide = [None if each is None else widen(each) for each in inputs]
        return xp.asarray(function(*wide, xp=xp, **arguments)).astype(result.dtype, copy=False)

    return body


def unary(
    name: str, allowed: tuple[str, ...], *, synonyms: Sequence[str] = (), gives: str | None = None
) -> Callable[[Body], Op]:
    """Decorator: declare `function(x, xp)` as an op. It `gives` x's dtype unless told another."""
    rules = Input(allowed)

    def shape_function(x: Annotated[Spec, rules]) -> Spec:
        return Spec(x.shape, gives or x.dtype)

    return _declarer(name, synonyms, shape_function, widens=True)


def binary(
    name: str,
    allowed: tuple[str, ...],
    *,
    synonyms: Sequence[str] = (),
    gives: str | None = None,
    widens: bool = True,
) -> Callable[[Body], Op]:
    """Decorator: declare `function(x, y, xp)` as an op on inputs of one dtype, which broadcast.

    Unless it `widens`, the function gets 16-bit floats as they are.
    """
    rules = Input(allowed)

    def shape_function(x: Annotated[Spec, rules], y: Annotated[Spec, rules]) -> Spec:
        return Spec(shapes.broadcast(x.shape, y.shape), gives or x.dtype)

    return _declarer(name, synonyms, shape_function, widens)


def _declarer(
    name: str, synonyms: Sequence[str], shape_function: Body, widens: bool
) -> Callable[[Body], Op]:
    def register(function: Body) -> Op:
        # An op's family is the module of its shape function.
        shape_function.__module__ = function.__module__
        op = declare(name, synonyms=synonyms, doc=function.__doc__)(shape_function)
        op.body(widened(function) if widens else function)
        return op

    return register
