"""A small language for writing CPU kernels in explicit SIMD, compiled by LLVM.

A function under `@Kernel` is traced: it runs once for each set of argument types, on symbolic
values whose operators emit LLVM vector instructions. The result is compiled and kept on disk.
So nothing depends on the auto-vectoriser, a dtype never widens implicitly, and a multiply-add is
fused only by `fma`. Results therefore have the same bits on every instruction set.

Plain Python control flow runs while the kernel is traced, and so unrolls or specialises the kernel.
Control flow at run time is written with `loop`, `repeat_while` and `when`, and a value that must
outlive one of their bodies is kept in a `Cell`.
"""
