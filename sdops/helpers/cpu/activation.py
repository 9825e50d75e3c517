"""Softmax, on the staged kernels."""

from sdops.helpers.cpu.alone import offer

offer("softmax")
offer("log_softmax")
