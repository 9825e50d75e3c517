"""The benchmark of a training step, beside PyTorch."""
