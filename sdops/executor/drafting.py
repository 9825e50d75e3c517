"""From the nodes of an outline to a draft, for feeds of given shapes."""

from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, raise_within
from sdops.core.limits import MAX_OUTPUTS
from sdops.core.spec import UNKNOWN, Spec
from sdops.executor.draft import Draft, Operation, Tensor
from sdops.executor.outline import Outline
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.support import bind_node
from sdops.registry.op import Revision

# A loop's shapes are inferred more than once, so the cost multiplies with each level.
_DEEPEST_INFERRED = 4


class Drafting:
    """`shared` holds what was folded from the graph's own constants, for every plan to use."""

    def __init__(
        self,
        outline: Outline,
        given: Mapping[Ref, Spec],
        shared: MutableMapping[Any, Array],
        nest: Callable[[Dataflow], Any],
        *,
        folds: bool,
    ) -> None:
        self.draft = Draft(folds=folds)
        self.given = {
            ref: self.draft.constant(spec.value)
            if spec.kind == "array" and spec.value is not None
            else Tensor(spec)
            for ref, spec in given.items()
        }
        self._dataflow, self._shared, self._nest = outline.dataflow, shared, nest
        self._tensors = dict(self.given)
        # The constants that no feed's shape has a part in.
        self._lasting: set[Ref] = set()
        nodes = {name: outline.dataflow.nodes[name] for name in outline.order}
        self._reads = Counter(ref for node in nodes.values() for ref in node.sources())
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
        self.draft.results = list(map(self._read, outline.fetched))
        self.draft.drop_unread()

    def _read(self, ref: Ref) -> Tensor:
        if ref not in self._tensors:
            self._tensors[ref] = self.draft.constant(self._dataflow.constants[ref.node])
            self._lasting.add(ref)
        self._reads[ref] -= 1
        # Forgetting it frees a folded array as soon as nothing else needs it.
        return self._tensors[ref] if self._reads[ref] else self._tensors.pop(ref)

    def _add(self, name: str, node: Node, is_pinned: bool) -> None:
        op, call = bind_node(node, self._nest)
        operation = Operation(name, op, call.map(self._read), stream=node.stream or name)
        if (op.random or node.stream) and call.arguments.get("seed", 0) is None:
            operation.seeded_as = node
        operation.is_pinned = is_pinned or op.stateful or op.binder.takes_graphs
        infers = all(graph.nesting < _DEEPEST_INFERRED for graph in node.graphs())
        outputs = self.draft.add(operation, infers)
        is_lasting = self._lasting.issuperset(node.sources())
        for ref in self._wanted.get(name, ()):
            if outputs is None:
                if ref.output >= (op.output_count or MAX_OUTPUTS):
                    raise GraphError(f"it has too few outputs for there to be a {str(ref)!r}")
                known = operation.outputs
                known += [Tensor(UNKNOWN, "", operation) for _ in range(len(known), ref.output + 1)]
                tensor = known[ref.output]
            elif ref.output < len(outputs):
                tensor = outputs[ref.output]
            elif ref.output == 0:  # A node without outputs can be fetched, to make it run.
                tensor, operation.is_pinned = Tensor(UNKNOWN), True
            else:
                raise GraphError(f"it has {len(outputs)} outputs, so there is no {str(ref)!r}")
            if is_lasting and tensor.value is not None:
                key = ref, Revision.number
                tensor = self.draft.constant(self._shared.setdefault(key, tensor.value))
                self._lasting.add(ref)
            tensor.name = str(ref)
            self._tensors[ref] = tensor
