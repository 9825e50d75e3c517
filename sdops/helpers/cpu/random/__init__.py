"""CPU helpers for the random ops. Importing this package registers them.

docs/randomness.md is their specification: no edit may change a bit of any draw.
"""

from sdops.helpers.cpu.random import (  # noqa: F401
    direct_samplers,
    gamma,
    gamma_gradient,
    multinomial,
    poisson,
    proportions,
    shuffle,
)
