// Inverse, LU and determinant kernels for batches of SIZE x SIZE matrices of dtype VALUE.
#include "matrix_rows.cuh"

// Writes each matrix's inverse and Status, equilibrating its rows and columns first. `limit` is the
// highest condition number allowed, or inf to allow any.
KERNEL invert(VALUE* out, int8* statuses, const VALUE* __restrict__ x, int64 batch_size,
              Real limit) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn);
    Real largest = 0;
#pragma unroll
    for (Real value : a.row) largest = greater(fabs(value), largest);
    Real row_scale = scale_for(largest);
#pragma unroll
    for (Real& value : a.row) value *= row_scale;
    a.stage(in_order);

    largest = 0;
    for (int i = 0; a.active && i < N; ++i) largest = greater(fabs(a.element(i, a.own)), largest);
    Real column_scale = scale_for(largest), norm = a.one_norm(column_scale);
#pragma unroll
    for (int j = 0; j < N; ++j) a.row[j] *= from_lane<GROUP>(column_scale, j);

    // Lane k notes the row that step k chose, which is where that step's column belongs.
    int chosen = 0;
    bool zero_pivot = false;
#pragma unroll 1
    for (int k = 0; k < N; ++k) {
      Pivot pivot = a.eliminate_others(k);
      zero_pivot |= pivot.value == 0;
      if (a.own == k) chosen = pivot.lane;
    }
    a.stage([=](int k) { return from_lane<GROUP>(chosen, k); });

    bool finite = norm < infinity<Real>();
    bool usable = norm * a.one_norm(1) <= limit || limit == infinity<Real>();
    if (a.is_leader()) {
      statuses[a.batch_index()] =
          !finite ? FINE : zero_pivot ? ZERO_PIVOT : usable ? FINE : ILL_CONDITIONED;
    }
    for (int i = 0; i < N; ++i) {
      Real scale = from_lane<GROUP>(finite ? column_scale : infinity<Real>() * 0, i);
      if (a.active) a.element(i, a.own) = a.element(i, a.own) * scale * row_scale;
    }
    a.write(out);
  }
}

// Writes each matrix's packed LU factors, row permutation and Status.
KERNEL factorise(VALUE* out, int32* permutations, int8* statuses, const VALUE* __restrict__ x,
                 int64 batch_size) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn);
    bool zero_pivot = false;
#pragma unroll 1
    for (int k = 0; k < N; ++k) zero_pivot |= a.eliminate_below(k).value == 0;
    a.stage(in_order);
    a.write(out);
    if (a.active) permutations[a.batch_index() * N + a.position] = a.own;
    if (a.is_leader()) statuses[a.batch_index()] = zero_pivot ? ZERO_PIVOT : FINE;
  }
}

KERNEL compute_determinants(VALUE* out, const VALUE* __restrict__ x, int64 batch_size) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn);
    Determinant determinant;
#pragma unroll 1
    for (int k = 0; k < N; ++k) {
      Pivot pivot = a.eliminate_below(k);
      determinant.include(pivot.value, pivot.swapped);
    }
    if (a.is_leader()) out[a.batch_index()] = convert<VALUE>(determinant.value());
  }
}
