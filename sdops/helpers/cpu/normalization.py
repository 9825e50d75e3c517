"""The CPU helper for layer_norm, which runs a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.single_op import offer

offer("layer_norm")
