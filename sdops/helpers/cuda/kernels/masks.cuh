// Random masks, for dropout and Bernoulli draws. An element takes 16 bits, and more on a tie.
#pragma once
#include "philox.cuh"

constexpr int MASK_RUN = 8;

// True with a probability of (whole + fraction / 2^64) / 2^16.
struct Mask {
  Stream stream;
  uint32 whole;
  uint64 fraction;

  // Bit k is element k of the block.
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
