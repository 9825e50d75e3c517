"""Codes of a few bits each, packed into bytes along an array's last axis."""

from typing import Any

import numpy as np


def unpack_bits(packed: Any, bits: int, bit_order: str = "little", xp: Any = np) -> Any:
    """Returns a uint8 for each code. In the order "little", a byte's lowest bits come first."""
    shifts = range(0, 8, bits) if bit_order == "little" else range(8 - bits, -1, -bits)
    codes = xp.empty((*packed.shape[:-1], packed.shape[-1] * len(shifts)), np.uint8)
    for place, shift in enumerate(shifts):
        codes[..., place :: len(shifts)] = (packed >> shift) & (2**bits - 1)
    return codes


def pack_bits(codes: Any, bits: int, length: int | None = None) -> Any:
    """Returns the lowest bits of one-byte elements, in the order "little".

    Each row is padded with zeros to `length` codes, if that is given, and then to whole bytes.
    """
    count, codes = 8 // bits, codes.view(np.uint8)
    packed = np.zeros((*codes.shape[:-1], -(-(length or codes.shape[-1]) // count)), np.uint8)
    for place in range(count):
        part = codes[..., place::count]
        packed[..., : part.shape[-1]] |= (part & (2**bits - 1)) << (place * bits)
    return packed
