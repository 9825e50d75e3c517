"""Construction of the IR from a region's nodes, as far as their sizes can be known."""

from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

from sdops.compiler import branches, loops, recurrent, widening
from sdops.compiler.composites import expand_composite
from sdops.compiler.inference import without_symbols
from sdops.compiler.ir import IRGraph, Operation, Tensor
from sdops.compiler.lists import is_plain, join_rows, read_rows
from sdops.compiler.options import Options
from sdops.compiler.passes.narrow_weights import unfolded_weights
from sdops.compiler.passes.quantization import unfolded_tables
from sdops.compiler.passes.simplification import passed_through
from sdops.compiler.region import BoundNode, Region, can_read, nested_region
from sdops.compiler.views import View
from sdops.core.dtypes import FLOAT32, DType
from sdops.core.errors import GraphError, raise_within
from sdops.core.limits import MAX_OUTPUTS
from sdops.core.spec import UNKNOWN, Spec
from sdops.graph.dataflow import Dataflow, Ref
from sdops.registry.binding import Call
from sdops.registry.op import Revision
from sdops.registry.traits import Trait

# Nodes that nest graphs deeper than this are not inferred ahead of the run. A loop's shapes are
# inferred more than once, so the cost multiplies with each level.
_MAX_INFERRED_NESTING = 4

# By op, the pass that may replace a node as it is added, and the function that does so. The
# function returns the tensors for the node's outputs, or None to decline.
_EXPANSIONS: dict[str, tuple[str, Callable[..., Sequence[Tensor | None] | None]]] = {
    "case": ("inline_branches", branches.inline),
    "if_else": ("inline_branches", branches.inline),
    "while_loop": ("compile_loops", loops.compile_while),
    "lstmBlock": ("compile_loops", recurrent.compile_lstm),
    **dict.fromkeys(("stack_list", "gather_list"), ("compile_loops", read_rows)),
    "concat_list": ("compile_loops", join_rows),
}


