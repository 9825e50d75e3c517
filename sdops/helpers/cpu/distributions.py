"""Registers the CPU helpers of the family `distributions`, which all run on one kernel."""

from sdops.helpers.common.distributions import register_helpers
from sdops.helpers.cpu.transforms import draw

register_helpers("cpu", draw)
