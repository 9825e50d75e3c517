"""TensorFlow 1's conds as branches.

A Switch makes one of its outputs dead, all that depends on a dead tensor is dead, and a Merge gives
whichever input is live. So each operation is live under some outcomes of the predicates. A Merge
becomes a branch on a predicate that its inputs depend on, and is looked at again on each side,
until one input is left. No layout of the nodes is assumed, since freezing tools keep none.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from sdops.core.errors import GraphError
from sdops.core.limits import LIMITS, past
from sdops.graph.dataflow import Ref, dependency_order
from sdops.importers.tensorflow.operations import (
    BRANCH,
    DEAD,
    IDENTITIES,
    LOOP,
    MERGES,
    NUMBER,
    PORT,
    VALUE_INDEX,
    Operation,
    Operations,
    Outcome,
    Predicate,
    Region,
    in_order,
    passing,
)

Outcomes: TypeAlias = frozenset[Outcome]

# A Merge of many independent predicates splits into exponentially many cases.
_MAX_GROWTH = 200
_RUN_ONCE = ("Random", "Multinomial", "Truncated", "Assign", "Scatter", "ResourceScatter")


class _Split(NamedTuple):
    """A Merge that needs a predicate to be decided."""

    predicate: Predicate
    assumed: Outcomes
    # What it needs that is live under only some outcomes, and what that needs in turn.
    inside: list[str]
    outside: list[str]


def nest_branches(region: Region, *, whole: bool = False) -> Region:
    """The region in order, without Switch or Merge. Unless `whole`, with only what it needs."""
    operations = region.operations
    ordered = in_order(operations, None if whole else region.roots())
    operations = {each.name: _nest_inside(each) for each in ordered}
    if any(each.op in (PORT, *MERGES) for each in ordered):
        conds = _Conds(operations)
        operations = conds.arrange_all() if whole else conds.arrange(region.roots(), operations)
    return region._replace(operations=operations)


def _nest_inside(each: Operation) -> Operation:
    if each.op != LOOP:
        return each
    return replace(each, regions=tuple(map(nest_branches, each.regions)))


def _is_possible(outcomes: Outcomes) -> bool:
    return len({each.predicate for each in outcomes}) == len(outcomes)


def _dead(name: str) -> Operation:
    message = f"{name!r} is on a branch that was not taken"
    return Operation(f"{name}:dead", DEAD, detail=message, named=False)


class _Conds:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._budget = _MAX_GROWTH * len(operations)
        # The outcomes under which each is live. What comes from outside the region always is.
        self._when: defaultdict[str, Outcomes] = defaultdict(frozenset)
        for name, each in operations.items():
            if each.op in MERGES:
                sources = [self._when[ref.node] for ref in each.inputs]
                if possible := list(filter(_is_possible, sources)):
                    self._when[name] = frozenset.intersection(*possible)
            else:
                own = frozenset([each.detail] if each.op == PORT else [])
                self._when[name] = own.union(*(self._when[other] for other in each.needs()))

    def arrange_all(self) -> Operations:
        """Everything, at the top of a graph. What leads to no Merge fails when it is not live."""
        merges = [each for each in self._operations.values() if each.op in MERGES]
        splits = [split for each in merges if (split := self._split(each, frozenset()))]
        inside = {name for split in splits for name in split.inside}
        inside |= {f"{name}:1" for name in inside if self._operations[name].op in MERGES}
        merged = {each.predicate for name in inside for each in self._when[name]}

        def is_stray(name: str) -> bool:
            return any(each.predicate in merged for each in self._when[name])

        routing = (PORT, *IDENTITIES)
        wanted = [
            name
            for name, each in self._operations.items()
            if name not in inside and not (each.op in routing and is_stray(name))
        ]
        return {
            name: replace(
                each,
                named=each.named and name not in inside,
                auxiliary=each.auxiliary or is_stray(name),
            )
            for name, each in self.arrange(wanted, self._operations).items()
        }

    def arrange(
        self,
        wanted: Iterable[str],
        among: Collection[str],
        assumed: Outcomes = frozenset(),
        depth: int = 0,
    ) -> Operations:
        """The wanted operations and those that they need, given some outcomes."""
        splits: dict[str, _Split] = {}
        needs: dict[str, set[str]] = {}

        def find_needs(name: str) -> Iterable[str]:
            each = self._operations[name]
            if each.op not in MERGES:
                found = list(each.needs())
            elif split := self._split(each, assumed):
                splits[name], found = split, split.outside
            else:
                found = list(self._decided(each, assumed)[name].needs())
            needs[name] = {other for other in found if other in among}
            return found

        order = dependency_order(wanted, among, find_needs)
        self._budget -= len(order)
        if self._budget < 0:
            raise GraphError("its Switch and Merge nodes make too many branches")
        if depth > LIMITS.nesting:
            raise GraphError(f"its Switch and Merge nodes nest too deeply; {past('nesting')}")

        arranged: Operations = {}
        indexed = {name for name in order if self._operations[name].op == VALUE_INDEX}
        ran: set[str] = set()
        for names in _in_batches(order, needs, _groups(splits)):
            each = self._operations[names[0]]
            if each.name in splits:
                arranged |= self._branch({x: splits[x] for x in names}, indexed, ran, depth)
            elif each.op in MERGES:
                arranged |= self._decided(each, assumed, f"{each.name}:1" in indexed)
            elif each.op == PORT:
                arranged[each.name] = _port(each, assumed)
            elif each.name not in arranged:
                arranged[each.name] = each
        return arranged

    def _live(self, names: Iterable[str], assumed: Outcomes) -> list[str]:
        return [name for name in names if _is_possible(assumed | self._when[name])]

    def _split(self, merge: Operation, assumed: Outcomes) -> _Split | None:
        """None if the outcomes already say which of its inputs are live."""
        assumed |= self._when[merge.name]
        live = self._live(merge.needs(), assumed)
        undecided = Counter(
            each.predicate
            for name in live
            for each in sorted(self._when[name] - assumed, key=str)
            if self._when[each.predicate.ref.node] <= assumed
        )
        if not undecided:
            return None
        predicate = undecided.most_common(1)[0][0]
        inside: dict[str, None] = {}
        outside = {predicate.ref.node: None}
        while live:
            name = live.pop()
            if self._when[name] <= assumed:
                outside[name] = None
            elif name not in inside:
                inside[name] = None
                live += self._operations[name].needs()
        return _Split(predicate, assumed, list(inside), list(outside))

    def _decided(self, merge: Operation, assumed: Outcomes, indexed: bool = False) -> Operations:
        assumed |= self._when[merge.name]
        live = [at for at, ref in enumerate(merge.inputs) if self._live([ref.node], assumed)]
        # An input that is always live is the other branch, folded to a constant.
        chosen = max(live, key=lambda at: len(self._when[merge.inputs[at].node]), default=-1)
        number = Operation(f"{merge.name}:number", NUMBER, detail=chosen, named=False)
        if live:
            parts = [passing(merge.name, merge.inputs[chosen], self._live(merge.after, assumed))]
        else:
            dead = _dead(merge.name)
            parts = [dead, number, passing(merge.name, Ref(number.name), [dead.name])]
        if indexed:
            index = passing(f"{merge.name}:1", Ref(number.name), [merge.name], auxiliary=True)
            parts += [number, index]
        return {each.name: each for each in parts}

    def _branch(
        self, splits: dict[str, _Split], indexed: set[str], ran: set[str], depth: int
    ) -> Operations:
        """One branch for several Merges, and an operation for each of their outputs."""
        merge, first = next(iter(splits.items()))
        outputs = [*splits, *(f"{name}:1" for name in splits if f"{name}:1" in indexed)]
        inside = {name for split in splits.values() for name in split.inside}
        among = inside.union(outputs)
        regions = tuple(
            Region(
                self.arrange(outputs, among, first.assumed | {outcome}, depth + 1),
                tuple(map(Ref, outputs)),
            )
            for outcome in first.predicate.outcomes()
        )
        name, predicate = f"{merge}:if_else", first.predicate
        branch = Operation(
            name, BRANCH, (predicate.ref,), detail=predicate, regions=regions, named=False
        )
        if twice := [
            x for x in sorted(inside & ran) if self._operations[x].op.startswith(_RUN_ONCE)
        ]:
            reason = f"{twice[0]!r} is in two branches, one of which needs the other"
            branch = Operation(name, "Merge", branch.inputs, refusal=reason, named=False)
        ran |= inside
        return {name: branch} | {
            output: passing(output, Ref(name, at), auxiliary=output not in splits)
            for at, output in enumerate(outputs)
        }


def _port(port: Operation, assumed: Outcomes) -> Operation:
    """An output of a Switch. Where it may be dead, it is a branch whose other sides fail."""
    (data,), predicate = port.inputs, port.detail.predicate
    if port.detail in assumed:
        return passing(port.name, data)
    dead = _dead(port.name)
    live, failing = Region({}, (data,)), Region({dead.name: dead}, (data,), effects=(dead.name,))
    regions = tuple(live if each == port.detail else failing for each in predicate.outcomes())
    return Operation(
        port.name,
        BRANCH,
        (predicate.ref,),
        (data.node,),
        detail=predicate,
        regions=regions,
        auxiliary=True,
    )


def _groups(splits: dict[str, _Split]) -> dict[str, str]:
    """For each Merge, one that stands for all those that it shares operations with."""
    leaders = {name: name for name in splits}

    def leader(name: str) -> str:
        while leaders[name] != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    first_user: dict[tuple[Predicate, Outcomes, str], str] = {}
    for name, split in splits.items():
        for shared in split.inside:
            other = first_user.setdefault((split.predicate, split.assumed, shared), name)
            leaders[leader(name)] = leader(other)
    return {name: leader(name) for name in splits}


def _in_batches(
    order: list[str], needs: dict[str, set[str]], groups: dict[str, str]
) -> Iterable[list[str]]:
    """The names, each after its needs. A group comes at once, unless part of it needs the rest."""
    users = defaultdict(list)
    for name in order:
        for need in needs[name]:
            users[need].append(name)
    unmet = {name: len(needs[name]) for name in order}
    ready = deque(name for name in order if not unmet[name])
    to_come = Counter(groups.values())
    held: dict[str, list[str]] = {}
    while ready or held:
        if not ready:
            batch = held.pop(next(iter(held)))
        elif (name := ready.popleft()) in groups:
            held.setdefault(groups[name], []).append(name)
            to_come[groups[name]] -= 1
            if to_come[groups[name]]:
                continue
            batch = held.pop(groups[name])
        else:
            batch = [name]
        yield batch
        for user in (user for name in batch for user in users[name]):
            unmet[user] -= 1
            if not unmet[user]:
                ready.append(user)
