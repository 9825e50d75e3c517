"""The primitives by which JAX sees a call, with their rules for each transformation.

The parameter `results` of `sdops_execute` holds the shape and dtype that the op gives each result.
If only running the call shows them, it holds the message for when the call is compiled.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from sdops.bridging.batching import call_on_batch
from sdops.bridging.derivatives import Derivative, Pullback, Pushforward
from sdops.bridging.functions import ArrayFunction, OpCall
from sdops.bridging.inference import deciding_operands, require_traceable, traced_size_error
from sdops.core import seeds
from sdops.core.errors import InvalidTypeError, InvalidValueError, UnsupportedError, raise_within
from sdops.core.spec import Spec, has_static_shape
from sdops.jax.arrays import fill_buffers, held_as, run_eagerly
from sdops.registry.rules import carries_gradient

_execute = Primitive("sdops_execute")
_execute.multiple_results = True


def spec_of(array: Any) -> Spec:
    """Returns the Spec of an array, a tracer or a number, without its contents."""
    array = array if isinstance(array, jax.Array) else jax.typeof(array)
    if not isinstance(array.dtype, np.dtype):
        raise InvalidTypeError(f"dtype {array.dtype} is not supported")
    return Spec(array.shape, array.dtype)


def apply(function: ArrayFunction, operands: Sequence[Any]) -> Sequence[Any]:
    """Returns the function's results, as JAX's current transformations need them."""
    try:
        results = _infer(function, operands)
    except Exception as error:
        raise_within(repr(function), error)
    if isinstance(results, str) and not any(isinstance(x, jax.core.Tracer) for x in operands):
        with jax.ensure_compile_time_eval():
            return run_eagerly(function, operands)
    found: Sequence[Any] = _execute.bind(*_vary_alike(operands), function=function, results=results)
    return found


def _vary_alike(operands: Sequence[Any]) -> Sequence[Any]:
    """Under `shard_map`, marks every operand as varying over each mesh axis that any does.

    JAX then sums the gradient of an operand that the devices share.
    """
    axes: list[frozenset[Any]] = [
        jax.typeof(x).manual_axis_type.varying if isinstance(x, jax.core.Tracer) else frozenset()
        for x in operands
    ]
    every = frozenset().union(*axes)
    return [
        x if own == every else jax.lax.pcast(x, tuple(every - own), to="varying")
        for x, own in zip(operands, axes, strict=True)
    ]


def _infer(function: ArrayFunction, operands: Sequence[Any]) -> tuple[Spec, ...] | str:
    """Returns the parameter `results`. Concrete operands are read only if a size needs them."""
    specs = list(map(spec_of, operands))
    results = function.infer(specs)
    if isinstance(function, OpCall) and not all(map(has_static_shape, results)):
        for at, x in enumerate(operands):
            if not isinstance(x, jax.core.Tracer):
                specs[at] = Spec.of(np.asarray(x, specs[at].dtype))
        results = function.infer(specs)
        if not all(map(has_static_shape, results)):
            return str(traced_size_error(function, deciding_operands(function, specs)))
    return tuple(y.without_value() for y in results)


def _known(function: ArrayFunction, results: tuple[Spec, ...] | str) -> tuple[Spec, ...]:
    """Returns the results' Specs for a call that is being compiled. Raises if it cannot be."""
    try:
        if isinstance(results, str):
            raise InvalidValueError(results)
        require_traceable(function.root, results)
    except Exception as error:
        raise_within(repr(function), error)
    return results


def _run(*operands: Any, function: ArrayFunction, results: Any) -> list[Any]:
    return run_eagerly(function, operands)


def _abstract_results(*operands: Any, function: ArrayFunction, results: Any) -> list[Any]:
    varying = {}
    if operands and (first := operands[0]).manual_axis_type.varying:
        sharding = jax.NamedSharding(first.sharding.mesh, jax.P())
        varying = {"sharding": sharding, "manual_axis_type": first.manual_axis_type}
    specs = _known(function, results)
    return [jax.core.ShapedArray(y.shape, held_as(y.dtype), **varying) for y in specs]


def _call_back(*operands: Any, function: ArrayFunction, results: tuple[Spec, ...]) -> Any:
    """The compiled form of a call, in which XLA lends its buffers to the op."""
    if isinstance(function, Derivative):
        function.check_rules(list(map(spec_of, operands)))
    held = [jax.ShapeDtypeStruct(y.shape, held_as(y.dtype)) for y in results]
    narrows = any(x.dtype != y.dtype for x, y in zip(held, results, strict=True))
    return (
        buffer_callback(partial(fill_buffers, function, narrows), held)(*operands) if held else []
    )


