"""CPU helpers for convolution, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.single_op import offer

offer("conv")
offer("depthwise_conv")
