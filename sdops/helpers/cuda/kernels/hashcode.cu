// The kernel of hashcode, which computes one level of the hash tree over data of dtype VALUE.
#include "threads.cuh"

// Returns the integer that is hashed for x: its value, or a float's bits. A 16-bit float is first
// widened to float32.
template <class Number>
DEVICE uint64 as_integer(Number x) {
  if constexpr (is_same<Number, float16>) {
    // The device's conversion would drop a NaN's sign and payload.
    if (x != x) return int32(uint32(x.bits) >> 15 << 31 | 0x7F800000 | (x.bits & 0x3FF) << 13);
  }
  if constexpr (is_same<Number, double>) return bit_cast<uint64>(x);
  else if constexpr (is_float<Number>) return bit_cast<int32>(float(x));
  else return x;
}

DEVICE uint64 power_of_31(int exponent) {
  uint64 result = 1;
  for (uint64 square = 31; exponent > 0; exponent >>= 1, square *= square) {
    if (exponent & 1) result *= square;
  }
  return result;
}

// Hashes each block of 32 values by the recurrence h = 31 * h + value, starting from h = 1. A warp
// computes a block's hash as the dot product of its values with the powers of 31.
KERNEL fold_blocks(int64* out, int64 blocks, const VALUE* __restrict__ x, int64 size) {
  uint64 full_block_power = power_of_31(WARP - 1 - lane());
  FOR_EACH_WARP(block, blocks) {
    int length = lesser<int64>(size - block * WARP, WARP);
    uint64 power = length == WARP ? full_block_power : power_of_31(length - 1 - lane());
    uint64 term = lane() < length ? as_integer(x[block * WARP + lane()]) : 0;
    // The first value's term also carries the initial h = 1.
    if (lane() == 0) term += length > 0 ? 31 : 1;
    uint64 sum = across_lanes(term * power, [](uint64 a, uint64 b) { return a + b; });
    if (lane() == 0) out[block] = sum;
  }
}
