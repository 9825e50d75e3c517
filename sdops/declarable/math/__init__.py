"""Elementwise maths, reductions and transforms."""
