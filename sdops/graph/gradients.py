"""Reverse-mode differentiation, in which each op's gradient rule adds nodes to the graph."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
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
from sdops.graph.dataflow import Dataflow, Ref, map_graphs
from sdops.graph.gradients_aliases import assigned_variables, origins
from sdops.graph.gradients_builder import BackwardBuilder, BackwardTensor, gradient_spec
from sdops.graph.gradients_loops import loop_gradients
from sdops.graph.inference import (
    NestedGraph,
    raise_first_inference_error,
    require_runnable,
    spec_of,
)
from sdops.graph.pruning import needed_tensors
from sdops.graph.support import bind_node
from sdops.graph.weights import narrow_to_weights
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
    """Returns a graph that computes `outputs`, and the gradient of their sum for each of `wrt`.

    `sdops.grad` documents the arguments.
    """
    run = [*(ref.node for ref in outputs.values()), *dataflow.effects]
    builder = BackwardBuilder(dataflow, assigned=assigned_variables(dataflow, run))
    results = {name: _float_tensor(builder, "output", name, ref) for name, ref in outputs.items()}
    refs = _resolve_wrt(builder, outputs.values(), wrt)
    targets = {prefix + name: _float_tensor(builder, "wrt", name, refs[name]) for name in refs}
    builder.reserve(targets)

    if upstream is not None and len(upstream) != len(results):
        raise InvalidValueError(
            f"upstream needs a name for each of {len(results)} outputs, got {list(upstream)}"
        )
    seeds = [
        (
            result._ref,
            _initial_gradient(builder, result, None if upstream is None else upstream[position]),
        )
        for position, result in enumerate(results.values())
    ]
    gradients = _gradients_or_zeros(builder, seeds, list(targets.values()))
    named = {name: each._ref for name, each in zip(targets, gradients, strict=True)}
    return builder.finish({**outputs, **named})


def _float_tensor(builder: BackwardBuilder, role: str, name: str, ref: Ref) -> BackwardTensor:
    """Returns the tensor for `ref`, or raises an error if it is not an array of floats."""
    tensor = builder.tensor(ref)
    if tensor.spec.kind == "unknown":
        _raise_why_unknown(builder, name, ref)
    if tensor.spec.kind == "list" or not dtypes.is_float(tensor.dtype):
        raise InvalidTypeError(f"{role} {name!r} must be an array of floats, got {tensor.spec}")
    return tensor


def _raise_why_unknown(builder: BackwardBuilder, name: str, ref: Ref) -> None:
    """Raises an error that explains why a tensor's type could not be inferred."""
    dataflow, specs = builder.forward, builder.specs
    needed = dataflow.schedule([ref.node])
    require_runnable(dataflow, needed, dataflow)
    raise_first_inference_error(dataflow, needed, specs)
    raise GraphError(f"the graph does not compute {name!r}")


def _resolve_wrt(
    builder: BackwardBuilder, outputs: Iterable[Ref], wrt: Sequence[str] | None
) -> dict[str, Ref]:
    """Returns the tensors that the names and patterns in `wrt` select, keyed by feed name.

    If `wrt` is None, they are the float inputs and variables that the outputs depend on.
    """
    dataflow = builder.forward
    aliases = {ref: name for name, ref in dataflow.named_inputs.items()}
    read = needed_tensors(dataflow, outputs, ())

    def floats(*names: Iterable[str]) -> dict[str, Ref]:
        """Returns the float tensors that the outputs need among inputs, variables and `names`."""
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
            kept = narrow_to_weights(dataflow, name, matches.values())
            chosen |= {each: ref for each, ref in matches.items() if ref in kept}
    return chosen


def _initial_gradient(
    builder: BackwardBuilder, output: BackwardTensor, upstream: str | None
) -> Any:
    """Returns the gradient that an output starts with: ones, or a new input named `upstream`."""
    builder.scope = output._ref.node
    output = builder.value_of(output)
    if upstream is None:
        return builder("ones_as", output)
    given = builder.add_input(upstream, output.shape, output.dtype)
    # The declared shape may have unknown sizes, which only the run can compare.
    return builder("broadcast_to", given, builder("shape_of", output))


def _gradients_or_zeros(
    builder: BackwardBuilder,
    seeds: Sequence[tuple[Ref, BackwardTensor]],
    targets: Sequence[BackwardTensor],
) -> list[BackwardTensor]:
    """Returns the gradient of each target, with zeros for one that the outputs do not need."""
    gradients = []
    for target, found in zip(targets, _backpropagate(builder, seeds, targets), strict=True):
        builder.scope = target._ref.node
        gradients.append(builder.zero_gradient(target) if found is None else found)
    return gradients


