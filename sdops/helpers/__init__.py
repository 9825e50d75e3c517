"""Helpers: fast implementations of ops for one platform, used in place of an op's portable body.

`<platform>/<family>` holds the helpers for a family of ops, and `common` what the platforms share.
"""
