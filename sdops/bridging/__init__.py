"""What the bridges to PyTorch and JAX share. Nothing here imports either library.

A bridge turns a call into an `ArrayFunction` of the library's arrays, which it hands to the library
as one opaque operation. The derivatives of such a function are functions of the same kind.
"""
