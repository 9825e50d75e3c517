"""Segment reductions, scatters and sparse arrays."""
