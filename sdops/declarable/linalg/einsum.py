"""Einstein summation, computed as a chain of matrix products."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import require_grad_shape
from sdops.registry.annotations import Float, Number
from sdops.registry.catalog import declare, weight_inputs

# The name of an axis: a letter or, for an axis under "...", its negative index among those axes.
_Label: TypeAlias = str | int
_Labels: TypeAlias = tuple[_Label, ...]

_ELLIPSIS = "..."
_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


@lru_cache(maxsize=1024)
def _parse_equation(equation: str, count: int) -> tuple[list[str], str]:
    """Checks an equation for `count` arrays, and returns the input terms and the output term."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    for term in (*terms, output):
        if not _TERM.fullmatch(term):
            raise InvalidValueError(
                f"a term of the equation is letters and at most one '...', got {term!r}"
            )
    if len(terms) != count:
        raise InvalidValueError(f"equation {equation!r} is for {len(terms)} arrays, got {count}")
    uses = Counter(filter(str.isalpha, left))
    if not arrow:
        return terms, _ELLIPSIS + "".join(sorted(each for each in uses if uses[each] == 1))
    for letter in output.replace(_ELLIPSIS, ""):
        if letter not in uses:
            raise InvalidValueError(f"equation {equation!r} has {letter!r} only in its result")
    return terms, output


def _expand_ellipsis(term: str, unnamed: int) -> _Labels:
    """Returns the label of each axis of a term whose "..." covers `unnamed` axes."""
    before, ellipsis, after = term.partition(_ELLIPSIS)
    return (*before, *range(-unnamed if ellipsis else 0, 0), *after)


@lru_cache(maxsize=1024)
def axis_labels(equation: str, ranks: tuple[int | None, ...]) -> tuple[list[_Labels], _Labels]:
    """Returns the axis labels of each input, and those of the output.

    An input of unknown rank is taken to have the lowest rank that its term allows.
    """
    terms, output = _parse_equation(equation, len(ranks))
    # For each input, the number of axes that its "..." covers.
    spares = []
    for position, (term, rank) in enumerate(zip(terms, ranks, strict=True)):
        spare = 0 if rank is None else rank - len(term.replace(_ELLIPSIS, ""))
        if spare < 0 or (spare and _ELLIPSIS not in term):
            raise InvalidValueError(
                f"term {term!r} does not fit array {position}, which has rank {rank}"
            )
        spares.append(spare)
    return list(map(_expand_ellipsis, terms, spares)), _expand_ellipsis(output, max(spares))


def _label_sizes(arrays: Sequence[Spec], labels: Sequence[_Labels]) -> dict[_Label, Size]:
    """Returns the size of each label after broadcasting, and raises if two sizes conflict."""
    sizes: dict[_Label, Size] = {}
    for array, own in zip(arrays, labels, strict=True):
        seen: dict[_Label, Size] = {}
        for label, size in zip(own, array.shape or (None,) * len(own), strict=True):
            if seen.get(label) is None:
                seen[label] = size
            elif size not in (None, seen[label]):
                raise InvalidValueError(
                    f"a diagonal {label!r} needs equal sizes, got {seen[label]} and {size}"
                )
        for label, size in seen.items():
            known = sizes.setdefault(label, size)
            if known == 1 or (known is None and size != 1):
                sizes[label] = size
            elif size not in (None, 1, known):
                name = label if isinstance(label, str) else _ELLIPSIS
                raise InvalidValueError(f"{name!r} has both size {known} and size {size}")
    return sizes


@weight_inputs("arrays")
@declare
def einsum(*arrays: Number, equation: str) -> Spec:
    """The sum of products that `equation` describes, such as "bij,bjk->bik".

    A letter names an axis, and "..." stands for all the unnamed axes; sizes of 1 broadcast. Axes
    that the result lacks are summed over. A letter repeated in an input takes its diagonal, and a
    letter repeated in the result makes a diagonal. Without "->", the result has "..." and then the
    letters that appear once, in alphabetical order, capitals first.
    """
    labels, output = axis_labels(equation, tuple(array.rank for array in arrays))
    sizes = _label_sizes(arrays, labels)
    terms, output_term = _parse_equation(equation, len(arrays))
    if _ELLIPSIS in output_term and any(
        array.shape is None and _ELLIPSIS in term for array, term in zip(arrays, terms, strict=True)
    ):
        return Spec(None, arrays[0].dtype)
    return Spec([sizes[label] for label in output], arrays[0].dtype)


