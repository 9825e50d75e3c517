// Reads the LU factors that cuBLAS and cuSOLVER give for matrices of dtype VALUE. Step k swapped
// row k with row swaps[k] - 1.
#include "pivots.cuh"
#include "threads.cuh"

KERNEL apply_swaps(int32* permutations, const int32* __restrict__ swaps, int64 members, int64 n) {
  FOR_EACH_THREAD(member, members) {
    int32* order = permutations + member * n;
    for (int k = 0; k < n; ++k) order[k] = k;
    for (int k = 0; k < n; ++k) {
      // What the libraries choose in a column of NaN is not documented.
      int other = lesser<int64>(greater(swaps[member * n + k] - 1, k), n - 1), moved = order[other];
      order[other] = order[k];
      order[k] = moved;
    }
  }
}

KERNEL multiply_pivots(VALUE* out, const Working<VALUE>* __restrict__ factors,
                       const int32* __restrict__ swaps, int64 members, int64 n) {
  FOR_EACH_THREAD(member, members) {
    Determinant determinant;
    for (int k = 0; k < n; ++k) {
      determinant.include(factors[(member * n + k) * n + k], swaps[member * n + k] != k + 1);
    }
    out[member] = convert<VALUE>(determinant.value());
  }
}
