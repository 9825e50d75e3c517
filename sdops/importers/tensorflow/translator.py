"""Translates TensorFlow operations to our nodes.

Ordinary ops go through their mappings, function calls are inlined, and branches and loops become
nodes that hold nested graphs. A region is the operations of one graph, function, branch or loop.
"""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.limits import LIMITS, describe_limit
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Definition, Scope, close
from sdops.importers.tensorflow import mappings  # noqa: F401 (fills the table)
from sdops.importers.tensorflow.functions import Callee, Library, substitute_placeholders
from sdops.importers.tensorflow.mappings.optionals import fill_empty_optionals
from sdops.importers.tensorflow.mappings.structure import to_bool
from sdops.importers.tensorflow.operations import (
    BRANCH,
    DEAD,
    LOOP,
    NUMBER,
    Operation,
    Region,
    attribute,
    describe_node,
)
from sdops.importers.tensorflow.refusals import refusal_reason
from sdops.importers.tensorflow.sites import Assembly, Context, Site, Translated
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import MAPPINGS
from sdops.importers.tensorflow.tables import NewTable, Tables
from sdops.importers.tensorflow.tensors import read_dtype
from sdops.importers.tensorflow.values import Emitter, Value

IFS = ("If", "StatelessIf")
CASES = ("Case", "StatelessCase")
WHILES = ("While", "StatelessWhile")

# Inlining a function call uses Python's stack, as translating a nested graph does. Calls and nested
# graphs together may nest this many levels deeper than `LIMITS.nesting`.
_CALL_DEPTH = 32


