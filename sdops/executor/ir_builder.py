"""From the nodes of an outline to a draft, for feeds of given shapes."""

from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT32, DType
from sdops.core.errors import GraphError, raise_within
from sdops.core.limits import MAX_OUTPUTS
from sdops.core.spec import UNKNOWN, Spec
from sdops.executor import widening
from sdops.executor.ir import Draft, Operation, Tensor
from sdops.executor.outline import Outline
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.support import bind_node
from sdops.registry.binding import Call
from sdops.registry.op import Revision

# A loop's shapes are inferred more than once, so the cost multiplies with each level.
_DEEPEST_INFERRED = 4


class Drafting:
    """Turns the nodes of an outline into `draft`.

    `shared` holds what was folded from the graph's own constants, for every plan to use. If it
    `widens`, 16-bit floats are held in float32 where the module `widening` allows.
    """

    def __init__(
        self,
        outline: Outline,
        given: Mapping[Ref, Spec],
        shared: MutableMapping[Any, Array],
        nest: Callable[[Dataflow], Any],
        *,
        folds: bool,
        widens: bool,
    ) -> None:
        self.draft = Draft(folds=folds)
        self.given = {
            ref: self.draft.constant(spec.value)
            if spec.kind == "array" and spec.value is not None
            else Tensor(self.draft, spec)
            for ref, spec in given.items()
        }
        self._dataflow, self._shared, self._nest = outline.dataflow, shared, nest
        self._tensors = dict(self.given)
        self._widens = widens
        # The 16-bit dtype of each tensor that is held in float32.
        self._held_wide: dict[Ref, DType] = {}
        # The constants that no feed's shape has a part in.
        self._lasting: set[Ref] = set()
        nodes = {name: outline.dataflow.nodes[name] for name in outline.order}
        self._reads = Counter(ref for node in nodes.values() for ref in node.sources())
        self._read_by_nodes = {ref.node for ref in self._reads}
        self._reads.update(outline.fetched)
        self._wanted: dict[str, list[Ref]] = {}
        for ref in self._reads:
            if ref not in given:
                self._wanted.setdefault(ref.node, []).append(ref)
        pinned = {*outline.dataflow.effects, *(name for x in nodes.values() for name in x.after)}
        for name, node in nodes.items():
            try:
                self._add(name, node, name in pinned)
            except Exception as error:
                raise_within(f"node {name!r} ({node.op})", error)
        self.draft.results = [self._as_written(ref, self._read(ref)) for ref in outline.fetched]
        self.draft.drop_unread()

    def _read(self, ref: Ref) -> Tensor:
        if ref not in self._tensors:
            self._tensors[ref] = self.draft.constant(self._dataflow.constants[ref.node])
            self._lasting.add(ref)
        self._reads[ref] -= 1
        # Forgetting it frees a folded array as soon as nothing else needs it.
        return self._tensors[ref] if self._reads[ref] else self._tensors.pop(ref)

    def _as_written(self, ref: Ref, held: Tensor) -> Tensor:
        """A tensor in the dtype that the graph gives it, rounded if it is held in float32."""
        return self._converted(ref, held, self._held_wide[ref]) if ref in self._held_wide else held

    def _as_wide(self, ref: Ref, held: Tensor) -> Tensor:
        """A tensor in float32 if it is a 16-bit float, and otherwise as it is."""
        return self._converted(ref, held, FLOAT32) if widening.is_16_bit(held.spec) else held

    def _converted(self, ref: Ref, held: Tensor, dtype: DType) -> Tensor:
        key = ref, dtype, Revision.number
        if ref in self._lasting and (array := self._shared.get(key)) is not None:
            return self.draft.constant(array)
        self.draft.node_name = ref.node
        tensor = self.draft("cast", held, dtype=dtype)
        if ref in self._lasting and tensor.value is not None:
            self._shared[key] = tensor.value
        return tensor

    def _connect(self, operation: Operation, call: Call) -> Sequence[Spec]:
        """Give an operation the tensors that `call` refers to.

        If it is to run on float32 in place of 16-bit floats, this gives its outputs as written.
        """
        operation.call = held = call.map(self._read)
        if not self._widens:
            return ()
        pairs = call.with_values(
            [ref and (ref, x) for ref, x in zip(call.values(), held.values(), strict=True)]
        )
        written = pairs.map(lambda pair: self._written_spec(*pair))
        wide = widening.run_wide(
            operation,
            written,
            has_wide_input=any(ref in self._held_wide for ref in call.present()),
            is_read=operation.name in self._read_by_nodes,
        )
        if wide is None:
            operation.call = pairs.map(lambda pair: self._as_written(*pair))
            return ()
        arguments, outputs = wide
        operation.call = pairs.map(lambda pair: self._as_wide(*pair))._replace(arguments=arguments)
        return outputs

    def _written_spec(self, ref: Ref, held: Tensor) -> Spec:
        return Spec(held.shape, self._held_wide[ref]) if ref in self._held_wide else held.spec

    def _add(self, name: str, node: Node, is_pinned: bool) -> None:
        op, call = bind_node(node, self._nest)
        operation = Operation(name, op, call, stream=node.stream or name)
        if (op.random or node.stream) and call.arguments.get("seed", 0) is None:
            operation.seeded_as = node
        operation.is_pinned = is_pinned or op.stateful or op.binder.takes_graphs
        for position, spec in enumerate(self._connect(operation, call)):
            if widening.is_16_bit(spec) and Ref(name, position) not in self.given:
                self._held_wide[Ref(name, position)] = spec.dtype
        infers = all(graph.nesting < _DEEPEST_INFERRED for graph in node.graphs())
        outputs = self.draft.append(operation, infers)
        is_lasting = self._lasting.issuperset(node.sources())
        for ref in self._wanted.get(name, ()):
            if outputs is None:
                if ref.output >= (op.output_count or MAX_OUTPUTS):
                    raise GraphError(f"it has too few outputs for there to be a {str(ref)!r}")
                known = operation.outputs
                known += [
                    Tensor(self.draft, UNKNOWN, "", operation)
                    for _ in range(len(known), ref.output + 1)
                ]
                tensor = known[ref.output]
            elif ref.output < len(outputs):
                tensor = outputs[ref.output]
            elif ref.output == 0:  # A node without outputs can be fetched, to make it run.
                tensor, operation.is_pinned = Tensor(self.draft, UNKNOWN), True
            else:
                raise GraphError(f"it has {len(outputs)} outputs, so there is no {str(ref)!r}")
            if is_lasting and tensor.value is not None:
                key = ref, tensor.dtype, self._widens, Revision.number
                tensor = self.draft.constant(self._shared.setdefault(key, tensor.value))
                self._lasting.add(ref)
            tensor.name = str(ref)
            self._tensors[ref] = tensor
