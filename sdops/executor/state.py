"""The values that a graph's variables keep between runs."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from sdops.core.containers import Variable
from sdops.core.gpu import to_host
from sdops.graph.dataflow import StoredVariable


class State:
    """Each run is a transaction.

    It starts from the values that the last one left, and its assignments count only if it ends
    well. Runs that assign take turns; those that only read wait for nothing.
    """

    def __init__(self, variables: Mapping[str, StoredVariable]) -> None:
        # Replaced whole, never changed.
        self.current = variables
        self._turn = threading.Lock()

    @contextmanager
    def lent(self, names: Sequence[str], assigns: bool) -> Iterator[list[Variable]]:
        with self._turn if assigns else nullcontext():
            before = self.current
            variables = [Variable(name, *before[name]) for name in names]
            yield variables
            changed = {
                each.name: _stored(each)
                for each in variables
                if each.value is not before[each.name].value
            }
            if changed:
                self.current = {**before, **changed}


def _stored(variable: Variable) -> StoredVariable:
    # A copy, since the value may be a feed or a result. Like a constant, it is kept on the host.
    value = to_host(variable.read()).copy()
    value.flags.writeable = False
    return StoredVariable(variable.spec, value)
