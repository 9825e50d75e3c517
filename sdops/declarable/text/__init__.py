"""Ops for text."""
