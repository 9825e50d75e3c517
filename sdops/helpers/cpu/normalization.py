"""Layer normalisation, on the staged kernels."""

from sdops.helpers.cpu.alone import offer

offer("layer_norm")
