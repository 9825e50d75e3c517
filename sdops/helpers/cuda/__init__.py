"""The CUDA helpers, one module per op family, which launch the sources in kernels/ through CuPy."""
