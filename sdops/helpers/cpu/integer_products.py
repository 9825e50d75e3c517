"""CPU helpers for 8-bit products, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.single_op import offer

offer("integer_matmul")
offer("integer_conv")
