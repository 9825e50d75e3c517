// Kernels that read the LU factors from cuBLAS and cuSOLVER, for a batch of n x n matrices of dtype
// VALUE. Step k of a factorisation swapped row k with row swaps[k] - 1.
#include "pivots.cuh"
#include "threads.cuh"

// Converts each matrix's sequence of row swaps to a permutation.
KERNEL apply_swaps(int32* permutations, const int32* __restrict__ swaps, int64 batch_size,
                   int64 n) {
  FOR_EACH_THREAD(matrix, batch_size) {
    int32* order = permutations + matrix * n;
    for (int k = 0; k < n; ++k) order[k] = k;
    for (int k = 0; k < n; ++k) {
      // Clamped, since the libraries do not document which pivot they choose in a column of NaN.
      int other = lesser<int64>(greater(swaps[matrix * n + k] - 1, k), n - 1), moved = order[other];
      order[other] = order[k];
      order[k] = moved;
    }
  }
}

// Writes each matrix's determinant: the product of its pivots, negated once for each swap.
KERNEL multiply_pivots(VALUE* out, const Working<VALUE>* __restrict__ factors,
                       const int32* __restrict__ swaps, int64 batch_size, int64 n) {
  FOR_EACH_THREAD(matrix, batch_size) {
    Determinant determinant;
    for (int k = 0; k < n; ++k) {
      determinant.include(factors[(matrix * n + k) * n + k], swaps[matrix * n + k] != k + 1);
    }
    out[matrix] = convert<VALUE>(determinant.value());
  }
}
