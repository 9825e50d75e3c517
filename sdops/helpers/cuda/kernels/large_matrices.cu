// Kernels that run before and after cuBLAS and cuSOLVER, for a batch of n x n matrices of dtype
// VALUE. Step k of a factorisation swapped row k with row swaps[k] - 1. `lines` is the number of
// rows, or of columns, in the whole batch.
#include "pivots.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

// Writes the scale that equilibrates each row, or 0 if the row holds inf or NaN.
KERNEL find_row_scales(Real* row_scales, const VALUE* __restrict__ x, int64 lines, int64 n) {
  FOR_EACH_WARP(row, lines) {
    Real largest = 0;
    for (int64 j = lane(); j < n; j += WARP) {
      largest = greater(magnitude(Real(x[row * n + j])), largest);
    }
    largest = across_lanes(largest, greater<Real>);
    if (lane() == 0) row_scales[row] = largest < infinity<Real>() ? scale_for(largest) : 0;
  }
}

// Writes the equilibrated matrices, as many identity matrices, and each column's sum of magnitudes
// and scale. A matrix that is not finite becomes the identity, and its column scales NaN.
KERNEL equilibrate(Real* __restrict__ scaled, Real* __restrict__ identities, Real* sums,
                   const Real* __restrict__ row_scales, Real* column_scales,
                   const VALUE* __restrict__ x, int64 lines, int64 n) {
  FOR_EACH_THREAD(column, lines) {
    int64 j = column % n, first_row = column - j, top = first_row * n + j;
    Real largest = 0, sum = 0;
    bool finite = true;
    for (int64 i = 0; i < n; ++i) {
      finite &= row_scales[first_row + i] != 0;
      largest = greater(fabs(Real(x[top + i * n]) * row_scales[first_row + i]), largest);
    }
    Real scale = finite ? scale_for(largest) : infinity<Real>() * 0;
    for (int64 i = 0; i < n; ++i) {
      Real value = finite ? Real(x[top + i * n]) * row_scales[first_row + i] * scale : Real(i == j);
      scaled[top + i * n] = value;
      identities[top + i * n] = i == j;
      sum += fabs(value);
    }
    sums[column] = sum;
    column_scales[column] = scale;
  }
}

// Writes the inverses of the original matrices from those of the equilibrated ones, and the sum of
// magnitudes in each column of the latter.
KERNEL unscale(VALUE* __restrict__ out, Real* sums, const Real* __restrict__ inverses,
               const Real* __restrict__ row_scales, const Real* __restrict__ column_scales,
               int64 lines, int64 n) {
  FOR_EACH_THREAD(column, lines) {
    int64 j = column % n, first_row = column - j, top = first_row * n + j;
    Real sum = 0;
    for (int64 i = 0; i < n; ++i) {
      Real value = inverses[top + i * n];
      out[top + i * n] = VALUE(value * column_scales[first_row + i] * row_scales[column]);
      sum += fabs(value);
    }
    sums[column] = sum;
  }
}

// Returns a matrix's 1-norm from its columns' sums, to every lane of the warp.
DEVICE Real one_norm(const Real* sums, int64 n) {
  Real largest = 0;
  for (int64 j = lane(); j < n; j += WARP) largest = greater(magnitude(sums[j]), largest);
  return across_lanes(largest, greater<Real>);
}

// Writes each matrix's Status. `faults` is positive for a zero pivot, and `limit` is the highest
// condition number allowed, or inf to allow any.
KERNEL find_statuses(int8* statuses, const int32* __restrict__ faults,
                     const Real* __restrict__ sums, const Real* __restrict__ inverse_sums,
                     int64 batch_size, int64 n, Real limit) {
  FOR_EACH_WARP(matrix, batch_size) {
    Real norm = one_norm(sums + matrix * n, n);
    Real condition = norm * one_norm(inverse_sums + matrix * n, n);
    Status status = condition <= limit || limit == infinity<Real>() ? FINE : ILL_CONDITIONED;
    if (lane() == 0) statuses[matrix] = faults[matrix] > 0 ? ZERO_PIVOT : status;
  }
}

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
KERNEL multiply_pivots(VALUE* out, const Real* __restrict__ factors,
                       const int32* __restrict__ swaps, int64 batch_size, int64 n) {
  FOR_EACH_THREAD(matrix, batch_size) {
    Determinant determinant;
    for (int k = 0; k < n; ++k) {
      determinant.include(factors[(matrix * n + k) * n + k], swaps[matrix * n + k] != k + 1);
    }
    out[matrix] = convert<VALUE>(determinant.value());
  }
}
