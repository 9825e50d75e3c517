"""The framework-neutral graph: its structure, inference, assembly and file format."""
