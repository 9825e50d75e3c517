"""The `sdops` command. Each subcommand is a module with `configure(parser)` and `main(options)`."""

import io
import os
import sys
import traceback
from collections.abc import Sequence

from sdops.cli.parser import parse
from sdops.cli.terminal import escape_unprintable, report
from sdops.core.errors import InternalError, as_sdops_error, as_user_error

# The exit statuses that a shell reports for a process killed by SIGINT or SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command with `arguments`, by default `sys.argv`'s, and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            options = parse(sys.argv[1:] if arguments is None else arguments)
            options.main(options)
        finally:
            _flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        _report(error)
        return 1
    return 0


def _report(error: Exception) -> None:
    """Prints an error to standard error, with a traceback only if it is a bug in sdops."""
    # An OSError, such as a full disk when writing to standard output, is not a bug in sdops.
    converted = as_user_error(error) if isinstance(error, OSError) else as_sdops_error(error)
    report("error", str(converted))
    if isinstance(converted, InternalError):
        lines = "".join(traceback.format_exception(error)).splitlines()
        print(*map(escape_unprintable, lines), sep="\n", file=sys.stderr)


def _flush() -> None:
    """Flushes standard output. If that fails, it discards further output and raises."""
    try:
        print(end="", flush=True)  # Unlike sys.stdout.flush(), this works if sys.stdout is None.
    except OSError:
        # Python would otherwise flush again at exit, and print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
