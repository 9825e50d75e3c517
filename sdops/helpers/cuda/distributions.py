"""Registers the CUDA helpers of the family `distributions`, which all run on one kernel."""

from sdops.helpers.common.distributions import register_helpers
from sdops.helpers.cuda.random import draw_transformed

register_helpers("cuda", draw_transformed)
