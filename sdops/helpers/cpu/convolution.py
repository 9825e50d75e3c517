"""Convolution, on the staged kernels."""

from sdops.helpers.cpu.alone import offer

offer("conv")
offer("depthwise_conv")
