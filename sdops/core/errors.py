"""The errors that sdops raises, and the conversion of other exceptions to them."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import NoReturn, Self

from sdops.core.gpu_diagnosis import explain_gpu_error, is_out_of_gpu_memory

# The prefixes of NumPy's messages for an array that is too large or has too many axes. Like a
# MemoryError, these errors can come from any temporary array, and the input's shape is the cause.
_NUMPY_LIMIT_MESSAGES = (
    "array is too big",
    "broadcast dimensions too large",
    "iterator is too large",
    "Maximum allowed dimension exceeded",
    "Maximum allowed size exceeded",
    "maximum supported dimension for an ndarray",
    "number of dimensions must be within",
    "subscript is not within the valid range",
    "this function only supports up to",
    "too many dimensions for generalized ufunc",
    "when no subspace is given, the number of index arrays",
)


class SdopsError(Exception):
    """The base of every error that sdops raises."""

    def __str__(self) -> str:
        # KeyError would show the message's repr.
        return str(self.args[0]) if self.args else ""

    def within(self, place: str) -> Self:
        """Prefixes the message with `place`, such as an op, node or file, and returns self."""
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
    """The request is valid, but sdops cannot carry it out."""


class MissingExtraError(SdopsError, ImportError):
    """An optional dependency, which one of sdops's pip extras installs, is missing."""


class OutOfMemoryError(SdopsError, MemoryError):
    """An array does not fit in memory."""


class InternalError(SdopsError):
    """A bug in sdops, as opposed to bad input. `__cause__` is the original exception."""


class BadValueFound(Exception):
    """Raised by a helper that validates its inputs as it computes, when it finds a bad value.

    The dispatcher catches it and runs the op's value check, which raises the error for the user.
    """


def shown(value: object) -> str:
    """Returns a shortened repr of a caller's value, for an error message."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to write an integer of thousands of digits.
        return f"a huge {type(value).__name__}"


def suggestion(name: object, known: Iterable[str]) -> str:
    """Returns "; did you mean ...?" with the known names closest to `name`, or "" if none is."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    if not near:
        return ""
    return f"; did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """Returns the error for an unknown name of this `kind`, with suggestions from `known`."""
    return UnknownNameError(f"unknown {kind} {name!r}{suggestion(name, known)}")


def _as_gpu_error(error: Exception) -> SdopsError | None:
    """Converts an exception from CuPy that the machine or the installation caused, if it is one."""
    if is_out_of_gpu_memory(error):
        return OutOfMemoryError(
            f"the GPU is out of memory ({error}); free some of it, or use smaller arrays"
        )
    problem = explain_gpu_error(error)
    return UnsupportedError(problem) if problem else None


def as_sdops_error(error: Exception) -> SdopsError:
    """Converts an exception from sdops's own code to an SdopsError.

    An exception that bad input or a lack of resources cannot explain becomes an InternalError.
    """
    # Only the user's text can fail to encode, for example a name with a lone surrogate.
    if isinstance(error, SdopsError | MemoryError | RecursionError | UnicodeEncodeError):
        return as_user_error(error)
    if str(error).startswith(_NUMPY_LIMIT_MESSAGES):
        return as_user_error(error).within("an array would be too large, or have too many axes")
    if gpu_error := _as_gpu_error(error):
        return gpu_error
    internal = InternalError(f"a bug in sdops raised {type(error).__name__}: {error}")
    internal.__cause__ = error
    return internal.with_traceback(error.__traceback__)


def as_user_error(error: Exception) -> SdopsError:
    """Converts an exception that the user's code or data caused to the closest SdopsError."""
    if isinstance(error, SdopsError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemoryError(str(error) or "out of memory")
    if isinstance(error, RecursionError):
        return GraphError("it is nested more deeply than Python's recursion limit allows")
    if gpu_error := _as_gpu_error(error):
        return gpu_error
    if isinstance(error, TypeError):
        return InvalidTypeError(str(error))
    if isinstance(error, ValueError | IndexError | ArithmeticError):
        return InvalidValueError(str(error))
    return SdopsError(f"{type(error).__name__}: {error}")


@contextmanager
def user_errors(*passed_on: type[Exception]) -> Iterator[None]:
    """Wraps a block that can fail only because of the user's code or data.

    Exceptions in the block are converted by `as_user_error`, except those of the types `passed_on`.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, (SdopsError, *passed_on)):
            raise
        raise as_user_error(error) from error


@contextmanager
def internal_errors() -> Iterator[None]:
    """Wraps a block of sdops's own code, and converts its exceptions with `as_sdops_error`."""
    try:
        yield
    except SdopsError:
        raise
    except Exception as error:
        raise as_sdops_error(error) from error


def raise_within(place: str, error: Exception) -> NoReturn:
    """Raises `error` as an SdopsError whose message begins with `place`."""
    located = as_sdops_error(error).within(place)
    if located is error:
        raise located
    raise located from error


class IgnoreBadInput:
    """A context that suppresses errors caused by bad input, and raises others as InternalError."""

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
