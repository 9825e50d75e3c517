"""The CPU helpers: Numba kernels for the ops, and the thread pool that runs them."""
