"""Symbolic sizes: integers that are expressions in the sizes of a graph's feeds.

Shape code that was written for ints runs on them unchanged. Arithmetic builds a polynomial. A
comparison is answered for the sizes at hand, the *hints*, and is recorded as a *guard* unless it
holds for all sizes. Whatever the code worked out is then valid wherever the guards hold.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence, Set
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

# Sizes below this are never symbols, since broadcasting and emptiness depend on them.
SMALLEST_SYMBOL = 2
# A size with more terms, or of a higher degree, would be slow to work with.
_MAX_TERMS, _MAX_DEGREE = 256, 8
# The most terms that `shortened` leaves.
_FEW_TERMS = 12

# Maps a product of atoms, as a sorted tuple of their numbers, to its coefficient.
_Terms: TypeAlias = dict[tuple[int, ...], int]


class NeedsNumber(BaseException):
    """Code needs the number that a symbolic size stands for, as `range` and `hash` do.

    It is no Exception, so that it passes the handlers that turn those into errors for the user.
    """


class Atom(NamedTuple):
    """A factor of a polynomial.

    It is a "symbol", the "quotient" or "maximum" of two sizes, or an "alias" of a long one.
    """

    kind: str
    # A symbol's operand is its position among the scope's symbols.
    operands: tuple[Any, ...]
    hint: int
    # A lower bound that holds for all sizes, or -inf.
    lowest: float


class Guard(NamedTuple):
    """The condition `size == 0` or `size >= 0`, and whether it held."""

    size: "SymbolicSize"
    test: str
    outcome: bool


def _operator(function: Callable[..., Any], *, reflected: bool = False) -> Any:
    """Returns an operator method that calls `function(scope, a, b)` on two resolved sizes."""

    def method(self: "SymbolicSize", other: Any) -> Any:
        if type(other) is SymbolicSize:
            other = resolved(other)
        elif type(other) is not int:
            if isinstance(other, float | np.floating | np.ndarray):
                raise NeedsNumber
            if not isinstance(other, int | np.integer):
                return NotImplemented
            other = int(other)
        a, b = (other, resolved(self)) if reflected else (resolved(self), other)
        # The layers of a network repeat the same arithmetic.
        key = function, a if type(a) is int else a.key, b if type(b) is int else b.key
        if (result := self.scope._results.get(key)) is None:
            result = self.scope._results[key] = function(self.scope, a, b)
        return result

    return method


class SizeScope:
    """The symbols of one plan, the sizes that are built from them, and the guards on those."""

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self.guards: list[Guard] = []
        self.symbol_count = 0
        # The symbols that a guard has shown to equal another size, by atom number.
        self._substitutions: dict[int, Any] = {}
        # What each atom equals after those substitutions, or None if they leave it as it is.
        self._forms: dict[int, Any] = {}
        # Equal polynomials are one object, so that they can be compared by identity.
        self._sizes: dict[Any, SymbolicSize] = {}
        self._atom_sizes: dict[Any, Any] = {}
        self._outcomes: dict[tuple[int, str], bool] = {}
        self._results: dict[Any, Any] = {}

    def symbol(self, hint: int) -> Any:
        """Returns a new symbol for a size of at least `SMALLEST_SYMBOL`."""
        self.symbol_count += 1
        return self._atom("symbol", (self.symbol_count - 1,), hint, SMALLEST_SYMBOL)

    def pinned_symbol(self, hint: int) -> int:
        """Adds a symbol with a guard that it equals the hint, and returns that number."""
        self._guard(self.symbol(hint) - hint, "==")
        return hint

    def _atom(self, kind: str, operands: tuple[Any, ...], hint: int, lowest: float) -> Any:
        key = kind, *map(key_of, operands)
        if key not in self._atom_sizes:
            self.atoms.append(Atom(kind, operands, hint, lowest))
            self._atom_sizes[key] = self._size({(len(self.atoms) - 1,): 1})
        return self._atom_sizes[key]

    def _size(self, terms: _Terms) -> Any:
        """Returns the polynomial with these terms, as an int if it is constant."""
        items = tuple(sorted(each for each in terms.items() if each[1]))
        if not items or not items[-1][0]:
            return terms.get((), 0)
        if (size := self._sizes.get(items)) is None:
            if len(items) > _MAX_TERMS or max(map(len, terms)) > _MAX_DEGREE:
                raise NeedsNumber
            hint = sum(n * math.prod(self.atoms[a].hint for a in atoms) for atoms, n in items)
            size = self._sizes[items] = SymbolicSize(self, dict(items), hint)
        return size

    def add(self, a: Any, b: Any, sign: int = 1) -> Any:
        terms = dict(_terms(a))
        for atoms, n in _terms(b).items():
            terms[atoms] = terms.get(atoms, 0) + sign * n
        return self._size(terms)

    def subtract(self, a: Any, b: Any) -> Any:
        return self.add(a, b, -1)

    def multiply(self, a: Any, b: Any) -> Any:
        terms: _Terms = {}
        for (left, m), (right, n) in itertools.product(_terms(a).items(), _terms(b).items()):
            atoms = tuple(sorted(left + right))
            terms[atoms] = terms.get(atoms, 0) + m * n
        return self._size(terms)

    def floor_divide(self, a: Any, b: Any) -> Any:
        if not b:
            raise ZeroDivisionError
        if b < 0:
            return self.floor_divide(-a, -b)
        if type(b) is int:
            # The multiples of the divisor come out whole.
            whole = self._size({x: n // b for x, n in _terms(a).items() if not x or not n % b})
            a = a - whole * b
            if type(a) is int:
                return whole
            coefficients = [n for atoms, n in a.terms.items() if atoms]
            if max(coefficients) < 0:  # So `-(-n // b)` has a lower bound, and only one form.
                return whole - self.floor_divide(b - 1 - a, b)
            common = math.gcd(b, *coefficients)
            a, b = self._size({x: n // common for x, n in a.terms.items()}), b // common
            lowest = a.lowest() // b if a.lowest() > -math.inf else -math.inf
            return whole + self._atom("quotient", (a, b), a.hint // b, lowest)
        if (exact := self._exact_quotient(a, b)) is not None:
            return exact
        lowest = 0 if _lowest(a) >= 0 else -math.inf
        return self._atom("quotient", (a, b), hint_of(a) // b.hint, lowest)

    def _exact_quotient(self, a: Any, b: "SymbolicSize") -> Any:
        """Returns `a / b` if long division of the polynomials leaves no remainder, or else None."""

        def leading(size: Any) -> tuple[tuple[int, ...], int]:
            return max(_terms(size).items(), key=lambda term: (len(term[0]), term[0][::-1]))

        (divisor, n), quotient = leading(b), 0
        while type(a) is not int:
            atoms, m = leading(a)
            rest = list(atoms)
            for atom in divisor:
                if atom not in rest or m % n:
                    return None
                rest.remove(atom)
            term = self._size({tuple(rest): m // n})
            quotient, a = quotient + term, a - term * b
        return None if a else quotient

    def modulo(self, a: Any, b: Any) -> Any:
        return a - self.floor_divide(a, b) * b

    def maximum(self, a: Any, b: Any) -> Any:
        difference = self.subtract(a, b)
        if _lowest(difference) >= 0:
            return a
        if _lowest(-difference) >= 0:
            return b
        hint, lowest = max(hint_of(a), hint_of(b)), max(_lowest(a), _lowest(b))
        return self._atom("maximum", (a, b), hint, lowest)

    def alias(self, a: Any) -> Any:
        if len(_terms(a)) <= _FEW_TERMS:
            return a
        return self._atom("alias", (a,), a.hint, a.lowest())

    def is_at_least(self, a: Any, b: Any) -> bool:
        difference = self.subtract(a, b)
        if _lowest(difference) >= 0 or _lowest(-difference) > 0:
            return hint_of(difference) >= 0
        return self._guard(difference, ">=")

    def is_less(self, a: Any, b: Any) -> bool:
        return not self.is_at_least(a, b)

    def is_equal(self, a: Any, b: Any) -> bool:
        difference = self.subtract(a, b)
        if type(difference) is int or difference.lowest() > 0 or (-difference).lowest() > 0:
            return not hint_of(difference)
        if not self._guard(difference, "=="):
            return False
        self._eliminate_a_symbol(difference)
        return True

    def is_unequal(self, a: Any, b: Any) -> bool:
        return not self.is_equal(a, b)

    def is_known_zero(self, size: "SymbolicSize") -> bool:
        """True if a guard has required the size to be 0."""
        return any(self._outcomes.get((id(each), "==")) for each in (size, -size))

    def _guard(self, size: "SymbolicSize", test: str) -> bool:
        """Returns the outcome of comparing a size with 0, and records it once."""
        if (key := (id(size), test)) not in self._outcomes:
            self._outcomes[key] = size.hint == 0 if test == "==" else size.hint >= 0
            self.guards.append(Guard(size, test, self._outcomes[key]))
        return self._outcomes[key]

    def _eliminate_a_symbol(self, zero: "SymbolicSize") -> None:
        """Solves `zero == 0` for its latest symbol that allows it, so that equal sizes merge."""
        for atoms, n in sorted(zero.terms.items(), reverse=True):
            if len(atoms) == 1 and self.atoms[atoms[0]].kind == "symbol":
                rest = {x: m for x, m in zero.terms.items() if x != atoms}
                if not any(m % n for m in rest.values()):
                    solution = self._size({x: -m // n for x, m in rest.items()})
                    # A symbol is known not to be 0 or 1, and that knowledge must not be lost.
                    is_bounded = _lowest(solution) >= SMALLEST_SYMBOL
                    if is_bounded and atoms[0] not in self.atoms_in(solution):
                        self._substitutions[atoms[0]] = solution
                        self._forms = {}
                        return

    def atoms_in(self, size: Any, known: Set[int] = frozenset()) -> set[int]:
        """Returns the numbers of the atoms in a size, at any depth, apart from `known` ones."""
        found: set[int] = set()
        pending = [size]
        while pending:
            new = {atom for atoms in _terms(pending.pop()) for atom in atoms} - found - known
            found |= new
            pending += [x for atom in new for x in self.atoms[atom].operands]
        return found

    def substitute(self, size: "SymbolicSize") -> Any:
        """Returns the size with each eliminated symbol replaced by what it equals."""
        forms = self._forms
        # Atoms may nest deeper than Python can recurse.
        pending = [atom for atoms in size.terms for atom in atoms]
        while pending:
            if (number := pending.pop()) in forms:
                continue
            is_eliminated = number in self._substitutions
            parts = [self._substitutions[number]] if is_eliminated else self.atoms[number].operands
            missing = [x for part in parts for xs in _terms(part) for x in xs if x not in forms]
            if missing:
                pending += number, *missing
            else:
                new = list(map(resolved, parts))
                forms[number] = new[0] if is_eliminated else self._with_operands(number, new)
        if all(forms[atom] is None for atoms in size.terms for atom in atoms):
            return size
        total = 0
        for atoms, product in size.terms.items():
            for atom in atoms:
                factor = self._size({(atom,): 1}) if forms[atom] is None else forms[atom]
                product = self.multiply(product, factor)
            total = self.add(total, product)
        return total

    def _with_operands(self, number: int, operands: list[Any]) -> Any:
        """Returns an atom's function of other operands, or None if they are its own."""
        kind, own, *_ = self.atoms[number]
        if all(map(operator.is_, operands, own)):
            return None
        if kind == "alias":
            return self.alias(*operands)
        return self.floor_divide(*operands) if kind == "quotient" else self.maximum(*operands)


