"""Every declared op as a function: `ops.lu(x)` is `execute("lu", x)`."""

import inspect as _inspect
import typing as _typing
from functools import cache as _cache

from sdops.core import errors as _errors
from sdops.registry import calls as _calls
from sdops.registry import catalog as _catalog
from sdops.registry import documentation as _documentation
from sdops.registry import names as _names
from sdops.registry import op as _op

# Ops are kept in the module's globals once used, and `import *` should not depend on that.
__all__: list[str] = []


class _UnknownOpError(_errors.UnknownNameError, AttributeError):
    """The error for an unknown op. `hasattr` and `from ... import` need an AttributeError."""


@_cache
def _function(op: _op.Op, key: str) -> _typing.Callable[..., _typing.Any]:
    """Returns a function that executes the op, and has the op's name, signature and docstring."""

    def call(*inputs: _typing.Any, **arguments: _typing.Any) -> _typing.Any:
        return _calls.execute(key, *inputs, **arguments)

    signature = _documentation.python_signature(op.op_def)
    options = [
        _inspect.Parameter(name, _inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in ("out", "device")
    ]
    call.__name__ = call.__qualname__ = op.name
    call.__doc__ = _documentation.docstring(op.op_def)
    call.__dict__["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *options]
    )
    return call


def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]:
    try:
        op = _catalog.find_op(name)
    except _errors.UnknownNameError as error:
        raise _UnknownOpError(str(error)) from None
    # A synonym may have a numbered form of its own.
    has_own_form = any(name in each.names for each in op.translations)
    function = _function(op, _names.shipped_key(name) if has_own_form else op.key)
    # A reserved name always means the same op, and reaching this function costs a microsecond.
    if name in _names.RESERVED:
        globals()[name] = function
    return function


def __dir__() -> list[str]:
    return _catalog.op_names(synonyms=True)
