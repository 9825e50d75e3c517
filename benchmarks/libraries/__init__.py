"""One module for each library, named as the library is imported, and one for the floor.

A module has a `VERSION`, and a function for each kind of work that its library can do. That takes
a row's inputs, moves them into the library's own arrays, and gives the idioms to time by name, the
likeliest to win first. An idiom returns once its result, or a tuple that starts with it, is ready.

An idiom is made of the library's own calls on its own threads. Whatever follows from the inputs,
such as the lengths of segments, is worked out inside it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Idioms: TypeAlias = dict[str, Callable[[], Any]]

LABELS = {
    "sdops": "sdops",
    "floor": "Floor",
    "numpy": "NumPy",
    "mkl_random": "mkl_random",
    "cupy": "CuPy",
    "torch": "PyTorch",
    "torch_deterministic": "PyTorch, deterministic",
    "tensorflow": "TensorFlow",
    "jax": "JAX",
}
ON_CPU = tuple(name for name in LABELS if name not in ("cupy", "torch_deterministic"))
ON_GPU = ("sdops", "floor", "cupy", "torch", "torch_deterministic", "jax")
PEERS = tuple(name for name in LABELS if name not in ("sdops", "floor"))
