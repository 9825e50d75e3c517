"""CPU helpers for pooling, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.single_op import offer

offer("max_pool")
offer("avg_pool")
