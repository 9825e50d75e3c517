"""Turning a `while_loop` into a Loop, which runs inside a program.

That needs a pure body whose arrays keep their shapes. A list that the body reads becomes the array
of its entries. So does one that gets an entry in each iteration, if the iterations can be counted.
Any other loop stays an op, which calls the plans of its graphs from Python.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdops.compiler import loop_bodies, passes
from sdops.compiler.branches import draws_random_numbers
from sdops.compiler.hoisting import hoist
from sdops.compiler.ir import IRGraph, Loop, Operation, Tensor, can_allocate
from sdops.compiler.lists import fills_with, list_producers, made_by
from sdops.compiler.partition import can_lower
from sdops.core.dtypes import INT64
from sdops.core.errors import IgnoreBadInput
from sdops.core.limits import LIMITS
from sdops.core.spec import ListSpec, Spec, compatible
from sdops.registry.binding import Call

if TYPE_CHECKING:
    from sdops.compiler.ir_builder import IRBuilder


def compile_while(builder: "IRBuilder", operation: Operation) -> Sequence[Tensor] | None:
    """Adds a Loop in place of a `while_loop`, and returns the node's outputs or None."""
    graphs = operation.arguments["body"], operation.arguments["condition"]
    if builder.options.compiler is None or any(map(draws_random_numbers, graphs)):
        return None
    is_well_formed = graphs[0].output_count <= len(operation.inputs) and graphs[1].output_count == 1
    if is_well_formed and list_producers(operation.inputs) is not None:
        with IgnoreBadInput():
            for graph in graphs:
                graph.require_fitting([each.spec for each in operation.inputs])
            return _WhileCompiler(builder, operation).compile()
    return None


class _WhileCompiler:
    """One `while_loop`, with its body traced. A position is that of an operand."""

    def __init__(self, builder: "IRBuilder", operation: Operation) -> None:
        self.builder, self.operation, self.operands = builder, operation, operation.inputs
        self.body = loop_bodies.BodyGraph(folds=builder.ir.folds)
        self.varying = loop_bodies.varying_operands(operation.arguments["body"].dataflow)
        # What the body takes: a new tensor at each varying position, and elsewhere the operand.
        self.state = list(self.operands)
        for at in self.varying:
            spec = self.operands[at].spec
            kind = ListSpec if spec.kind == "list" else Spec
            self.state[at] = Tensor(self.body, kind(spec.shape, spec.dtype))
        self.results = self._trace(self.body, "body", self.state)
        self.counters = loop_bodies.find_counters(self.state, self.results, self.operands)
        (condition,) = self._trace(IRGraph(folds=self.body.folds), "condition", self.state)
        count = loop_bodies.iteration_count(condition, self.counters)
        self.loop = Loop(self.body, Tensor(self.body, Spec((), INT64)), {}, {}, count)
        # By position, the body's results that are carried on, and those that are stacked.
        self.carried: dict[int, Tensor] = {}
        self.collected: dict[int, Tensor] = {}

    def _trace(self, ir: IRGraph, name: str, operands: Sequence[Tensor]) -> list[Tensor]:
        graph, place = self.operation.arguments[name], f"{self.operation.description}: {name}"
        return self.builder.add_graph(ir, graph.dataflow, operands, place)

    def compile(self) -> list[Tensor] | None:
        """Adds the Loop and returns the node's outputs, or returns None."""
        loop, ir = self.loop, self.builder.ir
        if not self._is_allowed() or not all(map(self._classify, self.varying)):
            return None
        self.body.results = [*self.carried.values(), *self.collected.values()]
        if loop.count is not None:
            self._replace_counters()
        elif not self._add_condition():
            return None
        outputs = add_loop(self.builder, self.operation, loop, *self._as_written())
        if outputs is None:
            return None
        final = self.operands[: len(self.results)]
        for at in self.varying:
            if (x := self.state[at]) in self.counters and loop.count is not None:
                final[at] = ir.sizes([self.counters[x] + loop.count], x.dtype, ())
        for at, y in zip([*self.carried, *self.collected], outputs, strict=True):
            is_list = final[at].spec.kind == "list"
            final[at] = ir("unstack_list", final[at], y, axis=0) if is_list else y
        return final

    def _is_allowed(self) -> bool:
        """True unless the loop is empty, or may pass the limit on iterations that loops share."""
        count, limit = self.loop.count, LIMITS.loop_iterations
        if count is None:
            return limit == math.inf
        for x, first in self.counters.items():
            if first + count > np.iinfo(x.dtype).max:
                return False
        is_inner = self.builder.options.is_nested or self.builder.ir.context
        is_alone = not (is_inner or self.operation.arguments["body"].nesting)
        return count > 0 and (limit == math.inf or (is_alone and count <= int(limit)))

    def _classify(self, at: int) -> bool:
        """Decides how the Loop holds a varying operand. Returns False if it cannot."""
        x, y = self.state[at], self.results[at]
        if x.spec.kind == "list":
            return self._classify_list(at)
        if x in self.counters and self.loop.count is not None:
            return True
        self.carried[at], self.loop.carried[x] = y, self.operands[at]
        return y.has_static_shape and (y.dtype, y.shape) == (x.dtype, x.shape)

    def _classify_list(self, at: int) -> bool:
        """Accepts a new list whose entry i, or whose only entry, is set in iteration i."""
        write, count = made_by(self.results[at], "write_list"), self.loop.count
        if write is None or count is None:
            return False
        (entries, row, index), reads = write.inputs, Counter([*self.body.reads(), *self.results])
        is_private = entries is self.state[at] and reads[entries] == reads[write.outputs[0]] == 1
        if not (is_private and row.has_static_shape and compatible(entries.shape, row.shape)):
            return False
        write.is_pinned = False
        if index in self.counters and self.counters[index] == 0:
            self.collected[at] = row
            return fills_with(self.operands[at], count)
        last = self.carried[at] = self.body("expand_dims", row, 0)
        zeros = self.builder.ir("broadcast_to", np.zeros((), row.dtype), list(last.shape))
        self.loop.carried[Tensor(self.body, zeros.spec.without_value())] = zeros
        return loop_bodies.integer_in(index) == 0 and fills_with(self.operands[at], 1)

    def _replace_counters(self) -> None:
        """Replaces each counter of the body by an expression in the loop's own counter."""
        body, counter = self.body, self.loop.counter
        later, body.operations = body.operations, []
        for tensor, first in self.counters.items():
            value = counter if first == 0 else counter + body.sizes([first], INT64, ())
            is_wide = tensor.dtype == INT64
            tensor.replacement = value if is_wide else body("cast", value, dtype=tensor.dtype)
        for operation in later:
            operation.call = operation.call.map(Tensor.current)
        body.operations += later
        body.results = [each.current() for each in body.results]

    def _add_condition(self) -> bool:
        """Adds the condition as the last carried value, computed from the body's results."""
        after = [*self.results, *self.operands[len(self.results) :]]
        (proceed,) = self._trace(self.body, "condition", after)
        (first,) = self._trace(self.builder.ir, "condition", self.operands)
        self.loop.carried[Tensor(self.body, Spec(first.shape, bool))] = first
        self.body.results.append(proceed)
        return loop_bodies.is_flag(first) and proceed.is_like(first)

    def _as_written(self) -> tuple[list[Operation], list[Tensor]]:
        """Returns the operations that compute the Loop's outputs without it, and those outputs."""
        scratch: Any = IRGraph(folds=False)
        outputs = [Tensor(scratch, x.spec.without_value()) for x in self.state[: len(self.results)]]
        before = list_producers(self.operands) or []
        scratch.operations = [*before, replace(self.operation, outputs=outputs)]
        wanted = [outputs[at] for at in (*self.carried, *self.collected)]
        arrays = [scratch("stack_list", y) if y.spec.kind == "list" else y for y in wanted]
        return scratch.operations, arrays


