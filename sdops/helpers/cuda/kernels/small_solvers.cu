// Linear systems and Cholesky factors for batches of SIZE x SIZE matrices of dtype VALUE.
#include "matrix_rows.cuh"

// Substitutes through one triangle of the staged matrix. Takes this lane's element of a right-hand
// side, and returns its element of the solution.
DEVICE Real substitute(const Matrices& a, Real x, bool lower, bool has_unit_diagonal = false) {
#pragma unroll 1
  for (int step = 0; step < N; ++step) {
    int k = lower ? step : N - 1 - step;
    Real factor = a.active ? a.element(a.own, k) : 1;
    if (a.own == k && !has_unit_diagonal) x /= factor;
    Real known = from_lane<GROUP>(x, k);
    if (lower ? a.own > k : a.own < k) x = fma(-factor, known, x);
  }
  return x;
}

// Writes `solution` of each column of `b`. This lane starts from the elements in row `source`.
template <class Solution>
DEVICE void solve_columns(const Matrices& a, VALUE* out, const VALUE* b, int64 columns, int source,
                          Solution solution) {
  int64 top = a.batch_index() * N;
  for (int64 j = 0; j < columns; ++j) {
    Real x = solution(a.active ? Real(b[(top + source) * columns + j]) : Real(0));
    if (a.active) out[(top + a.own) * columns + j] = VALUE(x);
  }
}

// Writes each system's solution, by partial pivoting, and whether it has a zero pivot.
KERNEL solve(VALUE* out, int8* faults, const VALUE* __restrict__ x, int64 batch_size,
             const VALUE* __restrict__ b, int64 columns, int64 adjoint) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn, adjoint);
    // Lane k notes the row that step k chose.
    int chosen = 0;
    bool zero_pivot = false;
#pragma unroll 1
    for (int k = 0; k < N; ++k) {
      Pivot pivot = a.eliminate_below(k);
      zero_pivot |= pivot.value == 0;
      if (a.own == k) chosen = pivot.lane;
    }
    a.stage(in_order);
    solve_columns(a, out, b, columns, chosen,
                  [&](Real y) { return substitute(a, substitute(a, y, true, true), false); });
    if (a.is_leader()) faults[a.batch_index()] = zero_pivot;
  }
}

// Writes each triangular system's solution, and whether it has a zero on its diagonal. `lower`
// names the triangle that is used after any transposition.
KERNEL solve_triangular(VALUE* out, int8* faults, const VALUE* __restrict__ x, int64 batch_size,
                        const VALUE* __restrict__ b, int64 columns, int64 adjoint, int64 lower) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn, adjoint);
    if (adjoint) a.stage(in_order);
    solve_columns(a, out, b, columns, a.own, [&](Real y) { return substitute(a, y, lower); });
    int has_zero = across_lanes<GROUP>(int(a.active && a.element(a.own, a.own) == 0), greater<int>);
    if (a.is_leader()) faults[a.batch_index()] = has_zero;
  }
}

// Writes each matrix's Cholesky factor, and whether it has none and so is a triangle of NaN.
KERNEL cholesky(VALUE* out, int8* faults, const VALUE* __restrict__ x, int64 batch_size) {
  FOR_EACH_WARP(turn, ceil_div(batch_size, PER_WARP)) {
    Matrices a(x, batch_size, turn);
    bool failed = false;
    // The upper triangle is updated too, but never reaches the lower one.
#pragma unroll 1
    for (int k = 0; k < N; ++k) {
      Real square = from_lane<GROUP>(a.row[0], k), pivot = sqrt(square);
      Real finished = a.own == k ? pivot : a.row[0] / pivot;
      failed |= !(square > 0);
#pragma unroll
      for (int j = 1; j < N; ++j) {
        Real other = from_lane<GROUP>(finished, lesser(k + j, N - 1));
        a.row[j - 1] = j < N - k ? fma(-finished, other, a.row[j]) : a.row[j];
      }
      a.row[N - 1] = finished;
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      a.row[j] = j > a.own ? 0 : failed ? infinity<Real>() * 0 : a.row[j];
    }
    a.stage(in_order);
    a.write(out);
    if (a.is_leader()) faults[a.batch_index()] = failed;
  }
}
