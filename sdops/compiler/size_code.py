"""Python functions that check a plan's guards and evaluate its sizes, for one request."""

from collections.abc import Callable, Sequence
from typing import Any

from sdops.core.sizes import SizeScope, SymbolicSize, key_of, resolved


class _Writer:
    """Writes straight-line code in which each size and atom is computed once, when first needed.

    The code holds only integers and its own variable names, and no text from a model.
    """

    def __init__(self, scope: SizeScope) -> None:
        self.lines = ["def evaluate(symbols):"]
        self._scope = scope
        self._names: dict[int, str] = {}
        self._atoms: set[int] = set()

    def name(self, size: Any) -> str:
        """Returns the literal or variable that holds a size, after adding the lines it needs."""
        if type(size) is not SymbolicSize:
            return f"{size:d}"
        if id(size) not in self._names:
            self._define_atoms(size)
            products = (
                "*".join([*[f"{n:d}"] * (n != 1 or not atoms), *(f"a{each}" for each in atoms)])
                for atoms, n in size.terms.items()
            )
            name = self._names[id(size)] = f"s{len(self._names)}"
            self.lines.append(f" {name} = {' + '.join(products)}")
        return self._names[id(size)]

    def _define_atoms(self, size: SymbolicSize) -> None:
        # An atom's operands are older than it is, so in order of age no call recurses far.
        for number in sorted(self._scope.atoms_in(size, known=self._atoms)):
            self._atoms.add(number)
            kind, operands, *_ = self._scope.atoms[number]
            a, b = self.name(operands[0]), self.name(operands[-1])
            forms = {
                "symbol": f"symbols[{a}]",
                "alias": a,
                "quotient": f"{a} // {b}",
                "maximum": f"{a} if {a} > {b} else {b}",
            }
            self.lines.append(f" a{number} = {forms[kind]}")


def size_function(
    scope: SizeScope, sizes: Sequence[Any]
) -> Callable[[Sequence[int]], list[int] | None]:
    """Returns a function from the symbols' values to these sizes' values, or None if a guard fails.

    The guards are checked in their order, since a later one may divide by what an earlier one has
    shown to be positive.
    """
    return _compile(scope, list(map(resolved, sizes)))


def _compile(scope: SizeScope, sizes: Sequence[Any]) -> Callable[[Sequence[int]], list[int] | None]:
    if not scope.symbol_count:
        return lambda _: list(sizes)
    writer = _Writer(scope)
    for size, test, outcome in scope.guards:
        name = writer.name(size)
        writer.lines.append(f" if {'not ' * outcome}{name} {test} 0: return None")
    results = ", ".join(map(writer.name, sizes))
    namespace: dict[str, Any] = {}
    exec("\n".join([*writer.lines, f" return [{results}]"]), namespace)
    function: Callable[[Sequence[int]], list[int] | None] = namespace["evaluate"]
    return function


class SizeTable:
    """Numbers the sizes that a plan's steps need in each run."""

    def __init__(self) -> None:
        self.sizes: list[Any] = []
        self._positions: dict[Any, int] = {}

    def position(self, size: Any) -> int:
        """Returns the index of a size's value in the list that each request gets."""
        if (key := key_of(size)) not in self._positions:
            self._positions[key] = len(self.sizes)
            self.sizes.append(size)
        return self._positions[key]

    def positions(self, sizes: Sequence[Any]) -> list[int]:
        return list(map(self.position, sizes))


def evaluate(sizes: Sequence[Any], symbols: Sequence[int]) -> list[int]:
    """Returns the values of sizes that no table holds. It is slow, so only reports use it."""
    scope = next((each.scope for each in sizes if type(each) is SymbolicSize), None)
    # Resolving the sizes would change the scope, which other threads may be reading.
    values = list(sizes) if scope is None else _compile(scope, sizes)(symbols)
    assert values is not None
    return values
