"""The values that a graph's variables keep between runs."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import TypeAlias, TypeVar

from sdops.core.containers import Variable
from sdops.core.gpu import to_host
from sdops.graph.dataflow import StoredVariable

Variables: TypeAlias = Mapping[str, StoredVariable]
_Result = TypeVar("_Result")


class State:
    """The variables of one graph. Each run is a transaction on them.

    A run starts from the values that the last one left, and its assignments are kept only if it
    succeeds. Runs that assign hold a lock; runs that only read do not wait for it.

    `initialize` returns the initial values. It is called when they are first needed.
    """

    def __init__(self, initialize: Callable[[], Variables]) -> None:
        self._initialize = initialize
        # Both mappings are replaced, never mutated, so reading them needs no lock.
        self._initial: Variables | None = None
        self._current: Variables = {}
        self._locks: dict[int, threading.Lock] = {}

    def _lock(self) -> "threading.Lock":
        # Each process has its own lock, since a forked child could inherit one that is held
        # forever.
        return self._locks.setdefault(os.getpid(), threading.Lock())

    @property
    def initial(self) -> Variables:
        """The variables' values before any run."""
        if self._initial is None:
            with self._lock():
                if self._initial is None:
                    self._current = self._initialize()
                    self._initial = self._current
        return self._initial

    @property
    def current(self) -> Variables:
        """The variables' values after the last successful run."""
        # Reading `initial` initialises the variables, if that has not happened yet.
        return self.initial and self._current

    def transact(
        self, names: Sequence[str], assigns: bool, run: Callable[[list[Variable]], _Result]
    ) -> _Result:
        """Calls `run` on the named variables, and keeps its assignments unless it raises."""
        if not self.initial:
            return run([])
        with self._lock() if assigns else nullcontext():
            before = self._current
            variables = [Variable(name, *before[name]) for name in names]
            result = run(variables)
            changed = {
                each.name: _stored(each)
                for each in variables
                if each.value is not before[each.name].value
            }
            if changed:
                self._current = {**before, **changed}
            return result


def _stored(variable: Variable) -> StoredVariable:
    """Returns a variable's value as a read-only copy on the host, where constants are kept too."""
    # Copy, because the array may also be a feed or a result that the caller holds.
    value = to_host(variable.read()).copy()
    value.flags.writeable = False
    return StoredVariable(variable.spec, value)