class _Operand(NamedTuple):
    """An array whose axes have distinct labels."""

    array: Any
    labels: _Labels

    @classmethod
    def of(cls, array: Any, labels: _Labels) -> "_Operand":
        """Makes an operand by dropping axes of size 1 and taking the diagonal of repeated labels.

        Without the axes of size 1, the remaining axes never need to broadcast.
        """
        kept = [axis for axis, size in enumerate(array.shape) if size != 1]
        array = array.reshape([array.shape[axis] for axis in kept])
        labels = tuple(labels[axis] for axis in kept)
        while repeated := [label for label in labels if labels.count(label) > 1]:
            first = labels.index(repeated[0])
            second = labels.index(repeated[0], first + 1)
            array = array.diagonal(0, first, second)
            labels = (*labels[:first], *labels[first + 1 : second], *labels[second + 1 :])
            labels += (repeated[0],)
        return cls(array, labels)

    def summed_to(self, needed: Collection[_Label]) -> "_Operand":
        """Returns the operand summed over the axes whose labels are not in `needed`."""
        axes = tuple(axis for axis, label in enumerate(self.labels) if label not in needed)
        if not axes:
            return self
        kept = tuple(label for label in self.labels if label in needed)
        return _Operand(self.array.sum(axes, dtype=self.array.dtype), kept)

    def grouped(self, *groups: Sequence[_Label]) -> Any:
        """Returns the array with each group of labels merged into one axis, as a view if possible.

        A label that the operand lacks counts as an axis of size 1.
        """
        sizes = dict(zip(self.labels, self.array.shape, strict=True))
        order = [self.labels.index(label) for group in groups for label in group if label in sizes]
        shape = [math.prod(sizes.get(label, 1) for label in group) for group in groups]
        return self.array.transpose(order).reshape(shape)


def _contract(
    left: _Operand, right: _Operand, needed: set[_Label], sizes: dict[_Label, int], xp: Any
) -> _Operand:
    """Multiplies two operands as batched matrices, summing over the labels not in `needed`."""
    left = left.summed_to(needed.union(right.labels))
    right = right.summed_to(needed.union(left.labels))
    shared = [label for label in left.labels if label in right.labels]
    batch = [label for label in shared if label in needed]
    inner = [label for label in shared if label not in needed]
    rows, columns = ([x for x in each.labels if x not in shared] for each in (left, right))
    # The batch axes stay separate, because BLAS accepts strided matrices and merging would copy.
    apart = [[label] for label in batch]
    multiply = xp.matmul if inner else xp.multiply
    product = multiply(left.grouped(*apart, rows, inner), right.grouped(*apart, inner, columns))
    labels = (*batch, *rows, *columns)
    return _Operand(product.reshape([sizes[label] for label in labels]), labels)


def _cheapest_pair(
    operands: list[_Operand], output: _Labels, sizes: dict[_Label, int]
) -> tuple[int, int, set[_Label]]:
    """Returns the indices of the two operands to contract next, and the labels to keep.

    A pair that shares a label is preferred, and then the pair with the fewest multiplications.
    """

    def work(pair: tuple[int, int]) -> tuple[bool, int]:
        """Returns a pair's sort key: whether it shares no label, then its multiplications."""
        first, second = (set(operands[each].labels) for each in pair)
        return first.isdisjoint(second), math.prod(sizes[label] for label in first | second)

    pair = min(itertools.combinations(range(len(operands)), 2), key=work)
    others = [each.labels for position, each in enumerate(operands) if position not in pair]
    return *pair, set(output).union(*others)


def _sum_of_products(
    operands: list[_Operand], output: _Labels, sizes: dict[_Label, int], xp: Any
) -> Any:
    """Contracts all the operands, and returns an array with the axes that `output` lists.

    A label that no operand has gets an axis of size 1.
    """
    while len(operands) > 1:
        first, second, needed = _cheapest_pair(operands, output, sizes)
        right = operands.pop(second)
        operands[first] = _contract(operands[first], right, needed, sizes, xp)
    distinct = list(dict.fromkeys(output))
    values = operands[0].summed_to(output).grouped(*([label] for label in distinct))
    if len(distinct) == len(output):
        return values
    result = xp.zeros([sizes[label] for label in output], values.dtype)
    positions = xp.ix_(*(xp.arange(sizes[label]) for label in distinct))
    result[tuple(positions[distinct.index(label)] for label in output)] = values
    return result


@einsum.body
@widened
def _einsum(*arrays: Array, equation: str, xp: Any) -> Any:
    labels, output = axis_labels(equation, tuple(array.ndim for array in arrays))
    sizes: dict[_Label, Any] = _label_sizes([Spec.of(array) for array in arrays], labels)
    return _sum_of_products(list(map(_Operand.of, arrays, labels)), output, sizes, xp)


@declare(outputs=("grads",))
def einsum_bp(*arrays: Float, grad: Float, equation: str) -> list[Spec]:
    """The gradient of `einsum` for each of its arrays."""
    require_grad_shape(grad, einsum.shape_function(*arrays, equation=equation).shape)
    return list(arrays)


@einsum_bp.body
def _einsum_bp(*arrays: Array, grad: Array, equation: str, xp: Any) -> list[Any]:
    labels, output = axis_labels(equation, tuple(array.ndim for array in arrays))
    sizes: dict[_Label, Any] = _label_sizes([Spec.of(array) for array in arrays], labels)
    operands = list(map(_Operand.of, map(widen, (*arrays, grad)), (*labels, output)))
    gradients = []
    for at, (array, own) in enumerate(zip(arrays, labels, strict=True)):
        # An axis of size 1 may have been broadcast, so its label is summed over.
        kept = tuple(label for label, size in zip(own, array.shape, strict=True) if size != 1)
        values = _sum_of_products(operands[:at] + operands[at + 1 :], kept, sizes, xp)
        whole = xp.broadcast_to(values, [sizes[label] for label in kept])
        gradients.append(whole.reshape(array.shape).astype(array.dtype, copy=False))
    return gradients


einsum.gradient(lambda op, grad, *arrays, **rest: op("einsum_bp", *arrays, grad=grad, **rest))
