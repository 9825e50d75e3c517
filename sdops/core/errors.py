"""The errors that sdops raises, and how other exceptions become them."""

import difflib
from collections.abc import Iterable
from types import TracebackType
from typing import NoReturn, Self


class SdopsError(Exception):
    """The base of every error that sdops raises."""

    def __str__(self) -> str:
        # KeyError would show the message's repr.
        return str(self.args[0]) if self.args else ""

    def within(self, place: str) -> Self:
        """Put the op, node or file that the error arose in before its message."""
        self.args = (f"{place}: {self}",)
        return self


class InvalidValueError(SdopsError, ValueError):
    """A value or shape breaks an op's contract."""


class InvalidTypeError(SdopsError, TypeError):
    """A dtype or Python type is wrong, or a call does not fit the signature."""


class UnknownNameError(SdopsError, KeyError):
    """No op, tensor or device has this name."""


class SingularMatrixError(InvalidValueError):
    """A matrix has no usable inverse or factorisation."""


class GraphError(SdopsError, ValueError):
    """A graph, or the file that holds it, is malformed."""


class FileError(SdopsError, OSError):
    """A file cannot be read or written."""


class UnsupportedError(SdopsError, NotImplementedError):
    """The request is sound, but sdops cannot carry it out."""


class MissingExtraError(SdopsError, ImportError):
    """A package that one of sdops's extras brings is not installed."""


class OutOfMemoryError(SdopsError, MemoryError):
    """An array does not fit in memory."""


class InternalError(SdopsError):
    """A bug in sdops, and no fault of the input. Its `__cause__` is the original exception."""


class SuspectInput(Exception):
    """A helper that screens its inputs met a bad value. The op's check then says which."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A clause that offers the known names nearest to `name`, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    if not near:
        return ""
    return f"; did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    return UnknownNameError(f"unknown {kind} {name!r}{suggestion(name, known)}")


def as_sdops_error(error: Exception) -> SdopsError:
    """The SdopsError for an exception from sdops's own code, where an unplanned one is a bug."""
    if isinstance(error, SdopsError | MemoryError | RecursionError):
        return as_user_error(error)
    internal = InternalError(f"a bug in sdops raised {type(error).__name__}: {error}")
    internal.__cause__ = error
    return internal.with_traceback(error.__traceback__)


def as_user_error(error: Exception) -> SdopsError:
    """The SdopsError for an exception that the user's code or data is known to have caused."""
    if isinstance(error, SdopsError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemoryError(str(error) or "out of memory")
    if isinstance(error, RecursionError):
        return GraphError("it is nested more deeply than Python's recursion limit allows")
    if isinstance(error, TypeError):
        return InvalidTypeError(str(error))
    if isinstance(error, ValueError | IndexError | ArithmeticError):
        return InvalidValueError(str(error))
    return SdopsError(f"{type(error).__name__}: {error}")


def raise_within(place: str, error: Exception) -> NoReturn:
    """Raise `error` as an SdopsError whose message begins with `place`."""
    located = as_sdops_error(error).within(place)
    if located is error:
        raise located
    raise located from error


class IgnoreBadInput:
    """A context that suppresses the errors of bad input, and raises a bug as an InternalError."""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        if isinstance(converted := as_sdops_error(error), InternalError):
            raise converted
        return True
