"""Host-side code that the CPU and CUDA helpers share, so that both give the same results."""