class IRBuilder:
    """Adds the nodes of a Region to an IRGraph. `given` has the tensors for the region's inputs.

    `constant_cache` holds the large arrays that were folded from the graph's own constants, which
    all its plans share.
    """

    def __init__(
        self,
        ir: IRGraph,
        region: Region,
        given: Mapping[Ref, Tensor],
        options: Options,
        constant_cache: MutableMapping[Any, View],
    ) -> None:
        self.ir, self.options, self._region, self._cache = ir, options, region, constant_cache
        self._context = ir.context
        self._tensors = dict(given)
        self._given = frozenset(given)
        self._widens = options.widens
        self._narrow_dtypes = dict(region.narrow_dtypes)
        self._shared = set(region.shared)
        self._unfolded = unfolded_tables(region, options) | unfolded_weights(region, options)
        self._reads = Counter(ref for each in region.nodes for ref in each.node.sources())
        self._read_by_nodes = {ref.node for ref in self._reads}
        self._reads.update(region.fetched)
        self._wanted: dict[str, list[Ref]] = {}
        for ref in self._reads:
            if ref not in given:
                self._wanted.setdefault(ref.node, []).append(ref)

    def add_all(self) -> list[Tensor]:
        """Adds every node, and returns the fetched tensors."""
        for each in self._region.nodes:
            self._add(each)
        return self._fetch()

    def add_while_sizes_are_known(self) -> tuple[list[Tensor], Region | None]:
        """Adds the nodes whose sizes do not depend on data that this region computes.

        If that is all of them, it returns the fetched tensors and None. Otherwise it returns the
        tensors that the other nodes need, and the Region of those nodes.
        """
        later: dict[str, BoundNode] = {}
        # A new list goes with its first reader, since a loop compiles only if it sees that made.
        lists: dict[str, BoundNode] = {}
        for each in self._region.nodes:
            must_wait = self._must_wait(each, later)
            if each.op.name == "create_list" and not must_wait:
                lists[each.name] = each
                continue
            made = (
                [lists.pop(x.node) for x in each.node.needs() if x.node in lists] if lists else []
            )
            for node in (*made, each):
                if must_wait:
                    later[node.name] = node
                else:
                    self._add(node)
        for each in lists.values():
            self._add(each)
        if not later:
            return self._fetch(), None
        live = {ref: x for ref, x in self._tensors.items() if self._reads[ref]}
        inputs = {ref: x for ref, x in live.items() if not x.is_constant}
        folded = {ref: x.stored or x.value for ref, x in live.items() if x.is_constant}
        unread = {ref: x for ref, x in self._region.constants.items() if self._reads[ref]}
        return list(inputs.values()), replace(
            self._region,
            nodes=list(later.values()),
            inputs={ref: without_symbols(x.spec) for ref, x in inputs.items()},
            constants=unread | folded,
            narrow_dtypes=self._narrow_dtypes,
            shared=frozenset(self._shared),
        )

    def _must_wait(self, bound: BoundNode, later: Mapping[str, BoundNode]) -> bool:
        """True if a node needs a size that only a run shows, or must follow a node that does."""
        if later:
            has_effects = bound.op.stateful or bound.op.binder.takes_graphs
            needs = (ref for ref in bound.node.needs() if ref not in self._given)
            if has_effects or any(ref.node in later for ref in needs):
                return True
        for ref in bound.node.sources():
            x = self._tensors.get(ref)
            if x is None or x.producer is None or x.spec.kind in ("list", "variable"):
                continue
            if not x.has_static_shape or (ref in bound.sizing and can_read(x.spec)):
                return True
        return False

    def add_graph(
        self, ir: IRGraph, graph: Dataflow, operands: Sequence[Tensor], place: str
    ) -> list[Tensor]:
        """Adds a nested graph's nodes to `ir`, and returns its outputs. Errors name `place`."""
        region, ir.context = nested_region(graph), f"{place}: "
        given = dict(zip(region.inputs, operands, strict=True))
        return IRBuilder(ir, region, given, self.options, {}).add_all()

    def wanted_outputs(self, operation: Operation) -> set[int]:
        """Returns the positions of the outputs that the graph uses."""
        return {ref.output for ref in self._wanted.get(operation.name, ())}

    def _fetch(self) -> list[Tensor]:
        return [self._as_written(ref, self._read(ref)) for ref in self._region.fetched]

    def _read(self, ref: Ref) -> Tensor:
        """Returns the IR tensor for a Ref, and counts off one of its expected reads."""
        if ref not in self._tensors:
            self._tensors[ref] = self.ir.constant(self._region.constants[ref])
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
        if ref in self._shared and (view := self._cache.get(key)) is not None:
            return self.ir.constant(view)
        self.ir.node_name = ref.node
        tensor: Tensor = self.ir("cast", held, dtype=dtype)
        if ref in self._shared and tensor.stored is not None:
            self._cache[key] = tensor.stored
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
        """Returns the Spec that the tensor would have without widening, and without symbols."""
        spec = without_symbols(held.spec)
        return Spec(spec.shape, self._narrow_dtypes[ref]) if ref in self._narrow_dtypes else spec

    def _add(self, bound: BoundNode) -> None:
        """Adds a node's operation to the IR, and records the tensors for the outputs in use."""
        name, node, op, call, is_pinned, _ = bound
        operation = Operation(name, op, call, stream=node.stream or name, context=self._context)
        if (op.random or node.stream) and call.arguments.get("seed", 0) is None:
            operation.seed_node = node
        operation.is_pinned = is_pinned or op.stateful or op.binder.takes_graphs
        try:
            self.ir.context = self._context
            for position, spec in enumerate(self._connect_inputs(operation, call)):
                if widening.is_16_bit(spec) and Ref(name, position) not in self._given:
                    self._narrow_dtypes[Ref(name, position)] = spec.dtype
            self._record(bound, operation)
        except Exception as error:
            raise_within(f"node {name!r} ({node.op})", error)

    def _record(self, bound: BoundNode, operation: Operation) -> None:
        """Appends the operation unless its results are cached, and names its outputs."""
        wanted = self._wanted.get(bound.name, ())
        is_shared = self.ir.folds and self._shared.issuperset(bound.node.sources())
        keys = [(ref, self._widens, Revision.number) for ref in wanted] if is_shared else []
        if keys and None not in (cached := list(map(self._cache.get, keys))):
            self._tensors.update(zip(wanted, map(self.ir.constant, cached), strict=True))  # type: ignore[arg-type]
            self._shared.update(wanted)
            return
        outputs = self._expand(bound, operation)
        for at, ref in enumerate(wanted):
            tensor = self._tensors[ref] = self._output(operation, outputs, ref)
            tensor.name = str(ref)
            if is_shared and tensor.is_constant:
                self._shared.add(ref)
                if tensor.stored is not None:
                    self._cache[keys[at]] = tensor.stored

    def _expand(self, bound: BoundNode, operation: Operation) -> Sequence[Tensor | None] | None:
        """Adds the operation or those that replace it. Returns its outputs, or None if unknown."""
        ir, op = self.ir, operation.op
        infers = all(graph.nesting < _MAX_INFERRED_NESTING for graph in bound.node.graphs())
        name, expansion = _EXPANSIONS.get(op.name, ("expand_composites", expand_composite))
        if op.composition or (op.name in _EXPANSIONS and not op.is_user_implemented and infers):
            first, ir.node_name = len(ir.operations), operation.name
            outputs = expansion(self, operation) if name in self.options.passes else None
            if outputs is not None:
                is_pinned = bound.is_pinned and Trait.BRANCH in op.traits
                for each in ir.operations[first:] if is_pinned else ():
                    each.is_pinned = True
                return outputs
            del ir.operations[first:]
        if "skip_identities" in self.options.passes and (same := passed_through(operation)):
            outputs = [same]
            operation = same.producer if operation.is_pinned and same.producer else operation
            operation.is_pinned = True
        else:
            outputs = ir.append(operation, infers, folds=bound.name not in self._unfolded)
        if outputs and outputs[0].spec.kind == "list" and is_plain(outputs[0]):
            operation.is_pinned = False
        return outputs

    def _output(
        self, operation: Operation, outputs: Sequence[Tensor | None] | None, ref: Ref
    ) -> Tensor:
        """Returns the tensor for one output of an operation that has been added."""
        if outputs is None:
            if ref.output >= (operation.op.output_count or MAX_OUTPUTS):
                raise GraphError(f"it has too few outputs for there to be a {str(ref)!r}")
            known = operation.outputs
            known += [
                Tensor(self.ir, UNKNOWN, "", operation) for _ in range(len(known), ref.output + 1)
            ]
            return known[ref.output]
        if ref.output < len(outputs):
            tensor = outputs[ref.output]
            assert tensor is not None
            return tensor
        if ref.output:
            raise GraphError(f"it has {len(outputs)} outputs, so there is no {str(ref)!r}")
        operation.is_pinned = True  # A node without outputs can be fetched, to make it run.
        return Tensor(self.ir, UNKNOWN)
