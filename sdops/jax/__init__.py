"""Runs ops on JAX's arrays, so that JAX can differentiate, batch and compile them."""

from sdops.core.errors import MissingExtraError

try:
    import jax as _library  # noqa: F401
except ImportError as _error:
    raise MissingExtraError(
        f"sdops.jax needs JAX ({_error}); install it with: pip install 'sdops[jax]'"
    ) from _error

from sdops.jax.calls import execute

__all__ = ["execute"]
