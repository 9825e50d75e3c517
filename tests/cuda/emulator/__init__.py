"""A stand-in for CuPy and a GPU, so that the CUDA path runs where there is neither."""
