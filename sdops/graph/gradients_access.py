"""Finding the nodes of a loop's body that read or write a small part of a large operand.

Their gradients are handled once, outside the backward loop. That keeps the time linear in the
iterations, and lets the loop be compiled. A position is that of an operand.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sdops.core.spec import Spec, has_static_shape
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.gradients_aliases import source_of
from sdops.graph.inference import spec_of


class Write(NamedTuple):
    """The write by which each iteration gives an output, to a list that nothing else touches."""

    value: Ref
    # The index of the entry.
    entry: Ref
    # True if each iteration overwrites the same entry, and false if each has an entry of its own.
    overwrites: bool


class Accesses:
    """The reads and writes of a body, given its Specs and the positions that it changes."""

    def __init__(
        self, body: Dataflow, specs: Mapping[str, list[Spec]], changing: Collection[int]
    ) -> None:
        self._body, self._specs, self._changing = body, specs, changing
        self._parameters, self._results = list(map(Ref, body.inputs)), list(body.outputs.values())
        self._order = body.schedule(ref.node for ref in self._results)

    def _producer(self, ref: Ref, op: str, inputs: int) -> list[Ref] | None:
        """Returns the sources of the inputs of the node that gives `ref`, if it calls this op."""
        node = self._body.nodes.get(source_of(self._body, ref).node)
        given = [source_of(self._body, x) for x in node.sources()] if node and node.op == op else []
        return given if len(given) == inputs else None

    def reads(self, fixed: Collection[int]) -> dict[str, int]:
        """Returns the nodes like `x[i]` that take a part of a fixed operand, with its position.

        The rule of such a node makes an array as large as `x`, or a new list.
        """
        positions = {self._parameters[at]: at for at in fixed}
        changing = {self._parameters[at].node for at in self._changing}
        found = {}
        for name in self._order:
            node = self._body.nodes[name]
            changes = [ref is not None and ref.node in changing for ref in node.inputs]
            if any(changes):
                changing.add(name)
            if name in self._specs and self._takes_a_part(node, changes):
                source = source_of(self._body, next(node.sources()))
                (source,) = self._producer(source, "read_variable", 1) or [source]
                if source in positions:
                    found[name] = positions[source]
        return found

    def _takes_a_part(self, node: Node, changes: list[bool]) -> bool:
        """True if what a node takes of its first input moves, and does not grow as `x[:i]` does."""
        if len(changes) < 2 or not changes[1]:
            return False
        if node.op in ("gather", "gather_nd"):
            return has_static_shape(spec_of(node.inputs[1] or Ref(""), self._specs))
        if node.op == "strided_slice":
            return any(changes[2:3]) or bool(node.arguments.get("shrink_axis_mask"))
        return node.op == "read_list" or (node.op == "slice" and not any(changes[2:]))

    def writes(self, candidates: Collection[int]) -> dict[int, Write]:
        """Returns the Write of each of these operands that is a list of outputs."""
        nodes = map(self._body.nodes.__getitem__, self._order)
        read = [x for node in nodes if not node.op.startswith("identity") for x in node.sources()]
        uses = Counter(source_of(self._body, ref) for ref in (*read, *self._results))
        found = {}
        for at in candidates:
            result, inputs = self._results[at], self._producer(self._results[at], "write_list", 3)
            if inputs is None or inputs[0] != self._parameters[at]:
                continue
            entries, value, index = inputs
            is_constant = spec_of(index, self._specs).value is not None
            is_private = uses[entries] == uses[source_of(self._body, result)] == 1
            if is_private and (is_constant or self._counts(index)):
                found[at] = Write(value, index, is_constant)
        return found

    def _counts(self, ref: Ref) -> bool:
        """True for an integer operand to which each iteration adds 1, so that no value repeats."""
        if ref not in self._parameters[: len(self._results)]:
            return False
        terms = self._producer(self._results[self._parameters.index(ref)], "add", 2) or []
        steps = [spec_of(each, self._specs).value for each in terms if each != ref]
        is_wide = spec_of(ref, self._specs).dtype.itemsize >= 4
        return is_wide and [x if x is None else x.tolist() for x in steps] == [1] and ref in terms
