"""The cost of a call by name on small and middling inputs, beside NumPy."""
