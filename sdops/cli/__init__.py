"""The `sdops` command. Each subcommand is a module with `configure(parser)` and `main(options)`."""

import io
import os
import sys
import traceback
from collections.abc import Sequence

from sdops.cli.parser import parse
from sdops.cli.terminal import escape_unprintable, report
from sdops.core.errors import InternalError, as_sdops_error, as_user_error

# As a shell reports a process that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and give its exit status."""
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
    # The system's own errors, such as a full disk under the standard output, are no bugs.
    converted = as_user_error(error) if isinstance(error, OSError) else as_sdops_error(error)
    report("error", str(converted))
    if isinstance(converted, InternalError):
        lines = "".join(traceback.format_exception(error)).splitlines()
        print(*map(escape_unprintable, lines), sep="\n", file=sys.stderr)


def _flush() -> None:
    try:
        print(end="", flush=True)  # Unlike sys.stdout.flush, it allows for there being no stdout.
    except OSError:
        # Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
