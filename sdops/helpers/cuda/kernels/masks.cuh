// Random masks for dropout and Bernoulli draws. An element compares 16 random bits with a
// threshold, and draws 64 more only if they are equal.
#pragma once
#include "philox.cuh"

// The number of mask elements that one Philox block gives.
constexpr int MASK_RUN = 8;

// A random mask whose elements are true with probability (whole + fraction / 2^64) / 2^16.
struct Mask {
  Stream stream;
  uint32 whole;
  uint64 fraction;

  // Returns the mask elements of Philox block `index`, with element k in bit k.
  DEVICE uint32 bits(uint64 index) const {
    Block block = stream.block(index);
    uint32 kept = 0, tied = 0;
#pragma unroll
    for (int k = 0; k < MASK_RUN; ++k) {
      uint32 field = block.words[k / 2] >> k % 2 * 16 & 0xFFFF;
      kept |= uint32(field < whole) << k;
      tied |= uint32(field == whole) << k;
    }
    for (; tied != 0; tied &= tied - 1) {
      int k = __ffs(tied) - 1;
      kept |= uint32(stream.block(index * MASK_RUN + k, 1).wide(0) < fraction) << k;
    }
    return kept;
  }
};
