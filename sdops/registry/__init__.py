"""Declaring ops, binding calls to their signatures, and dispatching to helpers."""
