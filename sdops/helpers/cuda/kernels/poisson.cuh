// One attempt at a Poisson draw, and the parts of it that the binomial sampler shares.
// docs/randomness.md is the specification.
#pragma once
#include "philox.cuh"

// Rates from this one up are sampled by rejection, and lower rates by inversion.
constexpr double MIN_REJECTION_RATE = 32;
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

// Makes one attempt by inverting the distribution function at u, and returns true on success. Sets
// `step` to the draw minus floor(rate).
DEVICE bool try_inversion(double rate, double u, const double* inverse_factorials, double& step) {
  Parts<double> first = exp_parts(-rate);
  double power = add_exponent(first.mantissa, first.exponent);
  int k = 0;
  for (; k < MAX_TERMS; ++k, power *= rate) {
    u = fma(-power, inverse_factorials[k], u);
    if (u <= 0) break;
  }
  step = k - floor(rate);
  return k < MAX_TERMS;
}

// Makes one attempt by Hormann's transformed rejection (PTRS), and returns true if it is accepted.
// Sets `step` to the draw minus floor(rate).
DEVICE bool try_rejection(double rate, double u, double v, double& step) {
  double b = fma(sqrt(rate), 2.53, 0.931), a = fma(b, 0.02483, -0.059);
  double part = rate - floor(rate), centred = u - 0.5, steepness = 1 / (0.5 - fabs(centred));
  step = floor(fma(fma(2 * a, steepness, b), centred, part + 0.43));
  if (fabs(centred) <= 0.43 && (0.92 - v) * (b - 2) >= 3.7) return true;

  // For the candidate k, the Poisson probability is exp(-surprise) / scale.
  double k = floor(rate) + step, t = (step - part) / rate;
  if (!(k >= 0 && t < 8)) return false;
  double scale = k == 0 ? 1 : sqrt(k) * 2.5066282746310002;
  double level = v * (1.13 + 1.16 / (b - 3.4)) * scale / fma(a, steepness * steepness, b);
  return level > 0 && logarithm(level) <= -surprise(k, rate, t);
}

// Makes one attempt from `block` by the method that suits the rate, and sets `step` likewise.
DEVICE bool try_poisson(double rate, Block block, const double* inverse_factorials, double& step) {
  double u = uniform_of(block, 0);
  return rate < MIN_REJECTION_RATE ? try_inversion(rate, u, inverse_factorials, step)
                                   : try_rejection(rate, u, uniform_of(block, 1), step);
}
