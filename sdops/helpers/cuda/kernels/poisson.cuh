// The parts of the Poisson sampler that the binomial sampler shares. docs/randomness.md is the
// specification.
#pragma once
#include "philox.cuh"

// Inversion gives up after this many terms.
constexpr int MAX_TERMS = 128;

// Returns the first (0) or second (1) of the two uniforms that an attempt takes from its block.
DEVICE double uniform_of(Block block, int pair) {
  uint32 high = block.words[2 * pair], low = block.words[2 * pair + 1];
  return Uniform<double>{high, fraction_of<double>(low)}.value();
}

// Returns log(k!) - log(sqrt(2 pi k) (k / e)^k), for k > 0.
DEVICE double stirling_correction(double k) {
  double z = 1 / k;
  return z * polynomial(z * z, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188);
}

// Returns -log(P(k) sqrt(2 pi k)) for the Poisson probability P, or -log(P(0)) at 0. `t` is
// (k - rate) / rate.
DEVICE double surprise(double k, double rate, double t) {
  if (k == 0) return rate;
  // bend is log(1 + t) - t.
  double bend = fma(t * t, fma(t, 1.0 / 3, -0.5), log1p_remainder(t));
  return fma(rate, fma(1 + t, bend, t * t), stirling_correction(k));
}
