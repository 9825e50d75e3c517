"""Writing the source of a kernel, and collecting the arguments that it reads.

All sizes, addresses and scalars reach a kernel as 64-bit *words* in one struct. The source holds
only names and constants from sdops's own code, and no text from a model.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import DType, as_dtype, name_of, working_dtype
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.tracer import PREDICATES, REQUIRE, parse_constant
from sdops.helpers.cuda.staged.stages import FAULT_FLAG, Launch

BOOL = np.dtype(bool)
_TEXT = """#include "primitives.cuh"
#include "teams.cuh"

struct Words {{
  int64 at[{count}];
}};

KERNEL {name}(const Words words) {{
{body}
}}
"""


class Value(NamedTuple):
    """A C++ expression, and its dtype, which is never a 16-bit float. It formats as its text."""

    text: str
    dtype: DType

    def __str__(self) -> str:
        return self.text


def literal(number: float, dtype: DType) -> Value:
    """Returns a constant of this dtype, written by its bits so that it may be inf or NaN."""
    return _from_bits(f"{_bits_of(number, dtype) % 2**64:#x}ull", dtype)


def _bits_of(number: Any, dtype: DType) -> int:
    """Returns a word whose low bits are the number's in this dtype."""
    return int(np.asarray(number, dtype).view(f"i{dtype.itemsize}"))


def _from_bits(word: str, dtype: DType) -> Value:
    bits = f"uint{8 * dtype.itemsize}({word})"
    text = f"bit_cast<{name_of(dtype)}>({bits})" if dtype != BOOL else f"bool({bits})"
    return Value(text, working_dtype(dtype))


def _stored_type(dtype: DType) -> str:
    # A byte other than 0 or 1 is true, which C++ does not promise for its bool.
    return "uint8" if dtype == BOOL else name_of(dtype)


class Source:
    """The body of one kernel, as it is being written."""

    def __init__(self) -> None:
        self._words: list[Any] = []
        self._lines: list[str] = []

    def word(self, value: Any) -> str:
        """Returns the expression of a size, or of a View's address, which each launch supplies."""
        self._words.append(value)
        return f"words.at[{len(self._words) - 1}]"

    def number(self, number: Any, dtype: DType) -> Value:
        """Returns a number or a symbolic size in this dtype, without writing it in the source."""
        if is_symbolic(number):
            return self.cast(Value(self.word(number), np.dtype("int64")), dtype)
        return _from_bits(self.word(_bits_of(number, dtype)), dtype)

    def add(self, line: str) -> None:
        self._lines.append(line)

    def let(self, expression: object, dtype: Any = "int64") -> Value:
        """Declares a variable, and returns it."""
        variable = Value(f"v{len(self._lines)}", np.dtype(dtype))
        self.add(f"{variable.dtype.name} {variable} = {expression};")
        return variable

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.add(f"{header} {{")
        yield
        self.add("}")

    @contextmanager
    def loop(self, stop: object, start: object = 0, step: object = 1) -> Iterator[str]:
        """Opens a loop over a range, and yields its variable."""
        at = f"i{len(self._lines)}"
        with self.block(f"for (int64 {at} = {start}; {at} < {stop}; {at} += {step})"):
            yield at

    def coordinates(
        self, index: object, shape: Sequence[int], order: Sequence[int] | None = None
    ) -> list[str]:
        """Returns the coordinates of a flat index, which goes through the axes in `order`."""
        found = ["0"] * len(shape)
        axes = [at for at in order or range(len(shape)) if not same(shape[at], 1)]
        for axis in reversed(axes[1:]):
            size = self.word(shape[axis])
            rest = self.let(f"uint64({index}) / uint64({size})")
            found[axis], index = self.let(f"{index} - {rest} * {size}").text, rest
        for axis in axes[:1]:
            found[axis] = str(index)
        return found

    def offset(self, coordinates: Sequence[object], strides: Sequence[int]) -> str:
        """Returns the sum of each coordinate times its stride."""
        terms = [
            f"({at})" if same(stride, 1) else f"({at}) * {self.word(stride)}"
            for at, stride in zip(coordinates, strides, strict=True)
            if at != "0" and not same(stride, 0)
        ]
        return " + ".join(terms) or "0"

    def _element(self, view: View, offset: str) -> str:
        return f"reinterpret_cast<{_stored_type(view.dtype)}*>({self.word(view)})[{offset}]"

    def load(self, view: View, coordinates: Sequence[object], extra: object = 0) -> Value:
        """Loads the element at these coordinates, or `extra` elements past it."""
        dtype, array = (
            working_dtype(view.dtype),
            None if view.buffer.is_input else view.buffer.array,
        )
        if array is not None and array.nbytes == array.itemsize == view.dtype.itemsize:
            # A constant scalar needs no device memory.
            return self.let(self.number(array.reshape(()).view(view.dtype), view.dtype), dtype)
        offset = self.offset(coordinates, view.strides)
        return self.let(self._element(view, f"{offset} + {extra}" if extra else offset), dtype)

    def store(self, view: View, coordinates: Sequence[object], value: Value) -> None:
        element = self._element(view, self.offset(coordinates, view.strides))
        self.add(f"{element} = {name_of(view.dtype)}({value});")

    def require(self, condition: object) -> None:
        """Sets the program's fault flag unless the condition holds."""
        self.add(f"if (!({condition})) *reinterpret_cast<int32*>({self.word(FAULT_FLAG)}) = 1;")

    def cast(self, value: Value, dtype: DType) -> Value:
        return self.let(f"cast<{name_of(dtype)}>({value})", working_dtype(dtype))

    def apply(self, function: str, *inputs: Value | float) -> Value:
        """Applies a primitive. A Python number takes the dtype of the last Value."""
        last = next(each for each in reversed(inputs) if isinstance(each, Value))
        if function.startswith("to_"):
            return self.cast(last, as_dtype(function.removeprefix("to_")))
        values = (x if isinstance(x, Value) else literal(x, last.dtype) for x in inputs)
        call = f"primitive::{function}({', '.join(map(str, values))})"
        return self.let(call, BOOL if function in PREDICATES else last.dtype)

    def evaluate(self, formula: Formula, coordinates: Sequence[object], head: Any = None) -> Value:
        """Returns a formula's value at these coordinates of its operands."""
        operands = [self.load(each, coordinates) for each in formula.operands]
        values: list[Value] = []
        for term in formula.terms:
            inputs = term.look_up(values, operands, parse_constant)
            if term.function == REQUIRE:
                self.require(inputs[1])
                values.append(inputs[0])
            else:
                values.append(head if term.function == HEAD else self.apply(term.function, *inputs))
        return values[-1]

    def launch(self, name: str, threads: int) -> Launch:
        """Returns the stage that runs this kernel, which has work for so many threads."""
        text = _TEXT.format(count=len(self._words), name=name, body="\n".join(self._lines))
        return Launch(name, text, threads, self._words)
