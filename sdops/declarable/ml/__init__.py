"""Ops for classical machine learning."""
