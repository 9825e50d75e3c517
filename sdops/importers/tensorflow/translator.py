"""Operations as our nodes: mappings applied, functions inlined and regions made nested graphs."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.limits import LIMITS, past
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Scope, close
from sdops.importers.tensorflow import mappings  # noqa: F401 (fills the table)
from sdops.importers.tensorflow.functions import Callee, Library, substituted
from sdops.importers.tensorflow.mappings.optionals import fill_empty
from sdops.importers.tensorflow.mappings.structure import to_bool
from sdops.importers.tensorflow.operations import (
    BRANCH,
    DEAD,
    LOOP,
    NUMBER,
    Operation,
    Region,
    attribute,
    place,
)
from sdops.importers.tensorflow.refusals import refusal_of
from sdops.importers.tensorflow.sites import Assembly, Bound, Context, Site
from sdops.importers.tensorflow.source import Definition, SourceNode
from sdops.importers.tensorflow.table import MAPPINGS, call
from sdops.importers.tensorflow.tensors import read_dtype

IFS = ("If", "StatelessIf")
CASES = ("Case", "StatelessCase")
WHILES = ("While", "StatelessWhile")

# Calls cost frames of Python's stack, as nested graphs do. Together they may go this much deeper.
_CALL_DEPTH = 32


class Translator:
    def __init__(self, library: Library, region: Region) -> None:
        self._library = library
        self._assembly = Assembly(name for name, each in region.operations.items() if each.named)
        self._inlined = 0
        self.top = self._assembly.top
        self._translate(region, Context(self.top, ChainMap()))

    def _translate(self, region: Region, context: Context) -> None:
        if context.depth > LIMITS.nesting + _CALL_DEPTH:
            raise UnsupportedError(f"calls and control flow nest too deep; {past('nesting')}")
        for name, each in region.operations.items():
            try:
                if context.attr:
                    each = replace(each, attr=substituted(each.attr, context.attr))
                context.bound[name] = self._operation(each, context)
            except Exception as error:
                raise_within(place(name, each.op), error)

    def _operation(self, each: Operation, context: Context) -> Bound:
        sources = [context.tensor(ref) for ref in each.inputs]
        site = Site(self._assembly, each, context)
        try:
            if each.refusal is not None:
                raise UnsupportedError(each.refusal)
            if (callee := self._library.callee(each)) is not None:
                return site.give(*self._inline(callee, sources, site.inside()))
            if each.op in (BRANCH, *IFS, *CASES):
                return self._branch(site, sources)
            if each.op in (LOOP, *WHILES):
                return self._loop(site, sources)
            return site.become(self._mapped(site, sources))
        except UnsupportedError as error:
            return site.become(Node(each.op, tuple(sources), refusal=str(error)))

    def _mapped(self, site: Site, sources: list[Ref]) -> Definition:
        each = site.operation
        if each.op == NUMBER:
            return np.array(each.detail, np.int32)
        if each.op == DEAD:
            return call("Assert", site.add(np.array(False)), message=each.detail)
        if each.op not in MAPPINGS:
            raise UnsupportedError(refusal_of(each.op))
        assembly = self._assembly
        node = SourceNode(
            site.stem, each.attr, sources, self._library.producer, assembly.names.new, assembly.text
        )
        result = MAPPINGS[each.op](node)
        node.require_all_read()
        for name, extra in node.extras.items():
            site.define(name, extra)
        return result

    def _inline(
        self, callee: Callee, arguments: Sequence[Ref], context: Context
    ) -> tuple[list[Ref], tuple[str, ...]]:
        """The results of a call, and what must have run for it to be over."""
        if self._inlined + self._library.inlined_size(callee.name) > LIMITS.inlined_nodes:
            raise UnsupportedError(
                f"inlining function {callee.name!r} would make too many nodes; "
                f"{past('inlined_nodes')}"
            )
        body = self._library.body(callee)
        self._inlined += len(body.operations) + 1
        if len(arguments) != len(body.parameters):
            raise GraphError(
                f"function {callee.name!r} takes {len(body.parameters)} inputs, "
                f"got {len(arguments)}"
            )
        context = context._replace(bound=ChainMap(), attr=self._library.attributes(callee))
        return self._enter(body, arguments, context)

    def _enter(
        self, region: Region, arguments: Sequence[Ref], context: Context
    ) -> tuple[list[Ref], tuple[str, ...]]:
        context = context._replace(bound=context.bound.new_child())
        for name, ref in zip(region.parameters, arguments, strict=True):
            context.bound[name] = Bound([ref], [ref.node])
        self._translate(region, context)
        done = self._assembly.waits([*context.after, *context.done(region.effects)], context.scope)
        return [context.tensor(ref) for ref in region.results], done

    def _nested(
        self, site: Site, body: Region | Callee, label: str, arguments: Sequence[Ref] | int
    ) -> Scope:
        """A scope for a region or function. It takes these outer tensors, or so many parameters."""
        scope = Scope()
        if isinstance(arguments, int):
            stems = getattr(body, "parameters", [f"{site.stem}/{label}/input"] * arguments)
            scope.parameters = list(map(self._assembly.names.new, stems))
            arguments = list(map(Ref, scope.parameters))
        if isinstance(body, Region):
            context = site.context._replace(scope=scope, after=(), depth=site.context.depth + 1)
            scope.results, done = self._enter(body, arguments, context)
        else:
            context = site.inside(f"{label}/")._replace(scope=scope, after=())
            scope.results, done = self._inline(body, arguments, context)
        scope.effects |= dict.fromkeys(done)
        return scope

    def _branch(self, site: Site, sources: list[Ref]) -> Bound:
        each = site.operation
        if not sources:
            raise GraphError("it has no inputs")
        chooser, *operands = sources
        bodies: Sequence[Region | Callee] = each.regions
        if each.op in IFS:
            bodies = [
                Callee.of(attribute(each, key).func) for key in ("else_branch", "then_branch")
            ]
            if "Tcond" in each.attr and (dtype := read_dtype(each.attr["Tcond"].type)).kind != "b":
                chooser = site.add(to_bool(chooser, dtype, site.add))
        elif each.op in CASES:
            bodies = list(map(Callee.of, attribute(each, "branches").list.func))
            if not bodies:
                raise GraphError("it has no branches")
        by_index = each.op in CASES or (each.op == BRANCH and each.detail.count_if_index)
        labels = map("branch_{}".format, range(len(bodies))) if by_index else ("else", "then")
        scopes = [self._nested(site, *pair, operands) for pair in zip(bodies, labels, strict=True)]
        if len({len(scope.results) for scope in scopes}) > 1:
            raise GraphError("its branches do not have as many outputs as each other")
        fill_empty(scopes, self._assembly)
        graphs, captures = close(scopes)
        if by_index:
            node = call("case", chooser, *captures, branches=tuple(graphs))
        else:
            node = call("if_else", chooser, *captures, then_branch=graphs[1], else_branch=graphs[0])
        return self._holding(site, node, scopes)

    def _loop(self, site: Site, sources: list[Ref]) -> Bound:
        each = site.operation
        bodies: Sequence[Region | Callee] = each.regions or [
            Callee.of(attribute(each, key).func) for key in ("cond", "body")
        ]
        scopes = [
            self._nested(site, body, label, len(sources))
            for body, label in zip(bodies, ("cond", "body"), strict=True)
        ]
        if len(scopes[1].results) != len(sources):
            raise GraphError(f"its body has {len(scopes[1].results)} outputs, not {len(sources)}")
        (condition, body), captures = close(scopes)
        node = call("while_loop", *sources, *captures, condition=condition, body=body)
        return self._holding(site, node, scopes)

    def _holding(self, site: Site, node: Node, scopes: Sequence[Scope]) -> Bound:
        waits = [name for scope in scopes for name in scope.waits]
        node = replace(node, after=self._assembly.waits(waits, site.context.scope))
        if site.operation.regions:
            return site.become(node)
        # An output that nothing needs is not worked out, so each has a node that can be waited for.
        name = site.add(node).node
        return site.give([Ref(name, at) for at in range(len(scopes[-1].results))], (), [name])
