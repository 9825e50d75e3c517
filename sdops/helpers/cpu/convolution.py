"""CPU helpers for convolution, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.alone import offer

offer("conv")
offer("depthwise_conv")
