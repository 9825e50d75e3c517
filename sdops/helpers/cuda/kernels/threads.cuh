// Grid-stride loops, and shuffles, reductions and scans within a warp.
#pragma once
#include "types.cuh"

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK_THREADS)

constexpr int WARP = 32;
constexpr uint32 ALL_LANES = 0xFFFFFFFF;

DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int64 thread_number() { return int64(blockIdx.x) * BLOCK_THREADS + threadIdx.x; }
DEVICE int64 thread_count() { return int64(gridDim.x) * BLOCK_THREADS; }

// Grid-stride loops. In FOR_EACH_WARP, all lanes of a warp take the same items.
#define FOR_EACH_THREAD(item, count) \
  for (int64 item = thread_number(); item < (count); item += thread_count())
#define FOR_EACH_WARP(item, count) \
  for (int64 item = thread_number() / WARP; item < (count); item += thread_count() / WARP)

// Returns the value that lane `source` holds. The whole warp must take part, in groups of `Width`.
template <int Width = WARP, class T>
DEVICE T from_lane(T value, int source) {
  uint32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (uint32& word : words) word = __shfl_sync(ALL_LANES, word, source, Width);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Reduces each group of `Width` lanes, and returns the result to every lane of the group. `combine`
// must be commutative.
template <int Width = WARP, class T, class Combine>
DEVICE T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int distance = Width / 2; distance > 0; distance /= 2) {
    value = combine(value, from_lane(value, lane() ^ distance));
  }
  return value;
}

// Returns an inclusive scan: the values from lane `first` to this lane, combined in order.
template <class T, class Combine>
DEVICE T scan_lanes(T value, Combine combine, int first = 0) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    T earlier = from_lane(value, greater(lane() - distance, 0));
    if (lane() - distance >= first) value = combine(earlier, value);
  }
  return value;
}
