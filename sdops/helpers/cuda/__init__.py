"""The CUDA helpers, one module per op family, which launch the sources in kernels/ through CuPy.

A helper is one platform's implementation of an op. One that is registered with `screens=True` looks
for bad input values as it works and raises BadValueFound, after which the op's own check reports
the error.
"""
