"""Every op's shape function gives on symbolic sizes what it gives on numbers."""

import random
from functools import partial

import numpy as np

from sdops.compiler.region import can_read
from sdops.compiler.size_code import size_function
from sdops.core.sizes import SMALLEST_SYMBOL, NeedsNumber, SizeScope, size_array
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.catalog import find_op
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, each, samples

# A plan is split at these ops, if the sizes or integers that they need are not constants.
NEED_NUMBERS = {"histogram_fixed_width", "randomuniform"}
NEED_NUMBERS |= {"ctc_beam_search", "ctc_greedy_decode", "ctc_loss", "ctc_loss_bp"}


def bound(op, call):
    """Returns a sample's call on Specs, with values only where the op reads them."""
    call = op.binder.convert_inputs(op.binder.bind(call.inputs, call.arguments), keep=Spec)
    pairs = zip(call.map(Spec.of).values(), op.binder.by_value(call), strict=True)
    return call.with_values([x if x is None or read else x.without_value() for x, read in pairs])


def resized(call, size, *, elements):
    """Returns the call with `size` applied to each number that a planner would make a symbol."""

    def entry(n):
        return n if abs(n) < SMALLEST_SYMBOL else size(n) if n > 0 else -size(-n)

    def spec(x):
        if x.value is None:
            return Spec(map(entry, x.shape), x.dtype)
        if not (elements and can_read(x)) or x.dtype == bool:
            return x
        entries = map(entry, x.value.ravel().tolist())
        return Spec(x.shape, x.dtype, size_array(entries, x.shape, x.dtype))

    return call.map(spec)


def inferred(op, call):
    """Returns the outputs' dtypes and which of their sizes are unknown, and the known sizes."""
    forms, sizes = [], []
    for x in dispatch.infer_outputs(op, call):
        has_sizes = x.value is not None and x.dtype.kind == "i"
        forms.append((x.dtype, x.shape and [n is None for n in x.shape], has_sizes))
        sizes += [n for n in x.shape or () if n is not None]
        sizes += x.value.ravel().tolist() if has_sizes else ()
    return forms, sizes


def other_numbers(hints, rng):
    """Yields the hints with the equal ones changed together, and with single ones changed."""
    yield [2 * n for n in hints]
    for changed in sorted(set(hints)):
        for new in (2, changed + 1, changed + 6, changed * 4):
            yield [new if n == changed else n for n in hints]
    for _ in range(6):
        yield [rng.randint(2, 9) if rng.random() < 0.3 else n for n in hints]


def check_on_symbols(op, call, *, elements):
    """Raises NeedsNumber if the shape function cannot take the call on symbols."""
    scope = SizeScope()
    try:
        forms, sizes = inferred(op, resized(call, scope.symbol, elements=elements))
    except TypeError as error:  # That is how NumPy refuses an array of objects.
        raise NeedsNumber from error
    hints = [atom.hint for atom in scope.atoms[: scope.symbol_count]]
    evaluate = size_function(scope, sizes)
    assert (forms, evaluate(hints)) == inferred(op, call)
    for numbers in other_numbers(hints, random.Random(0)) if max(hints, default=0) < 2**24 else ():
        other = resized(call, partial(next, iter(numbers)), elements=elements)
        if (got := evaluate(numbers)) is not None:
            assert (forms, got) == inferred(op, other), numbers


@each([case for case in ALL_CASES if find_op(case.op).composition is None])
def test_inference_on_symbols_agrees_with_inference_on_numbers(case):
    op, needs_numbers = find_op(case.op), False
    # In an integer dtype, inputs such as the bounds of a range can be symbols too.
    for call in samples(case) + (samples(case, "int64") if "int64" in case.dtype_names() else []):
        for elements in (False, True):
            try:
                with about(call, f"with {elements=}"), np.errstate(all="ignore"):
                    check_on_symbols(op, bound(op, call), elements=elements)
            except NeedsNumber:
                needs_numbers = True
    assert needs_numbers == (case.op in NEED_NUMBERS)