def add_loop(
    builder: "IRBuilder",
    written: Operation,
    loop: Loop,
    parts: Sequence[Operation],
    results: Sequence[Tensor],
) -> list[Tensor] | None:
    """Optimises a Loop's body, and adds the loop if a program can run it. Returns its outputs.

    `parts` compute the same `results` without the Loop, and are run to report a bad input.
    """
    ir, body, backend = builder.ir, loop.body, builder.options.compiler
    assert backend is not None
    body.remove_dead_operations()
    if not all(x.is_fully_inferred and (x.is_pure or x.loop) for x in body.operations):
        return None
    passes.simplify(body, builder.options)
    hoist(loop, ir)
    passes.prepare_to_compile(body, builder.options)

    rows = body.results[len(loop.carried) :]
    specs = [each.spec for each in loop.carried][: len(results) - len(rows)]
    specs += [Spec((loop.count, *each.shape), each.dtype) for each in rows]
    inner = {loop.counter, *loop.carried, *loop.rows}
    inner.update(y for each in (*body.operations, *parts) for y in each.outputs)
    read = [*body.reads(), *(x for each in parts for x in each.call.present())]
    inputs = [*loop.carried.values(), *loop.rows.values(), *(x for x in read if x not in inner)]
    call = Call(list(dict.fromkeys(inputs)), {}, {})
    operation = replace(
        written, call=call, specs=specs, parts=parts, loop=loop, is_fully_inferred=True
    )
    operation.outputs = list(results)
    for tensor, spec in zip(results, specs, strict=True):
        tensor._tracer, tensor.spec, tensor.producer = ir, spec, operation
    if not all(map(can_allocate, specs)) or not can_lower(operation, backend):
        return None
    ir.operations.append(operation)
    return operation.outputs
