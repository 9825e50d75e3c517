// Rows of logits of dtype VALUE, which a warp reads in tiles of TILE classes, and their weights.
#pragma once
#include "elementary.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

constexpr int STEPS = TILE / WARP;

#define LOGITS_PARAMETERS const VALUE* __restrict__ values, int64 rows, int64 classes
#define LOGITS Logits{values, rows, classes, ceil_div(classes, TILE)}

DEVICE int64 add(int64 a, int64 b) { return a + b; }

// The matrix of logits, with one row per distribution. Columns past the end read as -inf.
struct Logits {
  const VALUE* values;
  int64 rows, classes, tiles;

  DEVICE Real at(int64 row, int64 column) const {
    return column < classes ? Real(values[row * classes + column]) : -infinity<Real>();
  }

  // Returns exp(x) in fixed point, for x <= 0, scaled so that a row's total only just fits in int64.
  DEVICE int64 fixed_exp(Real x) const {
    Parts<Real> parts = exp_parts(greater(x, Real(-64)));
    return add_exponent(parts.mantissa, parts.exponent + __clzll(classes - 1) - 2);
  }

  DEVICE int64 weight(int64 row, int64 column, Real peak) const {
    return fixed_exp(at(row, column) - peak);
  }
};

// Returns the greater of the two values. NaN counts as +inf, which is equally invalid and which no
// later logit can displace.
DEVICE Real higher(Real peak, Real logit) { return greater(lesser(logit, infinity<Real>()), peak); }

// Writes the highest logit of each tile.
DEVICE void write_tile_peaks(Real* tile_peaks, Logits logits) {
  FOR_EACH_WARP(tile, logits.rows * logits.tiles) {
    int64 row = tile / logits.tiles, start = tile % logits.tiles * TILE + lane();
    Real peak = -infinity<Real>();
#pragma unroll
    for (int step = 0; step < STEPS; ++step) peak = higher(peak, logits.at(row, start + step * WARP));
    peak = across_lanes(peak, higher);
    if (lane() == 0) tile_peaks[tile] = peak;
  }
}
