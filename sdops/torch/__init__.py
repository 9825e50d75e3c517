"""Runs ops on PyTorch's arrays, so that PyTorch can differentiate, batch and compile them."""

from sdops.core.errors import MissingExtraError

try:
    import torch as _library  # noqa: F401
except ImportError as _error:
    raise MissingExtraError(
        f"sdops.torch needs PyTorch ({_error}); install it with: pip install 'sdops[torch]'"
    ) from _error

from sdops.torch.calls import execute

__all__ = ["execute"]
