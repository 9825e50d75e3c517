"""CPU helpers for pooling, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.alone import offer

offer("max_pool")
offer("avg_pool")
