"""The CPU's table of lowerings."""

from sdops.helpers.common.staged.lowering import SHARED, Lowerings

LOWERINGS = Lowerings(SHARED)
lowers = LOWERINGS.lowers
