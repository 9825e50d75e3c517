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
from sdops.core.spec import UNKNOWN, ListSpec, Spec, has_static_shape
from sdops.declarable._gradients import cast_like, flat, places, shaped_like
from sdops.graph.builder import DataflowBuilder
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.gradients_aliases import origins, passes_on, source_of
from sdops.graph.gradients_builder import (
    BackwardBuilder,
    BackwardTensor,
    gradient_spec,
    has_random_nodes,
)
from sdops.graph.inference import NestedGraph, spec_of
from sdops.graph.pruning import prune_nested
from sdops.registry.catalog import lookup_op
from sdops.registry.dispatch import unpack
from sdops.registry.rules import carries_gradient

# It takes a builder, outputs with their gradients, targets and the nodes to stop at, and gives the
# targets' gradients.
_Backpropagate: TypeAlias = Callable[..., list[BackwardTensor | None]]
_COUNTER = Spec((), dtypes.INT64)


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
    found = _BackwardLoop(loop).gradients(given, active, backpropagate) if active else {}
    for at in given.keys() - loop.changing:
        add = "mergeadd_list" if given[at].spec.kind == "list" else "add"
        found[at] = builder(add, found[at], given[at]) if at in found else given[at]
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
        self.operands: list[_Operand] = []

    def gradients(
        self, given: dict[int, BackwardTensor], active: list[int], backpropagate: _Backpropagate
    ) -> dict[int, Any]:
        """Adds the loop, and returns the gradients of the `active` operands by position."""
        forward, inner, outer = self.forward, self.inner, self.outer
        targets = {at: inner.tensor(forward.parameters[at]) for at in active}
        upstream = {
            at: inner.parameter("upstream", gradient_spec(x.spec))
            for at, x in targets.items()
            if at in forward.changing
        }
        picks = self._find_picks(targets.keys() - upstream.keys())
        found = backpropagate(
            inner,
            [(forward.results[at], each) for at, each in upstream.items()],
            [*targets.values(), *(inner.tensor(Ref(name)) for name in picks)],
            picks,
        )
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
        for (name, at), grad in zip(picks.items(), found[len(targets) :], strict=True):
            if grad is not None:
                parts.append((at, self._scatter_later(forward.operands[at], name, grad)))
        outputs = self._add_loop()
        totals: dict[int, Any] = {}
        for at, part in parts:
            totals[at] = totals[at] + part(outputs) if at in totals else part(outputs)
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
            return self._carry(total, zero, inner("mergeadd_list", total, grad))
        total = inner.parameter("total", Spec(grad.shape, dtypes.working_dtype(grad.dtype)))
        result = total + cast_like(inner, grad, total)
        last = self._carry(total, cast_like(outer, zero, total), result)
        return lambda outputs: cast_like(outer, last(outputs), zero)

    def _find_picks(self, fixed: set[int]) -> dict[str, int]:
        """Returns the nodes like `x[i]` that take a few elements of a fixed operand, by name.

        Each has the operand's position. Such a node's rule would make an array as large as `x` in
        every iteration, which for a sequence takes quadratic time.
        """
        forward, body = self.forward, self.forward.body
        positions = {forward.parameters[at]: at for at in fixed}
        changing = {forward.parameters[at].node for at in forward.changing}
        picks = {}
        for name in forward.order:
            node = body.nodes[name]
            changes = [ref is not None and ref.node in changing for ref in node.inputs]
            if any(changes):
                changing.add(name)
            if name not in self.inner.specs or not self._is_pick(node, changes):
                continue
            source = source_of(body, next(node.sources()))
            if (read := body.nodes.get(source.node)) and read.op == "read_variable":
                source = source_of(body, next(read.sources()))
            if source in positions:
                picks[name] = positions[source]
        return picks

    def _is_pick(self, node: Node, changes: list[bool]) -> bool:
        """True if what a node takes of its first input moves, and does not grow as `x[:i]` does."""
        if len(changes) < 2 or not changes[1] or node.keyword_inputs:
            return False
        if node.op in ("gather", "gather_nd"):
            return has_static_shape(spec_of(node.inputs[1] or Ref(""), self.inner.specs))
        if node.op == "strided_slice":
            return any(changes[2:3]) or bool(node.arguments.get("shrink_axis_mask"))
        return node.op == "slice" and not any(changes[2:])

    def _scatter_later(
        self, operand: BackwardTensor, name: str, grad: BackwardTensor
    ) -> Callable[..., Any]:
        """Collects a pick's gradients and the places that it read, to sum them after the loop."""
        inner, outer, node = self.inner, self.outer, self.inner.forward.nodes[name]
        x = outer.value_of(operand)
        numbers = inner.parameter("places", Spec(x.shape, dtypes.INT64))
        self.operands.append(_Operand(numbers, places(outer, x)))
        others = [ref and inner.tensor(ref) for ref in node.inputs[1:]]
        read = inner(node.op, numbers, *others, **node.arguments)
        collected = []
        for each in (grad, read):
            entries = inner.parameter("picked", ListSpec((None,), each.dtype))
            longer = inner("write_list", entries, flat(inner, each), self.iteration)
            empty = outer("create_list", None, [-1], dtype=each.dtype)
            collected.append(self._carry(entries, empty, longer))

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
        results = [each.result._ref for each in added if each.result is not None]
        whole = inner.finish(_numbered(results), dict.fromkeys(operands, UNKNOWN))
        body, used = prune_nested(whole)
        self._require_repeatable({name for at, name in enumerate(operands) if at in used})

        condition = DataflowBuilder()
        iteration = condition.add_input("iteration", (), dtypes.INT64)
        test = condition.dataflow(iteration >= 0)
        unread = {f"operand {at}": UNKNOWN for at in range(1, len(operands))}
        graphs = {"condition": replace(test, inputs={**test.inputs, **unread}), "body": body}
        op = "replay_loop" if has_random_nodes(body) else "while_loop"
        arguments = {name: NestedGraph(graph) for name, graph in graphs.items()}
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
        parameter = self.inner.parameter("tape", tape.spec)
        if spec.kind == "list":
            self._carry(parameter, tape, self.inner("pop_list_history", parameter))
            return parameter
        self.operands.append(_Operand(parameter, tape))
        return self.inner("read_list", parameter, self.iteration)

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
