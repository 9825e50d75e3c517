// The determinant accumulator that small_matrices.cu and large_matrices.cu share.
#pragma once
#include "elementary.cuh"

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
