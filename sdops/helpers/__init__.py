"""Kernels, by platform. `<platform>/<family>` holds the helpers for `declarable/<family>`."""
