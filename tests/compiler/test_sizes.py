"""Symbolic sizes behave as Python's ints do, wherever their guards hold."""

import operator
import random

import numpy as np
import pytest

from sdops.compiler.size_code import size_function
from sdops.core.sizes import (
    NeedsNumber,
    is_symbolic,
    larger,
    resolved,
    same,
    smaller,
)
from tests.compiler.support import draw, symbols, values_at

ARITHMETIC = [
    *[operator.add, operator.sub, operator.mul, operator.floordiv] * 2,
    *(operator.mod, larger, smaller, max, min),
    lambda a, b: abs(a),
    lambda a, b: -(-a // b),
    lambda a, b: a * b // b,
    lambda a, b: (a * b + a) // (b + 1),
]
COMPARISONS = [*[operator.eq] * 4, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def run_program(seed, inputs):
    """Returns the values and the branches of a random program, whose steps the seed decides."""
    rng, values, branches = random.Random(seed), list(inputs), []
    for _ in range(14):
        a, b = (rng.choice(values) if rng.random() < 0.8 else rng.randint(-4, 6) for _ in "ab")
        compare, first, second = rng.choice(COMPARISONS), *rng.choices(ARITHMETIC, k=2)
        if rng.random() < 0.4:
            branches.append(compare(a, b))
            first = first if branches[-1] else second
        try:
            values.append(first(a, b))
        except ZeroDivisionError:
            branches.append("zero")
            values.append(a)
    return values, branches


def guards_of(scope):
    """Returns the guards in a form that does not depend on the hints or on the atoms' numbers."""

    def form(size):
        if type(size) is int:
            return size
        return sorted((sorted(map(atom, atoms)), n) for atoms, n in size.terms.items())

    def atom(number):
        return f"{scope.atoms[number].kind}{list(map(form, scope.atoms[number].operands))}"

    return [(form(size), test, outcome) for size, test, outcome in scope.guards]


@pytest.mark.parametrize(
    "first_seed", [0, *(pytest.param(x, marks=pytest.mark.slow) for x in (100, 200, 300))]
)
def test_random_programs_agree_with_ints_and_their_guards_partition_the_sizes(first_seed):
    served = 0
    for seed in range(first_seed, first_seed + 100):
        rng = random.Random(seed)
        hints = draw(rng, 3, high=4)
        scope, *inputs = symbols(*hints)
        try:
            values, branches = run_program(seed, inputs)
        except NeedsNumber:  # The polynomials grew too large.
            continue
        evaluate = size_function(scope, values)
        assert (evaluate(hints), branches) == run_program(seed, hints), seed
        equal = [(i, j) for i, a in enumerate(values) for j in range(i) if same(a, values[j])]
        for numbers in (draw(rng, 3, high) for high in (3, 4, 5, 7, 12, 1000) * 2):
            other, *inputs = symbols(*numbers)
            try:
                size_function(other, run_program(seed, inputs)[0])
            except NeedsNumber:
                assert evaluate(numbers) is None, (seed, numbers)
                continue
            if (got := evaluate(numbers)) is None:
                assert values_at(other, [], hints) is None, (seed, numbers)
                continue
            served += numbers != hints
            assert (got, branches) == run_program(seed, numbers), (seed, numbers)
            assert guards_of(other) == guards_of(scope), (seed, numbers)
            assert all(got[i] == got[j] for i, j in equal), (seed, numbers)
            for size, number in zip(map(resolved, values), got, strict=True):
                assert not is_symbolic(size) or size.lowest() <= number, (seed, numbers)
    assert served > 200


def test_what_holds_for_all_sizes_needs_no_guard():
    scope, n, m = symbols(5, 7)
    assert n > 1 and n != 0 and n * m > n and n * m >= n + m and (n + 1) // 2 > 0
    assert (n * m * 12) // (4 * n) == 3 * m
    assert (n * n - m * m) // (n + m) == n - m
    assert larger(n, m) >= 2
    assert scope.guards == []


def test_the_ways_to_round_a_quotient_up_give_one_size():
    scope, n = symbols(9)
    assert -(-n // 4) is (n + 3) // 4 is (n - 1) // 4 + 1
    assert -(-n // 4) > 0
    assert scope.guards == []


def test_sizes_that_were_found_equal_merge():
    _, n, m, k = symbols(6, 6, 8)
    half = m // 2
    assert not same(n, m)
    assert n == m and k == m + 2
    assert same(half, n // 2) and same(k - n, 2)
    assert n == 6
    assert (int(half), int(k)) == (3, 8)


def test_a_guard_on_a_divisor_comes_before_the_division():
    scope, n, m = symbols(9, 4)
    assert n // (m - 3) > 2
    assert values_at(scope, [n % (m - 3)], [9, 3]) is None
    assert values_at(scope, [n % (m - 3)], [11, 5]) == [1]


def test_a_symbol_is_replaced_at_the_bottom_of_a_deep_expression():
    def chain(size):
        for _ in range(2000):
            size = (size * 7 + 5) // 8
        return size

    scope, n, m = symbols(1000, 1000)
    size = chain(m)
    assert n == m
    assert values_at(scope, [size], [70, 70]) == [chain(70)]


@pytest.mark.parametrize("compare", [operator.eq, operator.ne])
def test_comparing_with_an_array_is_not_answered_by_identity(compare):
    _, n = symbols(3)
    for pair in ((n, np.array([3])), (np.array(3), n)):
        with pytest.raises(NeedsNumber):
            compare(*pair)


def test_numpy_integers_count_as_ints():
    scope, n = symbols(3)
    sizes = [np.int32(2**30) * n, larger(n, np.int32(5)) * 2**40, smaller(np.int8(100), n) * 100]
    assert values_at(scope, sizes, [4]) == [2**32, 5 * 2**40, 400]