class SymbolicSize:
    """An integer that is a polynomial in a scope's atoms. `hint` is its value for this request."""

    __slots__ = ("_lowest", "_resolved", "_resolved_at", "hint", "key", "scope", "terms")

    def __init__(self, scope: SizeScope, terms: _Terms, hint: int) -> None:
        self.scope, self.terms, self.hint = scope, terms, hint
        self.key = (id(self),)
        self._lowest: float | None = None
        self._resolved: Any = self
        self._resolved_at = 0

    def lowest(self) -> float:
        """Returns a lower bound that holds for all sizes, or -inf."""
        if self._lowest is None:
            self._lowest = self._find_lowest()
        return self._lowest

    def _find_lowest(self) -> float:
        # Write each atom as its bound plus an excess. If no product of excesses then has a negative
        # coefficient, the constant term is a bound.
        expanded: dict[tuple[int, ...], int] = {}
        for atoms, n in self.terms.items():
            bounds = [self.scope.atoms[atom].lowest for atom in atoms]
            if -math.inf in bounds:
                return -math.inf
            for picks in itertools.product((True, False), repeat=len(atoms)):
                excesses = tuple(itertools.compress(atoms, picks))
                rest = math.prod(int(x) for x, pick in zip(bounds, picks, strict=True) if not pick)
                expanded[excesses] = expanded.get(excesses, 0) + n * rest
        constant = expanded.pop((), 0)
        return constant if min(expanded.values()) >= 0 else -math.inf

    # Makes NumPy's scalars defer to the reflected operators.
    __array_ufunc__ = None
    __add__ = __radd__ = _operator(SizeScope.add)
    __mul__ = __rmul__ = _operator(SizeScope.multiply)
    __sub__ = _operator(SizeScope.subtract)
    __rsub__ = _operator(SizeScope.subtract, reflected=True)
    __floordiv__ = _operator(SizeScope.floor_divide)
    __rfloordiv__ = _operator(SizeScope.floor_divide, reflected=True)
    __mod__ = _operator(SizeScope.modulo)
    __rmod__ = _operator(SizeScope.modulo, reflected=True)
    __eq__ = _operator(SizeScope.is_equal)
    __ne__ = _operator(SizeScope.is_unequal)
    __ge__ = _operator(SizeScope.is_at_least)
    __le__ = _operator(SizeScope.is_at_least, reflected=True)
    __lt__ = _operator(SizeScope.is_less)
    __gt__ = _operator(SizeScope.is_less, reflected=True)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __neg__(self) -> Any:
        return self.scope._size({atoms: -n for atoms, n in self.terms.items()})

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        if type(size := resolved(self)) is not int:
            raise NeedsNumber
        return size

    def __hash__(self) -> int:
        return hash(self.__index__())

    def _refuse(self, *_: Any) -> NoReturn:
        raise NeedsNumber

    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _refuse

    def __repr__(self) -> str:
        return f"<size, now {self.hint}>"


