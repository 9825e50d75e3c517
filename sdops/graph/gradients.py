"""Reverse-mode differentiation: each op's rule adds nodes, from the outputs back."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import (
    GraphError,
    InvalidTypeError,
    InvalidValueError,
    UnknownNameError,
    UnsupportedError,
    raise_within,
)
from sdops.core.spec import Spec
from sdops.graph.dataflow import Dataflow, Ref, map_graphs
from sdops.graph.gradients_builder import BackwardBuilder, Operand
from sdops.graph.inference import (
    NestedGraph,
    raise_first_mistake,
    require_runnable,
    spec_of,
)
from sdops.graph.pruning import needed_tensors
from sdops.graph.support import bind_node, with_nested
from sdops.registry.binding import Call
from sdops.registry.dispatch import unpack
from sdops.registry.op import Op
from sdops.registry.rules import apply_rule, carries_gradient, missing_rule, require_fitting
from sdops.registry.traits import Trait


def differentiate(
    dataflow: Dataflow,
    outputs: Mapping[str, Ref],
    wrt: Sequence[str] | None,
    upstream: Sequence[str] | None,
    prefix: str,
) -> Dataflow:
    """The graph that gives `outputs`, and their summed gradient for each of `wrt`."""
    builder = BackwardBuilder(dataflow)
    results = {name: _float_tensor(builder, "output", name, ref) for name, ref in outputs.items()}
    refs = _chosen(builder, outputs.values(), wrt)
    targets = {prefix + name: _float_tensor(builder, "wrt", name, refs[name]) for name in refs}
    builder.reserve(targets)

    if upstream is not None and len(upstream) != len(results):
        raise InvalidValueError(
            f"upstream needs a name for each of {len(results)} outputs, got {list(upstream)}"
        )
    seeds = [
        (result._ref, _seed(builder, result, None if upstream is None else upstream[position]))
        for position, result in enumerate(results.values())
    ]
    gradients = _backpropagate(builder, seeds, list(targets.values()))
    named = {name: each._ref for name, each in zip(targets, gradients, strict=True)}
    return builder.finish({**outputs, **named})


def _float_tensor(builder: BackwardBuilder, role: str, name: str, ref: Ref) -> Operand:
    tensor = builder.tensor(ref)
    if tensor.spec.kind == "unknown":
        _raise_why_unknown(builder, name, ref)
    if tensor.spec.kind == "list" or not dtypes.is_float(tensor.dtype):
        raise InvalidTypeError(f"{role} {name!r} must be an array of floats, got {tensor.spec}")
    return tensor


def _raise_why_unknown(builder: BackwardBuilder, name: str, ref: Ref) -> None:
    dataflow, specs = builder.forward, builder.specs
    needed = dataflow.schedule([ref.node])
    require_runnable(dataflow, needed, dataflow)
    raise_first_mistake(dataflow, needed, specs)
    raise GraphError(f"the graph does not compute {name!r}")


def _chosen(
    builder: BackwardBuilder, outputs: Iterable[Ref], wrt: Sequence[str] | None
) -> dict[str, Ref]:
    """The tensors that `wrt` means, by the names that a caller would feed them by."""
    dataflow = builder.forward
    aliases = {ref: name for name, ref in dataflow.named_inputs.items()}
    read = needed_tensors(dataflow, outputs, ())

    def floats(*names: Iterable[str]) -> dict[str, Ref]:
        refs = [*aliases, *map(Ref, itertools.chain(dataflow.inputs, dataflow.variables, *names))]
        specs = {ref: spec_of(ref, builder.specs) for ref in refs if ref in read}
        return {
            aliases.get(ref, str(ref)): ref
            for ref, spec in specs.items()
            if spec.kind != "list" and dtypes.is_float(spec.dtype)
        }

    if wrt is None:
        if found := floats(dataflow.frozen_variables):
            return found
        raise InvalidValueError(
            "the output depends on no float input or variable; name some in wrt"
        )
    chosen = {}
    for name in wrt:
        try:
            chosen[name] = dataflow.resolve(name, feeding=True)
        except UnknownNameError:
            every = floats(dataflow.constants)
            matches = {each: ref for each, ref in every.items() if fnmatchcase(each, name)}
            if not matches:
                raise
            chosen |= matches
    return chosen


def _value(builder: BackwardBuilder, tensor: Operand) -> Operand:
    builder.scope = tensor._ref.node
    value: Operand = builder("read_variable", tensor) if tensor.spec.kind == "variable" else tensor
    return value


def _seed(builder: BackwardBuilder, output: Operand, upstream: str | None) -> Any:
    output = _value(builder, output)
    if upstream is None:
        return builder("ones_as", output)
    given = builder.add_input(upstream, output.shape, output.dtype)
    # The declared shape may have unknown sizes, which only the run can compare.
    return builder("broadcast_to", given, builder("shape_of", output))


def _backpropagate(
    builder: BackwardBuilder, seeds: Sequence[tuple[Ref, Operand]], targets: Sequence[Operand]
) -> list[Operand]:
    """The gradient of each target, given those of some forward tensors."""
    dataflow = builder.forward
    order = dataflow.schedule(ref.node for ref, _ in seeds)
    varying = {each._ref for each in targets}
    path = []
    for name in order:
        if not varying.isdisjoint(dataflow.nodes[name].sources()):
            specs = enumerate(builder.specs.get(name, ()))
            varying.update(Ref(name, index) for index, spec in specs if carries_gradient(spec))
            path.append(name)

    shares: defaultdict[Ref, list[Operand]] = defaultdict(list)
    for ref, seed in seeds:
        shares[ref].append(seed)

    def total(ref: Ref) -> Operand | None:
        if len(shares[ref]) > 1:
            shares[ref] = [builder("mergeadd", *shares[ref])]
        if not shares[ref]:
            return None
        # The forward tensor's shape is often better known than the rule could tell.
        (summed,) = shares[ref]
        return builder.tensor(summed._ref, Spec(spec_of(ref, builder.specs).shape, summed.dtype))

    for name in reversed(path):
        builder.scope = name
        grads = [total(Ref(name, index)) for index in range(len(builder.specs.get(name, ())))]
        if any(each is not None for each in grads):
            try:
                for ref, share in _pull_back(builder, name, grads, varying):
                    shares[ref].append(share)
            except Exception as error:
                raise_within(f"the gradient of node {name!r} ({dataflow.nodes[name].op})", error)

    gradients = []
    for target in targets:
        builder.scope = target._ref.node
        found = total(target._ref)
        gradients.append(builder("zeros_as", _value(builder, target)) if found is None else found)
    return gradients


def _pull_back(
    builder: BackwardBuilder, name: str, grads: list[Operand | None], varying: set[Ref]
) -> Iterable[tuple[Ref, Operand]]:
    """What one node adds to the gradients of those of its inputs that vary."""
    node = builder.forward.nodes[name]
    op, call = bind_node(node, NestedGraph)
    call = call.map(builder.tensor)
    inputs = call.values()
    outputs = [builder.tensor(Ref(name, index)) for index in range(len(grads))]
    given = [each for each in grads if each is not None]
    wanted = [each for each in inputs if each is not None and each._ref in varying]

    lacking = missing_rule(op, [*wanted, *given])
    if Trait.BRANCH in op.traits:
        found = _through_branches(builder, name, call, grads, varying)
    elif lacking is None:
        found = apply_rule(builder, op, call, grads, outputs)
    else:
        found = [NotImplemented] * len(inputs)

    for position, (source, share) in enumerate(zip(inputs, found, strict=False)):
        if share is not None and source is not None and source._ref in varying:
            if share is NotImplemented:
                what = lacking or f"input {position} of {op.name}"
                yield source._ref, builder.gap(what, source.spec, given)
                continue
            require_fitting(builder, position, share, source.spec)
            if _has_user_rule(op) and source.spec.kind != "list":
                share = builder.shape_checked(share, source, position)
            yield source._ref, share


def _has_user_rule(op: Op) -> bool:
    """True if the op's gradient rule does not ship with sdops, so that runs must check its shapes.

    The shipped rules are tested with unknown sizes and ranks, and so pay for no such check.
    """
    rule = op.gradient_rule
    return rule is not None and not (rule.is_shipped and op.is_shipped)


def _through_branches(
    builder: BackwardBuilder,
    name: str,
    call: Call,
    grads: list[Operand | None],
    varying: set[Ref],
) -> list[Any]:
    """The same choice again, among branches that repeat their work and then go back through it."""
    choice, *operands = call.inputs
    given = {at: each for at, each in enumerate(grads) if each is not None}
    varied = [at for at, each in enumerate(operands) if each._ref in varying]
    if any(operands[at].spec.kind == "list" for at in varied):
        raise UnsupportedError("there is no gradient rule for a list that enters a branch")
    if any(each.spec.kind == "variable" for each in operands) and _assigns(builder.forward, name):
        raise UnsupportedError("a branch cannot be repeated in a run that assigns variables")

    def backward(branch: NestedGraph) -> NestedGraph:
        forward = replace(branch.dataflow, effects=())
        specs = dict(zip(forward.inputs, (each.spec for each in operands), strict=True))
        inner = BackwardBuilder(forward, specs)
        parameters, results = list(map(Ref, forward.inputs)), list(forward.outputs.values())
        seeds = [(results[at], inner.upstream(each.spec)) for at, each in given.items()]
        found = _backpropagate(inner, seeds, [inner.tensor(parameters[at]) for at in varied])
        return NestedGraph(inner.finish({f"gradient {at}": x._ref for at, x in enumerate(found)}))

    branches = map_graphs(call.arguments, NestedGraph, backward)
    op = builder.forward.nodes[name].op
    shares = unpack(builder(op, choice, *operands, *given.values(), **branches))
    by_position = dict(zip(varied, shares, strict=True))
    return [None, *map(by_position.get, range(len(operands)))]


def _assigns(dataflow: Dataflow, name: str) -> bool:
    needed = with_nested(dataflow, dataflow.schedule([name, *dataflow.effects]))
    return any(node.op == "assign_variable" for _, node in needed)