def _jvp(
    operands: Sequence[Any], tangents: Sequence[Any], *, function: ArrayFunction, results: Any
) -> tuple[Sequence[Any], list[Any]]:
    found = _execute.bind(*operands, function=function, results=results)
    inputs = tuple(
        at
        for at, (x, tangent) in enumerate(zip(operands, tangents, strict=True))
        if type(tangent) is not ad.Zero and carries_gradient(spec_of(x))
    )
    outputs = tuple(at for at, y in enumerate(found) if carries_gradient(spec_of(y)))
    changes = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in found]
    if inputs and outputs:
        pushforward = Pushforward(function, len(operands), inputs, outputs)
        moved = apply(pushforward, [*operands, *found, *(tangents[at] for at in inputs)])
        for at, change in zip(outputs, moved, strict=True):
            changes[at] = change
    return found, changes


def _transpose(
    grads: Sequence[Any], *operands: Any, function: ArrayFunction, results: Any
) -> list[Any]:
    """Turns a push-forward into a pull-back, which is how JAX gets reverse mode."""
    if not isinstance(function, Pushforward):
        raise UnsupportedError(f"{function!r}: it is not known to be linear, so use jax.vjp")
    first = len(operands) - len(function.inputs)
    wanted = [at for at in range(first, len(operands)) if ad.is_undefined_primal(operands[at])]
    given = [at for at, grad in enumerate(grads) if type(grad) is not ad.Zero]
    found = {}
    if wanted and given:
        pullback = Pullback(
            function.of,
            function.count,
            tuple(function.inputs[at - first] for at in wanted),
            tuple(function.outputs[at] for at in given),
        )
        known = operands[: first if function.of.saves_results else function.count]
        gradients = apply(pullback, [*known, *(grads[at] for at in given)])
        found = dict(zip(wanted, gradients, strict=True))
    return list(map(found.get, range(len(operands))))


def _batch(
    operands: Sequence[Any], axes: Sequence[int | None], *, function: ArrayFunction, results: Any
) -> tuple[Sequence[Any], list[int]]:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    mapped = {
        at: jax.numpy.moveaxis(operands[at], axis, 0)
        for at, axis in enumerate(axes)
        if axis is not None
    }

    def call_on_member(member: dict[int, Any]) -> Any:
        given = [member.get(at, x) for at, x in enumerate(operands)]
        return _execute.bind(*given, function=function, results=results)

    found = None
    if function.root.op.batching is not None:
        batches = [
            mapped[at] if at in mapped else jax.numpy.broadcast_to(x, (size, *np.shape(x)))
            for at, x in enumerate(operands)
        ]
        specs = [Spec(x.shape[1:], x.dtype) for x in batches]
        found = call_on_batch(function, batches, specs, apply)
    if found is None:
        found = jax.lax.map(call_on_member, mapped)
    return found, [0] * len(found)


_execute.def_impl(_run)
_execute.def_abstract_eval(_abstract_results)
mlir.register_lowering(_execute, mlir.lower_fun(_call_back, multiple_results=True))
ad.primitive_jvps[_execute] = _jvp
ad.primitive_transposes[_execute] = _transpose
batching.primitive_batchers[_execute] = _batch

# Gives a new seed to a call that runs at once, and refuses one that would be run many times.
_fresh_seed = Primitive("sdops_fresh_seed")


def seed_words(seed: int) -> Any:
    """Returns a seed as its high and low 32 bits, which JAX can hold in either mode."""
    return np.array(divmod(seed % 2**64, 2**32), np.uint32)


def fresh_seed() -> Any:
    """Returns the default generator's next seed. Raises under `jit`, `vmap` and the like."""
    return _fresh_seed.bind()


def _ask_for_seed(*_: Any) -> NoReturn:
    raise InvalidValueError(
        "under jit, vmap or control flow it needs a seed, or it would repeat its draws; "
        "pass seed=, which may be a traced integer or a JAX key"
    )


_fresh_seed.def_impl(lambda: seed_words(seeds.next_seed()))
_fresh_seed.def_abstract_eval(_ask_for_seed)
batching.fancy_primitive_batchers[_fresh_seed] = _ask_for_seed