class Translator:
    """Translates a graph's outermost region, and leaves the result in the scope `top`."""

    def __init__(self, library: Library, region: Region, tables: Tables) -> None:
        self._library = library
        self._assembly = Assembly((x.name for x in region.operations.values() if x.named), tables)
        self._inlined = 0
        self.top = self._assembly.top
        self._translate(region, Context(self.top, ChainMap()))

    def _translate(self, region: Region, context: Context) -> None:
        """Translate each operation of a region in turn. An error names its operation."""
        if context.depth > LIMITS.nesting + _CALL_DEPTH:
            raise UnsupportedError(
                f"calls and control flow nest too deep; {describe_limit('nesting')}"
            )
        for name, each in region.operations.items():
            try:
                if context.attr:
                    each = replace(each, attr=substitute_placeholders(each.attr, context.attr))
                context.translated[name] = self._translate_operation(each, context)
            except Exception as error:
                raise_within(describe_node(name, each.op), error)

    def _translate_operation(self, each: Operation, context: Context) -> Translated:
        """Translate one operation. An unsupported one becomes a node that holds the reason."""
        sources = [context.tensor(ref) for ref in each.inputs]
        site = Site(self._assembly, each, context)
        try:
            if each.refusal is not None:
                raise UnsupportedError(each.refusal)
            if (callee := self._library.callee(each)) is not None:
                return site.set_outputs(*self._inline(callee, sources, site.call_context()))
            if each.op in (BRANCH, *IFS, *CASES):
                return self._branch(site, sources)
            if each.op in (LOOP, *WHILES):
                return self._loop(site, sources)
            result = self._apply_mapping(site, sources)
            return (
                site.set_table(result) if isinstance(result, NewTable) else site.set_result(result)
            )
        except UnsupportedError as error:
            return site.set_result(Node(each.op, tuple(sources), refusal=str(error)))

    def _apply_mapping(self, site: Site, sources: list[Ref]) -> Definition | NewTable:
        """Runs the operation's mapping, adds the intermediate nodes, and returns the result.

        The result has no name yet. NUMBER and DEAD are made by the importer when it resolves a
        Merge: NUMBER is the index of the chosen input, and DEAD is a tensor on a branch that is not
        taken, so a run that needs it fails.
        """
        each = site.operation
        if each.op == NUMBER:
            return np.array(each.detail, np.int32)
        if each.op == DEAD:
            return Node("Assert", (site.add(np.array(False)),), arguments={"message": each.detail})
        if each.op not in MAPPINGS:
            raise UnsupportedError(refusal_reason(each.op))
        node = SourceNode(site.stem, each.attr, sources, self._library.producer, self._assembly)
        result = MAPPINGS[each.op](node)
        node.require_all_read()
        for name, extra in node.extras.items():
            site.define(name, extra)
        return result.definition() if isinstance(result, Value) else result

    def _inline(
        self, callee: Callee, arguments: Sequence[Ref], context: Context
    ) -> tuple[list[Ref], tuple[str, ...]]:
        """Inline a function. Returns its results, and the nodes that must run for the call."""
        if self._inlined + self._library.inlined_size(callee.name) > LIMITS.inlined_nodes:
            raise UnsupportedError(
                f"inlining function {callee.name!r} would make too many nodes; "
                f"{describe_limit('inlined_nodes')}"
            )
        body = self._library.body(callee)
        self._inlined += len(body.operations) + 1
        if len(arguments) != len(body.parameters):
            raise GraphError(
                f"function {callee.name!r} takes {len(body.parameters)} inputs, "
                f"got {len(arguments)}"
            )
        context = context._replace(translated=ChainMap(), attr=self._library.attributes(callee))
        return self._translate_body(body, arguments, context)

    def _translate_body(
        self, region: Region, arguments: Sequence[Ref], context: Context
    ) -> tuple[list[Ref], tuple[str, ...]]:
        """Translates a region with `arguments` for its parameters.

        Returns the region's results, and the names of the nodes that must run for it to be done.
        """
        context = context._replace(translated=context.translated.new_child())
        for name, ref in zip(region.parameters, arguments, strict=True):
            context.translated[name] = Translated([ref], [ref.node])
        self._translate(region, context)
        done = self._assembly.resolve_waits(
            [*context.after, *context.control_inputs(region.effects)], context.scope
        )
        return [context.tensor(ref) for ref in region.results], done

    def _nested_scope(
        self,
        site: Site,
        body: Region | Callee,
        label: str,
        arguments: Sequence[Ref],
        is_loop: bool = False,
    ) -> Scope:
        """Translates a branch, or a loop's condition or body, into a new scope and returns it.

        `arguments` are the outer tensors to pass to `body`. For a loop, they are the first values
        of the scope's parameters. `label` goes into the names of new nodes.
        """
        scope = Scope()
        if is_loop:
            stems = getattr(body, "parameters", [f"{site.stem}/{label}/input"] * len(arguments))
            scope.parameters = list(map(self._assembly.names.new, stems))
            self._pass_on_tables(arguments, map(Ref, scope.parameters))
            arguments = list(map(Ref, scope.parameters))
        if isinstance(body, Region):
            context = site.context._replace(scope=scope, after=(), depth=site.context.depth + 1)
            scope.results, done = self._translate_body(body, arguments, context)
        else:
            context = site.call_context(f"{label}/")._replace(scope=scope, after=())
            scope.results, done = self._inline(body, arguments, context)
        scope.effects |= dict.fromkeys(done)
        return scope

    def _pass_on_tables(self, sources: Sequence[Ref], targets: Iterable[Ref]) -> None:
        """Records which of a loop's variables are the handles of tables, which never change."""
        for source, target in zip(sources, targets, strict=False):
            if (table := self._assembly.table(source)) is not None:
                self._assembly.tables.by_handle[str(target)] = table

    def _branch(self, site: Site, sources: list[Ref]) -> Translated:
        """Translate a conditional to an `if_else` or `case` node."""
        each = site.operation
        if not sources:
            raise GraphError("it has no inputs")
        selector, *operands = sources
        bodies: Sequence[Region | Callee] = each.regions
        if each.op in IFS:
            bodies = [
                Callee.of(attribute(each, key).func) for key in ("else_branch", "then_branch")
            ]
            if "Tcond" in each.attr and (dtype := read_dtype(each.attr["Tcond"].type)).kind != "b":
                op = Emitter(site.add, lambda: dtype)
                selector = to_bool(op, Value(op, selector)).place()
        elif each.op in CASES:
            bodies = list(map(Callee.of, attribute(each, "branches").list.func))
            if not bodies:
                raise GraphError("it has no branches")
        by_index = each.op in CASES or (each.op == BRANCH and each.detail.count_if_index)
        labels = map("branch_{}".format, range(len(bodies))) if by_index else ("else", "then")
        scopes = [
            self._nested_scope(site, *pair, operands) for pair in zip(bodies, labels, strict=True)
        ]
        if len({len(scope.results) for scope in scopes}) > 1:
            raise GraphError("its branches do not have as many outputs as each other")
        fill_empty_optionals(scopes, self._assembly)
        graphs, captures = close(scopes)
        if by_index:
            node = Node("case", (selector, *captures), arguments={"branches": tuple(graphs)})
        else:
            branches = {"then_branch": graphs[1], "else_branch": graphs[0]}
            node = Node("if_else", (selector, *captures), arguments=branches)
        return self._add_control_flow(site, node, scopes)

    def _loop(self, site: Site, sources: list[Ref]) -> Translated:
        """Translate a loop to a `while_loop` node."""
        each = site.operation
        bodies: Sequence[Region | Callee] = each.regions or [
            Callee.of(attribute(each, key).func) for key in ("cond", "body")
        ]
        scopes = [
            self._nested_scope(site, body, label, sources, is_loop=True)
            for body, label in zip(bodies, ("cond", "body"), strict=True)
        ]
        if len(scopes[1].results) != len(sources):
            raise GraphError(f"its body has {len(scopes[1].results)} outputs, not {len(sources)}")
        (condition, body), captures = close(scopes)
        graphs = {"condition": condition, "body": body}
        node = Node("while_loop", (*sources, *captures), arguments=graphs)
        return self._add_control_flow(site, node, scopes)

    def _add_control_flow(self, site: Site, node: Node, scopes: Sequence[Scope]) -> Translated:
        """Adds a branch or loop node, which waits for the outer nodes that its scopes wait for."""
        waits = [name for scope in scopes for name in scope.waits]
        node = replace(node, after=self._assembly.resolve_waits(waits, site.context.scope))
        if site.operation.regions:
            return site.set_result(node)
        # A run skips the outputs that nothing needs, so each output gets its own node, which other
        # nodes can wait for.
        name = site.add(node).node
        return site.set_outputs(
            [Ref(name, at) for at in range(len(scopes[-1].results))], (), [name]
        )
