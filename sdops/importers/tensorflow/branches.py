"""Converting TensorFlow 1's conditionals, made of Switch and Merge, into nested branches.

A Switch makes all but one of its outputs dead, everything that depends on a dead tensor is dead,
and a Merge returns whichever input is live. So each operation is live only under certain outcomes
of the predicates. A Merge becomes a branch on a predicate that its inputs depend on. The Merge is
then examined again on each side of that branch, until the live input is known. No particular
arrangement of the nodes is assumed, because tools that freeze graphs preserve none.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from sdops.core.errors import GraphError
from sdops.core.limits import LIMITS, describe_limit
from sdops.graph.dataflow import Ref, dependency_order
from sdops.importers.tensorflow.operations import (
    BRANCH,
    DEAD,
    IDENTITIES,
    LOOP,
    MERGES,
    NUMBER,
    SWITCH_OUTPUT,
    VALUE_INDEX,
    Operation,
    Operations,
    Outcome,
    Predicate,
    Region,
    make_identity,
    topological_order,
)

Outcomes: TypeAlias = frozenset[Outcome]

# The conversion may multiply the number of operations by at most this much. A Merge that depends on
# many independent predicates splits into exponentially many cases.
_MAX_GROWTH = 200
# Prefixes of the ops that must not be copied into two branches, because running one twice would
# draw new random numbers or repeat an assignment.
_RUN_ONCE = ("Random", "Multinomial", "Truncated", "Assign", "Scatter", "ResourceScatter")


class _Split(NamedTuple):
    """How to turn a Merge into a branch on `predicate`, given the outcomes in `assumed`."""

    predicate: Predicate
    assumed: Outcomes
    # The Merge's direct and indirect dependencies that are live only under outcomes beyond
    # `assumed`. They go in the branch.
    inside: list[str]
    # What the Merge and the operations in `inside` read from outside the branch.
    outside: list[str]


def nest_branches(region: Region, *, whole: bool = False) -> Region:
    """Returns the region in topological order, with branches in place of Switch and Merge.

    Unless `whole` is true, only the operations that the region's results and effects need are kept.
    """
    operations = region.operations
    ordered = topological_order(operations, None if whole else region.roots())
    operations = {each.name: _nest_branches_in_loop(each) for each in ordered}
    if any(each.op in (SWITCH_OUTPUT, *MERGES) for each in ordered):
        rewriter = _CondRewriter(operations)
        operations = (
            rewriter.arrange_all() if whole else rewriter.arrange(region.roots(), operations)
        )
    return region._replace(operations=operations)


def _nest_branches_in_loop(each: Operation) -> Operation:
    """Applies `nest_branches` to a loop's condition and body. Other operations are unchanged."""
    if each.op != LOOP:
        return each
    return replace(each, regions=tuple(map(nest_branches, each.regions)))


def _is_possible(outcomes: Outcomes) -> bool:
    """True if the outcomes can all hold at once, that is, no predicate has two values."""
    return len({each.predicate for each in outcomes}) == len(outcomes)


def _dead_operation(name: str) -> Operation:
    """Returns an operation that fails when run, saying that `name` is on a branch not taken."""
    message = f"{name!r} is on a branch that was not taken"
    return Operation(f"{name}:dead", DEAD, detail=message, named=False)