def _terms(size: Any) -> _Terms:
    return size.terms if type(size) is SymbolicSize else {(): size}


def _lowest(size: Any) -> float:
    bound: float = size.lowest() if type(size) is SymbolicSize else size
    return bound


def resolved(size: Any) -> Any:
    """Returns a size in its simplest form, given the guards so far. That may be an int."""
    if type(size) is not SymbolicSize:
        return size
    if size._resolved_at != (count := len(size.scope._substitutions)):
        size._resolved, size._resolved_at = size.scope.substitute(size), count
    return size._resolved


def as_size(value: Any) -> Any:
    """Returns any integer as a Python int, and a symbolic size in its simplest form."""
    return resolved(value) if type(value) is SymbolicSize else operator.index(value)


def is_symbolic(size: Any) -> bool:
    return type(size) is SymbolicSize and type(resolved(size)) is SymbolicSize


def hint_of(size: Any) -> int:
    """Returns a size's value for the request at hand, with no guard.

    It may steer choices that affect only speed or memory. A result's bits must not depend on it,
    or they would depend on which request came first.
    """
    hint: int = size.hint if type(size) is SymbolicSize else size
    return hint


def key_of(size: Any) -> Any:
    """Returns a hashable key, which is equal for sizes that are the same expression."""
    return size.key if type(size := resolved(size)) is SymbolicSize else size


