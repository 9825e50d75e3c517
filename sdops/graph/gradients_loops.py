"""The gradient of a `while_loop`, in time and memory that are linear in its iterations.

The loop is extended to count its iterations and to record on *tapes*, which are lists, the state
that each iteration starts from. A second loop goes through the iterations backwards. Its body reads
the tapes, repeats the forward body and backpropagates through it. A tape that the gradient does not
need is removed by pruning, like any other unused output.

An operand is *changing* if the body gives it a new value, and otherwise *fixed*.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.core.spec import UNKNOWN, ListSpec, Spec
from sdops.declarable._gradients import cast_like, flat, places, shaped_like
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.gradients_access import Accesses, Write
from sdops.graph.gradients_aliases import origins, passes_on
from sdops.graph.gradients_builder import (
    BackwardBuilder,
    BackwardTensor,
    gradient_spec,
    has_random_nodes,
)
from sdops.graph.inference import NestedGraph
from sdops.graph.pruning import prune_nested
from sdops.graph.scans import ScanningBuilder
from sdops.registry.catalog import lookup_op
from sdops.registry.dispatch import unpack
from sdops.registry.rules import carries_gradient

# It takes a builder, outputs with their gradients, targets and the nodes to stop at, and gives the
# targets' gradients.
_Backpropagate: TypeAlias = Callable[..., list[BackwardTensor | None]]
_COUNTER = Spec((), dtypes.INT64)
# An index at which no list has an entry.
_PAST_THE_END = 2**62


class _Operand(NamedTuple):
    """An operand that is added to a loop."""

    # The body's input.
    parameter: BackwardTensor
    # The first value, in the graph around the loop.
    initial: Any
    # The body's output, or None for a fixed operand.
    result: Any = None


def loop_gradients(
    builder: BackwardBuilder,
    name: str,
    grads: Sequence[BackwardTensor | None],
    varying: set[Ref],
    backpropagate: _Backpropagate,
) -> list[Any]:
    """Returns the gradient of each operand of a `while_loop` node, or None where there is none.

    `grads` are the gradients of its outputs, and `varying` holds the tensors that need one.
    """
    loop = _ForwardLoop(builder, name)
    given = {at: each for at, each in enumerate(grads) if each is not None}
    active = loop.active_operands(given, varying)
    found = _BackwardLoop(loop).gradients(given, active, varying, backpropagate) if active else {}
    for at in given.keys() - loop.changing:
        found[at] = builder.sum([found[at], given[at]]) if at in found else given[at]
    return list(map(found.get, range(len(loop.operands))))


class _ForwardLoop:
    """A `while_loop` node, and what is known of its body. A position is that of an operand."""

    def __init__(self, outer: BackwardBuilder, name: str) -> None:
        self.outer, self.name, self.node = outer, name, outer.forward.nodes[name]
        self.body: Dataflow = self.node.arguments["body"]
        self.operands = list(map(outer.tensor, self.node.sources()))
        self.parameters = list(map(Ref, self.body.inputs))
        self.results = list(self.body.outputs.values())
        specs = [each.spec for each in self.operands]
        self.changing = [
            at
            for at in range(len(self.results))
            if not passes_on(self.body, at, is_variable=specs[at].kind == "variable")
        ]
        for at in self.changing:
            specs[at] = outer.specs[name][at]
        assigned = [
            ref.node
            for ref, x in zip(self.parameters, self.operands, strict=True)
            if x.spec.kind == "variable"
            and not origins(outer.forward, x._ref).isdisjoint(outer.assigned)
        ]
        self.state = dict(zip(self.body.inputs, specs, strict=True))
        self.inner = BackwardBuilder(self.body, self.state, assigned)
        self.order = self.body.schedule(ref.node for ref in self.results)

    def active_operands(self, given: Iterable[int], varying: set[Ref]) -> list[int]:
        """Returns the positions that lie between a varying operand and an output in `given`."""
        # For each tensor of the body, the operands to which its gradient may go.
        reach = {ref: {at} for at, ref in enumerate(self.parameters)}
        for name in self.order:
            node = self.body.nodes[name]
            sources = [] if node.op == "stop_gradient" else list(node.sources())
            for index, spec in enumerate(self.inner.specs.get(name, ())):
                if carries_gradient(spec):
                    own = sources[index : index + 1] if node.op == "identity_n" else sources
                    reach[Ref(name, index)] = {at for ref in own for at in reach.get(ref, ())}
        floats = {at for at, spec in enumerate(self.state.values()) if carries_gradient(spec)}
        edges = [(at, to) for at in self.changing for to in reach.get(self.results[at], ())]
        edges = [edge for edge in edges if floats.issuperset(edge)]
        needed = _closure(set(given).intersection(self.changing), edges)
        varied = {at for at in floats if self.operands[at]._ref in varying}
        return sorted(needed & _closure(varied, [(to, at) for at, to in edges]))

    def reads_state(self, name: str) -> bool:
        """True if repeating a node of the body after the loop might give it other outputs."""
        node = self.body.nodes[name]
        if node.op == "read_variable":
            return not origins(self.body, next(node.sources())).isdisjoint(self.inner.assigned)
        return node.op != "assign_variable" and getattr(lookup_op(node.op), "stateful", False)

    def record(self, refs: Sequence[Ref]) -> list[BackwardTensor]:
        """Extends the loop. Returns its number of iterations, and a tape for each tensor."""
        outer, inner = self.outer, self.inner
        inner.scope = "tape"
        counter = inner.parameter("iteration", _COUNTER)
        added = [_Operand(counter, outer.add_constant(0, dtypes.INT64, None), counter + 1)]
        for x in map(inner.tensor, refs):
            tape = inner.parameter("tape", ListSpec(x.shape, x.dtype))
            if x.spec.kind == "list":
                longer = inner("push_list_history", tape, x)
            else:
                longer = inner("write_list", tape, x, counter)
            shape = -1 if x.shape is None else [-1 if n is None else n for n in x.shape]
            empty = outer("create_list", None, np.array(shape, np.int64), dtype=x.dtype)
            added.append(_Operand(tape, empty, longer))

        count = len(self.results)

        def inserted(old: Iterable[Any], new: Iterable[Any]) -> list[Any]:
            """Returns the operands with the new ones after those that the body gives."""
            old = list(old)
            return [*old[:count], *new, *old[count:]]

        new_inputs = [(each.parameter.name, UNKNOWN) for each in added]
        body = inner.finish(
            _numbered([*self.results, *(each.result._ref for each in added)]),
            dict(inserted(self.body.inputs.items(), new_inputs)),
        )
        condition: Dataflow = self.node.arguments["condition"]
        unread = BackwardBuilder(condition)
        new_inputs = [(unread.parameter("tape", UNKNOWN).name, UNKNOWN) for _ in added]
        condition = replace(condition, inputs=dict(inserted(condition.inputs.items(), new_inputs)))
        # The node keeps its name and the positions of its outputs, so it runs once for both passes.
        inputs = tuple(inserted(self.node.inputs, (each.initial._ref for each in added)))
        arguments = {"condition": condition, "body": body}
        outer.redefine(self.name, replace(self.node, inputs=inputs, arguments=arguments))
        return [
            outer.tensor(Ref(self.name, count + at), each.parameter.spec)
            for at, each in enumerate(added)
        ]


class _BackwardLoop:
    """Builds the loop that goes backwards through the iterations of a forward loop."""

    def __init__(self, forward: _ForwardLoop) -> None:
        self.forward, self.outer = forward, forward.outer
        # The forward loop has had its effects, so only the flow of values is repeated.
        nodes = {name: replace(node, after=()) for name, node in forward.body.nodes.items()}
        body = replace(forward.body, nodes=nodes, effects=())
        self.inner = BackwardBuilder(body, forward.state, forward.inner.assigned)
        self.iteration = self.inner.parameter("iteration", _COUNTER)
        # The number of iterations that the backward loop has done.
        self.done = self.inner.parameter("done", _COUNTER)
        zero = self.outer.add_constant(0, dtypes.INT64, None)
        self.operands = [_Operand(self.done, zero, self.done + 1)]

    def gradients(
        self,
        given: dict[int, BackwardTensor],
        active: list[int],
        varying: set[Ref],
        backpropagate: _Backpropagate,
    ) -> dict[int, Any]:
        """Adds the loop, and returns the gradients of the `active` operands by position."""
        forward, inner, outer = self.forward, self.inner, self.outer
        accesses = Accesses(forward.body, inner.specs, forward.changing)
        outputs = given.keys() & forward.changing & set(active)
        writes = accesses.writes([at for at in outputs if forward.operands[at]._ref not in varying])
        targets = {at: inner.tensor(forward.parameters[at]) for at in active if at not in writes}
        upstream = {
            at: inner.parameter("upstream", gradient_spec(x.spec))
            for at, x in targets.items()
            if at in forward.changing
        }
        seeds = [(forward.results[at], each) for at, each in upstream.items()]
        seeds += [(x.value, self._written_gradient(x, given[at])) for at, x in writes.items()]
        reads = accesses.reads(targets.keys() - upstream.keys())
        parts_read = [inner.tensor(Ref(name)) for name in reads]
        found = backpropagate(inner, seeds, [*targets.values(), *parts_read], reads)
        inner.scope = "loop"
        # The operand's position, and the function from the loop's outputs to a part of a gradient.
        parts: list[tuple[int, Callable[[Sequence[Any]], Any]]] = []
        for (at, x), grad in zip(targets.items(), found, strict=False):
            if at in upstream:
                last = outer.tensor(Ref(forward.name, at))
                initial = given[at] if at in given else outer.zero_gradient(last)
                result = inner.zero_gradient(x) if grad is None else grad
                parts.append((at, self._carry(upstream[at], initial, result)))
            elif grad is not None:
                parts.append((at, self._add_up(forward.operands[at], grad)))
        for (name, at), grad in zip(reads.items(), found[len(targets) :], strict=True):
            if grad is not None:
                x, node = forward.operands[at], inner.forward.nodes[name]
                later = self._sum_entries if x.spec.kind == "list" else self._sum_elements
                parts.append((at, later(x, node, grad)))
        results = self._add_loop()
        totals: dict[int, Any] = {}
        for at, part in parts:
            totals[at] = outer.sum([totals[at], part(results)]) if at in totals else part(results)
        return totals

    def _carry(self, parameter: BackwardTensor, initial: Any, result: Any) -> Callable[..., Any]:
        """Adds a changing operand, and returns the function that finds it among the outputs."""
        self.operands.append(_Operand(parameter, initial, result))
        position = sum(each.result is not None for each in self.operands)
        return lambda outputs: outputs[position]

    def _add_up(self, operand: BackwardTensor, grad: BackwardTensor) -> Callable[..., Any]:
        """Sums the gradient of a fixed operand over the iterations, in float32 or wider."""
        inner, outer, zero = self.inner, self.outer, self.outer.zero_gradient(operand)
        if operand.spec.kind == "list":
            total = inner.parameter("total", grad.spec)
            return self._carry(total, zero, inner.sum([total, grad]))
        total = inner.parameter("total", Spec(grad.shape, dtypes.working_dtype(grad.dtype)))
        result = total + cast_like(inner, grad, total)
        last = self._carry(total, cast_like(outer, zero, total), result)
        return lambda outputs: cast_like(outer, last(outputs), zero)

    def _fixed(self, stem: str, value: BackwardTensor) -> BackwardTensor:
        """Adds a fixed operand, and returns the body's input for it."""
        self.operands.append(_Operand(self.inner.parameter(stem, value.spec), value))
        return self.operands[-1].parameter

    def _collect(self, x: Any, shape: Any = -1) -> Callable[..., Any]:
        """Adds a list that gets `x` in each iteration, and whose entries have this shape."""
        entries = self.inner.parameter("collected", ListSpec(None, x.dtype))
        empty = self.outer("create_list", None, np.array(shape, np.int64), dtype=x.dtype)
        return self._carry(entries, empty, self.inner("write_list", entries, x, self.done))

    def _written_gradient(self, write: Write, grad: BackwardTensor) -> Any:
        """Returns the gradient of what the iteration wrote, given that of the list at the end."""
        inner, index = self.inner, self.inner.tensor(write.entry)
        if write.overwrites:
            wide = inner("cast", index, dtype=dtypes.INT64)
            index = inner("select", self.done == 0, wide, _PAST_THE_END)
        value = inner.tensor(write.value)
        return inner("write_list_bp", self._fixed("upstream", grad), value, index)[1]

    def _sum_entries(self, _: BackwardTensor, node: Node, grad: Any) -> Callable[..., Any]:
        """Collects a `read_list`'s gradients and indices, to sum them after the loop."""
        inner, outer = self.inner, self.outer
        index = inner("reshape", inner.tensor(list(node.sources())[1]), np.zeros(0, np.int64))
        grads, indices = self._collect(grad), self._collect(index, [])
        return lambda y: outer("read_list_bp", grads(y), outer("stack_list", indices(y)))

    def _sum_elements(self, operand: BackwardTensor, node: Node, grad: Any) -> Callable[..., Any]:
        """Collects a slice's gradients and the places that it read, to sum them after the loop."""
        inner, outer = self.inner, self.outer
        x = outer.value_of(operand)
        others = [ref and inner.tensor(ref) for ref in node.inputs[1:]]
        read = inner(node.op, self._fixed("places", places(outer, x)), *others, **node.arguments)
        collected = [self._collect(flat(inner, each), [-1]) for each in (grad, read)]

        def summed(outputs: Sequence[Any]) -> Any:
            values, ids = (outer("concat_list", each(outputs))[0] for each in collected)
            sums = outer("unsorted_segment_sum", values, ids - 1, outer("size", x))
            return shaped_like(outer, sums, x)

        return summed

    def _add_loop(self) -> list[Any]:
        """Adds the tapes and the backward loop, and returns that loop's outputs."""
        forward, inner, outer = self.forward, self.inner, self.outer
        taped = self._taped_tensors()
        count, *tapes = forward.record([ref for refs in taped.values() for ref in refs])
        for name, refs in taped.items():
            values = [self._read_tape(tapes.pop(0), inner.tensor(ref).spec) for ref in refs]
            inner.redefine(name, Node("identity_n", tuple(each._ref for each in values)))
        self.operands.insert(0, _Operand(self.iteration, count - 1, self.iteration - 1))
        added = sorted(self.operands, key=lambda each: each.result is None)
        operands = {each.parameter.name: each.initial for each in added}
        for ref, x in zip(forward.parameters, forward.operands, strict=True):
            if ref.node not in taped:
                operands[ref.node] = x
        operands[inner.parameter("count", _COUNTER).name] = count
        results = [each.result._ref for each in added if each.result is not None]
        whole = inner.finish(_numbered(results), dict.fromkeys(operands, UNKNOWN))
        body, used = prune_nested(whole)
        self._require_repeatable({name for at, name in enumerate(operands) if at in used})

        test, (_, done, *_, limit) = ScanningBuilder.with_inputs([_COUNTER] * len(operands))
        graphs = {"condition": test.nested([done < limit]), "body": body}
        op = "replay_loop" if has_random_nodes(body) else "while_loop"
        arguments: Any = {name: NestedGraph(graph) for name, graph in graphs.items()}
        return unpack(outer(op, *operands.values(), **arguments))

    def _taped_tensors(self) -> dict[str, list[Ref]]:
        """Returns the outputs of each input and node of the body that is read from tapes."""
        forward, specs = self.forward, self.inner.specs
        names = [forward.parameters[at].node for at in forward.changing]
        names += filter(forward.reads_state, forward.order)
        return {
            name: [Ref(name, index) for index in range(len(specs[name]))]
            for name in names
            if specs.get(name) and all(x.kind in ("array", "list") for x in specs[name])
        }

    def _read_tape(self, tape: BackwardTensor, spec: Spec) -> Any:
        """Returns the value that a tape holds for the current iteration."""
        if spec.kind == "array":
            return self.inner("read_list", self._fixed("tape", tape), self.iteration)
        history = self.inner.parameter("tape", tape.spec)
        self._carry(history, tape, self.inner("pop_list_history", history))
        return history

    def _require_repeatable(self, needed: set[str]) -> None:
        """Raises if the backward body needs an operand whose earlier values are on no tape."""
        forward = self.forward
        for at, ref in enumerate(forward.parameters):
            if ref.node not in needed:
                continue
            if ref.node in forward.inner.assigned:
                raise UnsupportedError(
                    f"operand {at} is a variable that the run assigns, so a branch or loop in the "
                    "body that reads it cannot be repeated"
                )
            if at in forward.changing:
                raise UnsupportedError(
                    f"operand {at} changes, and no tape can hold a {forward.state[ref.node]} value"
                )


def _closure(start: set[int], edges: Sequence[tuple[int, int]]) -> set[int]:
    """Returns the positions that can be reached from `start` along the edges."""
    while new := {to for at, to in edges if at in start} - start:
        start = start | new
    return start


def _numbered(refs: Iterable[Ref]) -> dict[str, Ref]:
    return {str(position): ref for position, ref in enumerate(refs)}
