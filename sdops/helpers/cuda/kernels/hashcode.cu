// One level of hashcode, over data of dtype VALUE. A warp folds a block of 32, as the dot product
// of its values with the powers of 31.
#include "threads.cuh"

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

KERNEL fold_blocks(int64* out, int64 blocks, const VALUE* __restrict__ x, int64 size) {
  uint64 usual = power_of_31(WARP - 1 - lane());
  FOR_EACH_WARP(block, blocks) {
    int length = lesser<int64>(size - block * WARP, WARP);
    uint64 power = length == WARP ? usual : power_of_31(length - 1 - lane());
    uint64 term = lane() < length ? as_integer(x[block * WARP + lane()]) : 0;
    // The first value follows the starting 1.
    if (lane() == 0) term += length > 0 ? 31 : 1;
    uint64 sum = across_lanes(term * power, [](uint64 a, uint64 b) { return a + b; });
    if (lane() == 0) out[block] = sum;
  }
}
