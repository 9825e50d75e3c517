"""PyTorch's segment reductions in the mode where, like ours, they repeat."""

import torch

from benchmarks.libraries.torch import VERSION, segment

__all__ = ["VERSION", "segment"]

torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False