def same(first: Any, second: Any) -> bool:
    """True if two sizes are equal in every run of the plan. Unlike `==`, it adds no guard."""
    if first is second:
        return True
    if type(first) is not SymbolicSize and type(second) is not SymbolicSize:
        return bool(first == second)
    if first is None or second is None or hint_of(first) != hint_of(second):
        return False
    difference = first - second
    return type(difference) is int or bool(difference.scope.is_known_zero(difference))


def all_same(first: Sequence[Any] | None, second: Sequence[Any] | None) -> bool:
    """True if two shapes, or other lists of sizes, are equal in every run of the plan."""
    if first is second or first is None or second is None:
        return first is second
    return len(first) == len(second) and all(map(same, first, second))


def larger(first: Any, second: Any) -> Any:
    """Returns the larger of two sizes. Unlike `max`, it adds no guard."""
    first, second = as_size(first), as_size(second)
    for each in (first, second):
        if type(each) is SymbolicSize:
            return each.scope.maximum(first, second)
    return max(first, second)


def smaller(first: Any, second: Any) -> Any:
    """Returns the smaller of two sizes. Unlike `min`, it adds no guard."""
    return as_size(first) + as_size(second) - larger(first, second)


def shortened(size: Any) -> Any:
    """Returns an equal size with few terms, so that a running sum cannot outgrow the limit."""
    return size.scope.alias(size) if type(size := resolved(size)) is SymbolicSize else size


def pinned(size: Any) -> int:
    """Returns a size's value, with a guard that it keeps that value.

    Each value gets a plan of its own, so this is for integers that have few, such as axes.
    """
    if type(size) is not SymbolicSize:
        return operator.index(size)
    size.scope.is_equal(resolved(size), size.hint)
    return size.hint


def size_array(sizes: Iterable[Any], shape: Sequence[int], dtype: Any) -> Any:
    """Returns integers as an array of `dtype`, or as an array of objects if any is symbolic."""
    entries = list(map(resolved, sizes))
    if SymbolicSize not in map(type, entries):
        return np.array(entries, dtype).reshape(shape)
    return np.fromiter(entries, object, len(entries)).reshape(shape)
