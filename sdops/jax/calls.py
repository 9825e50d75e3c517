"""Holds `sdops.jax.execute`, which binds a call on JAX's arrays."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from sdops.bridging import binding
from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError
from sdops.core.gpu import is_on_gpu
from sdops.jax.arrays import fits, held_as
from sdops.jax.primitives import apply, fresh_seed, seed_words, spec_of
from sdops.registry.arguments import as_seed
from sdops.registry.binding import Call
from sdops.registry.op import Op

# The dtypes that stand for 64-bit ones in JAX's default mode.
_WIDER = {"int32": "int64", "uint32": "uint64", "float32": "float64", "complex64": "complex128"}


class _Jax(binding.Library):
    array_type = jax.Array

    def dtype_of(self, array: Any) -> DType:
        return spec_of(array).dtype

    def from_array(self, array: Array) -> Any:
        if is_on_gpu(array):
            return jax.dlpack.from_dlpack(array)
        if not fits(array, dtype := held_as(array.dtype)):
            return array.copy()
        # Under jit, too, the array must stay concrete, since it may decide a size.
        with jax.ensure_compile_time_eval(), np.errstate(all="ignore"):
            return jax.device_put(array.astype(dtype))

    def seed_array(self, seed: Any) -> Any:
        if seed is None:
            return fresh_seed()
        if isinstance(seed, np.ndarray) and seed.size == 1:
            seed = as_seed(seed.item())
        if isinstance(seed, int):
            return seed_words(seed)
        if not jax.dtypes.issubdtype(seed.dtype, jax.dtypes.prng_key):
            return seed
        if seed.shape:
            raise InvalidTypeError(f"argument 'seed': expected one key, got {list(seed.shape)}")
        words = jax.random.key_data(seed)
        return words if words.shape == (2,) else jax.random.bits(seed, (2,), np.uint32)

    def contents(self, array: Any) -> Any:
        return None if isinstance(array, jax.core.Tracer) else array.tolist()

    def as_plain(self, value: Any) -> Any:
        # JAX's scalar types, such as `jnp.float32`, are not NumPy's.
        is_scalar_type = isinstance(value, type(jax.numpy.float32))
        return value.dtype if is_scalar_type else value

    def adapt(self, op: Op, call: Call) -> tuple[Call, Mapping[int, DType]]:
        """Treats a weakly typed array as a Python number, and widens what JAX has narrowed."""
        values, rules, widened = call.values(), op.binder.rules(call), {}
        arrays = [at for at, x in enumerate(values) if isinstance(x, jax.Array | np.ndarray)]
        weak = [at for at in arrays if getattr(values[at], "weak_type", False)]
        strong = {rules[at].group: values[at].dtype for at in arrays if at not in weak}
        for at in weak:
            dtype = strong.get(rules[at].group) if rules[at].group else None
            if dtype is not None and jax.numpy.result_type(values[at], dtype) == dtype:
                values[at] = values[at].astype(dtype)
        if held_as(dtypes.INT64) != dtypes.INT64:
            for at in arrays:
                name, rule = dtypes.name_of(self.dtype_of(values[at])), rules[at]
                wider = _WIDER.get(name)
                meets_wider = bool(rule.group) and any(
                    rules[other].group == rule.group and values[other].dtype == wider
                    for other in arrays
                )
                if wider in rule.dtypes and (meets_wider or name not in rule.dtypes):
                    widened[at] = dtypes.as_dtype(wider)
        return call.with_values(values), widened


_JAX = _Jax()


def execute(name: str, /, *inputs: Any, **arguments: Any) -> Any:
    """Runs an op like `sdops.execute`, but on JAX's arrays, and so that JAX can differentiate it.

    It works under `jit`, `grad` and `vmap`. `seed` may be a key or an integer array, and may be
    traced. A random op needs one wherever JAX would otherwise repeat its draws.
    """
    if "device" in arguments:
        raise InvalidTypeError(f"{name}: device is not taken; the op runs where its inputs are")
    return binding.execute(_JAX, name, inputs, arguments, apply)
