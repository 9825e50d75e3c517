"""The samplers. docs/randomness.md is their specification: no change may alter a bit of a draw."""

from sdops.helpers.cpu.random import direct, gamma, multinomial, poisson, shuffle  # noqa: F401
