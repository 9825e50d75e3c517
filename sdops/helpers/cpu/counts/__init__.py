"""CPU helpers for the samplers of counts. Importing this package registers them.

docs/randomness.md is their specification: no edit may change a bit of any draw.
"""

from sdops.helpers.cpu.counts import binomial, multinomial, negative_binomial  # noqa: F401
