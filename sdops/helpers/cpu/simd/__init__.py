"""Explicit SIMD for Numba kernels.

A function under `@Kernel` is run once for each set of argument types, on stand-ins whose
operators emit LLVM vector instructions. Numba compiles, caches and calls the result. So nothing
rests on the auto-vectoriser, a dtype never widens unasked, and no multiply-add is fused unless
`fma` says so: the bits are the same on every instruction set.

Plain Python control flow runs while the kernel is traced, and so unrolls or specialises it.
Control flow at run time is written with `loop`, `repeat_while` and `when`, and a value that must
outlive one of their bodies is kept in a `Cell`.
"""
