"""Construction of the IR from a graph's nodes, for feeds of given shapes."""

from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT32, DType
from sdops.core.errors import GraphError, raise_within
from sdops.core.limits import MAX_OUTPUTS
from sdops.core.spec import UNKNOWN, Spec
from sdops.executor import widening
from sdops.executor.ir import IRGraph, Operation, Tensor
from sdops.executor.outline import Outline
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.graph.support import bind_node
from sdops.registry.binding import Call
from sdops.registry.op import Revision

# Nodes that nest graphs deeper than this are not inferred ahead of the run. A loop's shapes are
# inferred more than once, so the cost multiplies with each level.
_MAX_INFERRED_NESTING = 4


class IRBuilder:
    """Converts the nodes of an Outline into an IRGraph, which it leaves in the attribute `ir`.

    `given` has the Specs of the feeds and variables. `constant_cache` holds the arrays folded from
    the graph's own constants, which all its plans share. `wrap_graph` wraps each nested graph.
    `folds` enables constant folding, and `widens` holds 16-bit floats in float32 where the module
    `widening` allows.
    """

    def __init__(
        self,
        outline: Outline,
        given: Mapping[Ref, Spec],
        constant_cache: MutableMapping[Any, Array],
        wrap_graph: Callable[[Dataflow], Any],
        *,
        folds: bool,
        widens: bool,
    ) -> None:
        self.ir = IRGraph(folds=folds)
        self.given = {
            ref: self.ir.constant(spec.value)
            if spec.kind == "array" and spec.value is not None
            else Tensor(self.ir, spec)
            for ref, spec in given.items()
        }
        self._dataflow, self._constant_cache, self._wrap_graph = (
            outline.dataflow,
            constant_cache,
            wrap_graph,
        )
        self._tensors = dict(self.given)
        self._widens = widens
        # The 16-bit dtype of each tensor that is held in float32.
        self._narrow_dtypes: dict[Ref, DType] = {}
        # The constants that do not depend on any feed's shape, so that plans can share them.
        self._shareable: set[Ref] = set()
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
        self.ir.results = [self._as_written(ref, self._read(ref)) for ref in outline.fetched]
        self.ir.remove_dead_operations()

    def _read(self, ref: Ref) -> Tensor:
        """Returns the IR tensor for a Ref, and counts off one of its expected reads."""
        if ref not in self._tensors:
            self._tensors[ref] = self.ir.constant(self._dataflow.constants[ref.node])
            self._shareable.add(ref)
        self._reads[ref] -= 1
        # Drop the tensor after its last read, so that an intermediate folded array is freed early.
        return self._tensors[ref] if self._reads[ref] else self._tensors.pop(ref)

    def _as_written(self, ref: Ref, held: Tensor) -> Tensor:
        """Returns the tensor in the dtype that the graph gives it, rounded if it was widened."""
        return (
            self._cast(ref, held, self._narrow_dtypes[ref]) if ref in self._narrow_dtypes else held
        )

    def _as_wide(self, ref: Ref, held: Tensor) -> Tensor:
        """Returns the tensor cast to float32 if it is a 16-bit float, and otherwise unchanged."""
        return self._cast(ref, held, FLOAT32) if widening.is_16_bit(held.spec) else held

    def _cast(self, ref: Ref, held: Tensor, dtype: DType) -> Tensor:
        """Returns the tensor cast to `dtype`. Casts of the graph's constants are cached."""
        key = ref, dtype, Revision.number
        if ref in self._shareable and (array := self._constant_cache.get(key)) is not None:
            return self.ir.constant(array)
        self.ir.node_name = ref.node
        tensor = self.ir("cast", held, dtype=dtype)
        if ref in self._shareable and tensor.value is not None:
            self._constant_cache[key] = tensor.value
        return tensor

    def _connect_inputs(self, operation: Operation, call: Call) -> Sequence[Spec]:
        """Sets the operation's inputs to the IR tensors for the Refs in `call`, cast as needed.

        If the operation is widened to float32, this returns the output Specs that it would have had
        without widening. Otherwise it returns an empty tuple.
        """
        operation.call = held = call.map(self._read)
        if not self._widens or not (self._narrow_dtypes or widening.may_widen(operation)):
            return ()
        pairs = call.with_values(
            [ref and (ref, x) for ref, x in zip(call.values(), held.values(), strict=True)]
        )
        written = pairs.map(lambda pair: self._written_spec(*pair))
        wide = widening.plan_widening(
            operation,
            written,
            has_wide_input=any(ref in self._narrow_dtypes for ref in call.present()),
            is_read=operation.name in self._read_by_nodes,
        )
        if wide is None:
            operation.call = pairs.map(lambda pair: self._as_written(*pair))
            return ()
        arguments, outputs = wide
        operation.call = pairs.map(lambda pair: self._as_wide(*pair))._replace(arguments=arguments)
        return outputs

    def _written_spec(self, ref: Ref, held: Tensor) -> Spec:
        """Returns the Spec that the tensor would have without widening."""
        return (
            Spec(held.shape, self._narrow_dtypes[ref]) if ref in self._narrow_dtypes else held.spec
        )

    def _add(self, name: str, node: Node, is_pinned: bool) -> None:
        """Adds a node's operation to the IR, and records the tensors for the outputs in use."""
        op, call = bind_node(node, self._wrap_graph)
        operation = Operation(name, op, call, stream=node.stream or name)
        if (op.random or node.stream) and call.arguments.get("seed", 0) is None:
            operation.seed_node = node
        operation.is_pinned = is_pinned or op.stateful or op.binder.takes_graphs
        for position, spec in enumerate(self._connect_inputs(operation, call)):
            if widening.is_16_bit(spec) and Ref(name, position) not in self.given:
                self._narrow_dtypes[Ref(name, position)] = spec.dtype
        infers = all(graph.nesting < _MAX_INFERRED_NESTING for graph in node.graphs())
        outputs = self.ir.append(operation, infers)
        is_shareable = self._shareable.issuperset(node.sources())
        for ref in self._wanted.get(name, ()):
            if outputs is None:
                if ref.output >= (op.output_count or MAX_OUTPUTS):
                    raise GraphError(f"it has too few outputs for there to be a {str(ref)!r}")
                known = operation.outputs
                known += [
                    Tensor(self.ir, UNKNOWN, "", operation)
                    for _ in range(len(known), ref.output + 1)
                ]
                tensor = known[ref.output]
            elif ref.output < len(outputs):
                tensor = outputs[ref.output]
            elif ref.output == 0:  # A node without outputs can be fetched, to make it run.
                tensor, operation.is_pinned = Tensor(self.ir, UNKNOWN), True
            else:
                raise GraphError(f"it has {len(outputs)} outputs, so there is no {str(ref)!r}")
            if is_shareable and tensor.value is not None:
                key = ref, tensor.dtype, self._widens, Revision.number
                tensor = self.ir.constant(self._constant_cache.setdefault(key, tensor.value))
                self._shareable.add(ref)
            tensor.name = str(ref)
            self._tensors[ref] = tensor
