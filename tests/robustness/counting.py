"""Measuring work without a clock."""

import sys


def lines_run(function, *arguments, at_most=10**8):
    """How many lines of Python a call runs. Past `at_most`, the test fails there and then."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        if count > at_most:
            raise SystemExit(f"it ran over {at_most} lines")  # No handler in sdops takes this.
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return count
