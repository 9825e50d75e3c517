"""Random samplers."""
