"""Branches, loops, lists and variables."""
