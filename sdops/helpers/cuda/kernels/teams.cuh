// Teams of threads that each work on one row of an array, for reductions and normalisations.
#pragma once
#include "threads.cuh"

// A block is split into teams, whose size depends only on the rows' length, so the order of a sum
// does too. With `Strided`, neighbouring threads take neighbouring rows, as that is how they lie
// in memory.
template <bool Strided>
struct Team {
  int size = 1, per_block, number, member;

  DEVICE explicit Team(int64 length) {
    while (size < (Strided ? BLOCK_THREADS / WARP : BLOCK_THREADS) && 4 * size < length) size *= 2;
    per_block = BLOCK_THREADS / size;
    number = Strided ? threadIdx.x % per_block : threadIdx.x / size;
    member = Strided ? threadIdx.x / per_block : threadIdx.x % size;
  }

  // Combines the members' values, and returns the result to each. The whole block must take part.
  template <class T, class Combine>
  DEVICE T reduce(T value, Combine combine) const {
    __shared__ T offered[BLOCK_THREADS];
    int spacing = Strided ? per_block : 1;
    for (int distance = spacing * size / 2; distance >= spacing; distance /= 2) {
      if (distance < WARP) {
        value = combine(value, from_lane(value, lane() ^ distance));
      } else {
        offered[threadIdx.x] = value;
        __syncthreads();
        value = combine(value, offered[threadIdx.x ^ distance]);
        __syncthreads();
      }
    }
    return value;
  }
};

// A grid-stride loop over rows. A whole block makes each turn, so `row` may reach `count` or more.
#define FOR_EACH_ROW(row, team, count)                                                      \
  for (int64 row = int64(blockIdx.x) * team.per_block + team.number; row - team.number < (count); \
       row += int64(gridDim.x) * team.per_block)
