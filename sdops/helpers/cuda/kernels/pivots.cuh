// The statuses, scaling and determinant that small_matrices.cu and large_matrices.cu share.
#pragma once
#include "elementary.cuh"

// As in helpers/common/pivoting.py.
enum Status : int8 { FINE, ZERO_PIVOT, ILL_CONDITIONED };

// Returns |x|, or inf for NaN, so that a running maximum cannot lose a NaN.
template <class Real>
DEVICE Real magnitude(Real x) { return lesser(fabs(x), infinity<Real>()); }

// Returns the power of two that brings a row's or column's largest magnitude near 1, exactly.
template <class Real>
DEVICE Real scale_for(Real largest) {
  constexpr int bias = Layout<Real>::BIAS;
  return add_exponent(Real(1), greater(bias - exponent_field(largest), 1 - bias));
}

// A product of pivots, with its exponent kept apart so that no partial product overflows.
struct Determinant {
  double mantissa = 1;
  int64 exponent = 0;

  // Multiplies the product by a pivot, or by its negative if rows were swapped to reach the pivot.
  DEVICE void include(double pivot, bool negated) {
    Parts<double> factor = split_any(negated ? -pivot : pivot);
    Parts<double> product = split_any(mantissa * factor.mantissa);
    mantissa = product.mantissa;
    exponent += factor.exponent + product.exponent;
  }

  // Returns the product. Adding 0 turns -0 into 0.
  DEVICE double value() const { return join_parts(mantissa, exponent) + 0.0; }
};
