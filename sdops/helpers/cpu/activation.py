"""CPU helpers for softmax, which run a large call on the graph compiler's kernels."""

from sdops.helpers.cpu.single_op import offer

offer("softmax")
offer("log_softmax")
