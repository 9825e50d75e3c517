"""Kernels, by platform. `<platform>/<family>` holds the helpers for a family of ops."""
