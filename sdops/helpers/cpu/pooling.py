"""Pooling, on the staged kernels."""

from sdops.helpers.cpu.alone import offer

offer("max_pool")
offer("avg_pool")