class _CondRewriter:
    """Rewrites the Switches and Merges of one region, which must be in topological order."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._budget = _MAX_GROWTH * len(operations)
        # By operation name, the outcomes that must all hold for the operation to be live. An
        # operation from outside the region is always live.
        self._live_when: defaultdict[str, Outcomes] = defaultdict(frozenset)
        for name, each in operations.items():
            if each.op in MERGES:
                sources = [self._live_when[ref.node] for ref in each.inputs]
                if possible := list(filter(_is_possible, sources)):
                    self._live_when[name] = frozenset.intersection(*possible)
            else:
                own = frozenset([each.detail] if each.op == SWITCH_OUTPUT else [])
                self._live_when[name] = own.union(
                    *(self._live_when[other] for other in each.needs())
                )

    def arrange_all(self) -> Operations:
        """Returns all the operations of an outermost graph, with its Merges made into branches.

        A conditional operation that leads to no Merge stays at the top level, and fails if it is
        run when it is dead.
        """
        merges = [each for each in self._operations.values() if each.op in MERGES]
        splits = [split for each in merges if (split := self._plan_split(each, frozenset()))]
        inside = {name for split in splits for name in split.inside}
        inside |= {f"{name}:1" for name in inside if self._operations[name].op in MERGES}
        merged = {each.predicate for name in inside for each in self._live_when[name]}

        def is_conditional(name: str) -> bool:
            """True if the operation's liveness depends on a predicate that a branch tests."""
            return any(each.predicate in merged for each in self._live_when[name])

        routing = (SWITCH_OUTPUT, *IDENTITIES)
        wanted = [
            name
            for name, each in self._operations.items()
            if name not in inside and not (each.op in routing and is_conditional(name))
        ]
        return {
            name: replace(
                each,
                named=each.named and name not in inside,
                auxiliary=each.auxiliary or is_conditional(name),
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
        """Returns the `wanted` operations and their dependencies, without Switch or Merge.

        Only operations in `among` are included. `assumed` has the outcomes that the enclosing
        branches have decided, and `depth` is the number of those branches.
        """
        splits: dict[str, _Split] = {}
        needs: dict[str, set[str]] = {}

        def find_needs(name: str) -> Iterable[str]:
            """Returns what an operation depends on, and records that in `needs` and `splits`."""
            each = self._operations[name]
            if each.op not in MERGES:
                found = list(each.needs())
            elif split := self._plan_split(each, assumed):
                splits[name], found = split, split.outside
            else:
                found = list(self._resolve_merge(each, assumed)[name].needs())
            needs[name] = {other for other in found if other in among}
            return found

        order = dependency_order(wanted, among, find_needs)
        self._budget -= len(order)
        if self._budget < 0:
            raise GraphError("its Switch and Merge nodes make too many branches")
        if depth > LIMITS.nesting:
            raise GraphError(
                f"its Switch and Merge nodes nest too deeply; {describe_limit('nesting')}"
            )

        arranged: Operations = {}
        indexed = {name for name in order if self._operations[name].op == VALUE_INDEX}
        already_placed: set[str] = set()
        for names in _in_batches(order, needs, _group_merges(splits)):
            each = self._operations[names[0]]
            if each.name in splits:
                arranged |= self._make_branch(
                    {x: splits[x] for x in names}, indexed, already_placed, depth
                )
            elif each.op in MERGES:
                arranged |= self._resolve_merge(each, assumed, f"{each.name}:1" in indexed)
            elif each.op == SWITCH_OUTPUT:
                arranged[each.name] = _resolve_switch_output(each, assumed)
            elif each.name not in arranged:
                arranged[each.name] = each
        return arranged

    def _possibly_live(self, names: Iterable[str], assumed: Outcomes) -> list[str]:
        """Returns those of the named operations that can be live when `assumed` holds."""
        return [name for name in names if _is_possible(assumed | self._live_when[name])]

    def _plan_split(self, merge: Operation, assumed: Outcomes) -> _Split | None:
        """Returns how to branch for a Merge, or None if `assumed` decides which inputs are live."""
        assumed |= self._live_when[merge.name]
        live = self._possibly_live(merge.needs(), assumed)
        undecided = Counter(
            each.predicate
            for name in live
            for each in sorted(self._live_when[name] - assumed, key=str)
            if self._live_when[each.predicate.ref.node] <= assumed
        )
        if not undecided:
            return None
        predicate = undecided.most_common(1)[0][0]
        inside: dict[str, None] = {}
        outside = {predicate.ref.node: None}
        while live:
            name = live.pop()
            if self._live_when[name] <= assumed:
                outside[name] = None
            elif name not in inside:
                inside[name] = None
                live += self._operations[name].needs()
        return _Split(predicate, assumed, list(inside), list(outside))

    def _resolve_merge(
        self, merge: Operation, assumed: Outcomes, indexed: bool = False
    ) -> Operations:
        """Returns the operations that replace a Merge whose live input is known from `assumed`.

        They pass that input on, or fail if no input is live. With `indexed`, they also give the
        Merge's second output, `value_index`.
        """
        assumed |= self._live_when[merge.name]
        live = [
            at for at, ref in enumerate(merge.inputs) if self._possibly_live([ref.node], assumed)
        ]
        # Prefer the input with the most conditions. An input that is always live is the result of
        # the other branch, which was folded to a constant.
        chosen = max(live, key=lambda at: len(self._live_when[merge.inputs[at].node]), default=-1)
        number = Operation(f"{merge.name}:number", NUMBER, detail=chosen, named=False)
        if live:
            parts = [
                make_identity(
                    merge.name, merge.inputs[chosen], self._possibly_live(merge.after, assumed)
                )
            ]
        else:
            dead = _dead_operation(merge.name)
            parts = [dead, number, make_identity(merge.name, Ref(number.name), [dead.name])]
        if indexed:
            index = make_identity(f"{merge.name}:1", Ref(number.name), [merge.name], auxiliary=True)
            parts += [number, index]
        return {each.name: each for each in parts}

    def _make_branch(
        self, splits: dict[str, _Split], indexed: set[str], already_placed: set[str], depth: int
    ) -> Operations:
        """Returns one BRANCH for the Merges in `splits`, and an Identity for each of its outputs.

        `indexed` names the `value_index` outputs that are needed. `already_placed` names the
        operations in earlier branches, and is updated. The branch is marked as unsupported if it
        would repeat a random op or an assignment.
        """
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
            x
            for x in sorted(inside & already_placed)
            if self._operations[x].op.startswith(_RUN_ONCE)
        ]:
            reason = f"{twice[0]!r} is in two branches, one of which needs the other"
            branch = Operation(name, "Merge", branch.inputs, refusal=reason, named=False)
        already_placed |= inside
        return {name: branch} | {
            output: make_identity(output, Ref(name, at), auxiliary=output not in splits)
            for at, output in enumerate(outputs)
        }


def _resolve_switch_output(port: Operation, assumed: Outcomes) -> Operation:
    """Returns the operation that replaces one output of a Switch.

    That is an Identity if `assumed` makes the output live. Otherwise it is a branch that passes the
    data on for this output's outcome, and fails for every other outcome.
    """
    (data,), predicate = port.inputs, port.detail.predicate
    if port.detail in assumed:
        return make_identity(port.name, data)
    dead = _dead_operation(port.name)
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


def _group_merges(splits: dict[str, _Split]) -> dict[str, str]:
    """Groups the Merges that must share a branch because they share conditional operations.

    Returns the representative of each Merge's group, found by union-find.
    """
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
    """Yields the names in topological order, in batches.

    `groups` maps each Merge to its group, as `_group_merges` returns it. The Merges of a group form
    one batch, unless some of them depend on others. Any other name is a batch on its own.
    """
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
