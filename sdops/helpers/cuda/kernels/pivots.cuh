// What the kernels for small and large matrices share.
#pragma once
#include "elementary.cuh"

// A product of pivots, with its exponent kept apart so that no partial product overflows.
struct Determinant {
  double mantissa = 1;
  int64 exponent = 0;

  DEVICE void include(double pivot, bool negated) {
    Parts<double> factor = split_any(negated ? -pivot : pivot);
    Parts<double> product = split_any(mantissa * factor.mantissa);
    mantissa = product.mantissa;
    exponent += factor.exponent + product.exponent;
  }

  // Adding 0 turns -0 into 0.
  DEVICE double value() const { return join_parts(mantissa, exponent) + 0.0; }
};
