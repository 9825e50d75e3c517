"""The framework-neutral graph, with its builder, shape inference, gradients and file format."""
