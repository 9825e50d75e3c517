"""Every declared op as a function: `ops.lu(x)` is `execute("lu", x)`."""

import inspect as _inspect
import typing as _typing
from functools import cache as _cache
from functools import partial as _partial
from types import MethodType as _MethodType

from sdops.core import errors as _errors
from sdops.registry import calls as _calls
from sdops.registry import catalog as _catalog
from sdops.registry import documentation as _documentation
from sdops.registry import examples as _examples
from sdops.registry import names as _names
from sdops.registry import op as _op

# Ops are kept in the module's globals once used, and `import *` should not depend on that.
__all__: list[str] = []


class _UnknownOpError(_errors.UnknownNameError, AttributeError):
    """The error for an unknown op. `hasattr` and `from ... import` need an AttributeError."""


class _OpFunction(_partial[_typing.Any]):
    # Executes an op, and has the op's name, signature and docstring. A plain function would need
    # its docstring at once, and so would make every program read the examples.

    op: _op.Op
    __name__: str

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return _documentation.docstring(_examples.with_example(self.op))

    @property
    def __signature__(self) -> _inspect.Signature:
        signature = _documentation.python_signature(self.op.op_def)
        options = [
            _inspect.Parameter(name, _inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in ("out", "device")
        ]
        return signature.replace(parameters=[*signature.parameters.values(), *options])

    def __get__(self, instance: object, owner: type | None = None) -> _typing.Any:
        """Binds as a function does, which is also what makes `help` show it as one."""
        return self if instance is None else _MethodType(self, instance)

    def __reduce__(self) -> _typing.Any:
        return self.__name__

    def __repr__(self) -> str:
        return f"<function sdops.ops.{self.__name__}>"


@_cache
def _function(op: _op.Op, key: str) -> _typing.Callable[..., _typing.Any]:
    """Returns the function that executes the op under this key."""
    function = _OpFunction(_calls.execute, key)
    vars(function).update(op=op, __name__=op.name, __qualname__=op.name)
    return function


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