def _backpropagate(
    builder: BackwardBuilder,
    seeds: Sequence[tuple[Ref, BackwardTensor]],
    targets: Sequence[BackwardTensor],
    stops: Collection[str] = (),
) -> list[BackwardTensor | None]:
    """Returns the gradient of each target, or None for zero.

    `seeds` pairs outputs with their gradients. No gradient passes through the nodes in `stops`.
    """
    dataflow = builder.forward
    order = dataflow.schedule(ref.node for ref, _ in seeds)
    varying = {each._ref for each in targets}
    path = []
    for name in order:
        if name not in stops and not varying.isdisjoint(dataflow.nodes[name].sources()):
            specs = enumerate(builder.specs.get(name, ()))
            varying.update(Ref(name, index) for index, spec in specs if carries_gradient(spec))
            path.append(name)

    contributions: defaultdict[Ref, list[BackwardTensor]] = defaultdict(list)
    for ref, seed in seeds:
        contributions[ref].append(seed)

    def total(ref: Ref) -> BackwardTensor | None:
        """Returns the sum of the contributions to a tensor's gradient, or None if it has none."""
        spec = spec_of(ref, builder.specs)
        if len(contributions[ref]) > 1:
            contributions[ref] = [builder.sum(contributions[ref])]
        if not contributions[ref]:
            return None
        # Use the forward tensor's shape, which is often better known than the one the rule gave.
        (summed,) = contributions[ref]
        return builder.tensor(summed._ref, gradient_spec(spec))

    for name in reversed(path):
        builder.scope = name
        grads = [total(Ref(name, index)) for index in range(len(builder.specs.get(name, ())))]
        if any(each is not None for each in grads):
            try:
                for ref, contribution in _input_gradients(builder, name, grads, varying):
                    contributions[ref].append(contribution)
            except Exception as error:
                raise_within(f"the gradient of node {name!r} ({dataflow.nodes[name].op})", error)

    gradients = []
    for target in targets:
        builder.scope = target._ref.node
        gradients.append(total(target._ref))
    return gradients


def _input_gradients(
    builder: BackwardBuilder, name: str, grads: list[BackwardTensor | None], varying: set[Ref]
) -> Iterable[tuple[Ref, BackwardTensor]]:
    """Yields each input of a node that is in `varying`, with the node's part of its gradient.

    `grads` are the gradients of the node's outputs. `varying` holds the tensors to differentiate
    with respect to, and those that depend on them.
    """
    node = builder.forward.nodes[name]
    op, call = bind_node(node, NestedGraph)
    call = call.map(builder.tensor)
    inputs = call.values()
    outputs = [builder.tensor(Ref(name, index)) for index in range(len(grads))]
    given = [each for each in grads if each is not None]
    wanted = [each for each in inputs if each is not None and each._ref in varying]

    lacking = missing_rule(op, [*wanted, *given])
    if Trait.BRANCH in op.traits:
        found = _branch_gradients(builder, name, call, grads, varying)
    elif op.name == "while_loop":
        found = loop_gradients(builder, name, grads, varying, _backpropagate)
    elif lacking is None:
        found = apply_rule(builder, op, call, grads, outputs)
    else:
        found = [NotImplemented] * len(inputs)

    for position, (source, contribution) in enumerate(zip(inputs, found, strict=False)):
        if contribution is not None and source is not None and source._ref in varying:
            if contribution is NotImplemented:
                what = lacking or f"input {position} of {op.name}"
                yield source._ref, builder.missing_gradient(what, source.spec, given)
                continue
            require_fitting(builder, position, contribution, source.spec)
            if _has_user_rule(op) and source.spec.kind != "list":
                contribution = builder.shape_checked(contribution, source, position)
            yield source._ref, contribution


def _has_user_rule(op: Op) -> bool:
    """True if the op or its gradient rule is a user's, so that runs must check the rule's shapes.

    The rules that ship with sdops are tested with unknown sizes and ranks, and need no such check.
    """
    rule = op.gradient_rule
    return rule is not None and not (rule.is_shipped and op.is_shipped)


def _branch_gradients(
    builder: BackwardBuilder,
    name: str,
    call: Call,
    grads: list[BackwardTensor | None],
    varying: set[Ref],
) -> list[Any]:
    """Returns the input gradients of an `if_else` or `case` node, with None where there is none.

    It adds a second node with the same condition, in which each branch recomputes its forward pass
    and then backpropagates through it.
    """
    choice, *operands = call.inputs
    given = {at: each for at, each in enumerate(grads) if each is not None}
    varied = [at for at, each in enumerate(operands) if each._ref in varying]
    if any(
        each.spec.kind == "variable"
        and not origins(builder.forward, each._ref).isdisjoint(builder.assigned)
        for each in operands
    ):
        raise UnsupportedError("a branch cannot be repeated in a run that assigns its variables")

    def backward(branch: NestedGraph) -> NestedGraph:
        """Returns the graph from a branch's operands and output gradients to input gradients."""
        forward = replace(branch.dataflow, effects=())
        specs = dict(zip(forward.inputs, (each.spec for each in operands), strict=True))
        inner = BackwardBuilder(forward, specs)
        parameters, results = list(map(Ref, forward.inputs)), list(forward.outputs.values())
        seeds = [(results[at], inner.parameter("upstream", x.spec)) for at, x in given.items()]
        found = _gradients_or_zeros(inner, seeds, [inner.tensor(parameters[at]) for at in varied])
        return NestedGraph(inner.finish({f"gradient {at}": x._ref for at, x in enumerate(found)}))

    branches = map_graphs(call.arguments, NestedGraph, backward)
    op = builder.forward.nodes[name].op
    contributions = unpack(builder(op, choice, *operands, *given.values(), **branches))
    by_position = dict(zip(varied, contributions, strict=True))
    return [None, *map(by_position.get, range(len(operands)))]
