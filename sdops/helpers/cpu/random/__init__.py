"""The samplers. docs/randomness.md is their specification: no change may alter a bit of a draw."""

from sdops.helpers.cpu.random import (  # noqa: F401
    direct_samplers,
    gamma,
    gamma_gradient,
    multinomial,
    poisson,
    proportions,
    shuffle,
)
