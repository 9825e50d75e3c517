"""The CPU helpers: compiled kernels for the ops, and the thread pool that runs them.

A helper is one platform's implementation of an op. One that is registered with `screens=True` looks
for bad input values as it works and raises BadValueFound, after which the op's own check reports
the error.
"""
