// Gamma sampling by Marsaglia and Tsang's rejection method, for results of dtype VALUE and
// parameters of dtype PARAMETER. docs/randomness.md is the specification.
#pragma once
#include "philox.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

// An array of parameters that is repeated end to end along the output.
struct Parameter {
  const PARAMETER* values;
  int64 count;

  DEVICE Real operator[](int64 at) const {
    return convert<Real>(values[at < count ? at : count == 1 ? 0 : at % count]);
  }
};

// The lower clamp for arguments of exp. Any draw times exp(LOWEST_POWER) underflows to 0.
constexpr Real LOWEST_POWER = sizeof(Real) == 4 ? -200 : -1500;

// A gamma distribution with shape alpha and rate beta, and the method's constants for it.
struct Gamma {
  // d is the method's alpha - 1/3, and spread is 3 * sqrt(d).
  Real alpha, beta, d, spread;

  Gamma() = default;
  DEVICE Gamma(Real alpha, Real beta)
      : alpha(alpha),
        beta(beta),
        d((alpha < 1 ? alpha + 1 : alpha) - Real(1.0 / 3)),
        spread(3 * sqrt(d)) {}

  // True if both parameters are in (0, limit).
  DEVICE bool has_valid_parameters(Real limit) const {
    return alpha > 0 && alpha < limit && beta > 0 && beta < limit;
  }

  // Makes a candidate `gamma` from a normal and an exponential draw, and returns true if it is
  // accepted. For alpha < 1, the candidate is a draw for alpha + 1. `slack` is the margin by which
  // the candidate passed, which is an independent exponential draw.
  DEVICE bool attempt(Real normal, Real exponential, Real& gamma, Real& slack) const {
    Real t = normal / spread, root = 1 + t;
    slack = fma(log1p_remainder(t) * d, Real(3), exponential);
    gamma = fabs(t) < Real(0.25) ? fma(d, t * fma(t, t + 3, Real(3)), d) : d * (root * root * root);
    return t > -1 && slack > 0;
  }

  // Returns the final draw for an accepted candidate: gamma / beta, times exp(-slack / alpha) if
  // alpha < 1.
  DEVICE Real final_draw(Real gamma, Real slack) const {
    Real draw = beta == 1 ? gamma : gamma / beta;
    if (alpha >= 1) return draw;
    auto [p, n] = exp_parts(greater(-slack / alpha, LOWEST_POWER));
    if (draw * p < infinity<Real>()) return scale_down(draw * p, n);
    // A tiny beta overflowed the quotient, which 2^n may bring back into range.
    Parts<double> rate = split_any(beta);
    return join_parts(gamma / Real(rate.mantissa) * p, n - rate.exponent);
  }

  // Returns the logarithm of the final draw, which stays accurate where the draw would underflow.
  DEVICE Real in_log_space(Real gamma, Real slack) const {
    Parts<double> rate = split_any(beta);
    Real draw = logarithm(gamma);
    if (beta != 1) draw -= log_from_mantissa(Real(rate.mantissa), rate.exponent);
    return alpha < 1 ? draw - slack / alpha : draw;
  }
};

#define GAMMA_PARAMETERS                                                                   \
  int64 size, STREAM_PARAMETERS, const PARAMETER* __restrict__ alphas, int64 alpha_count, \
      const PARAMETER* __restrict__ betas, int64 beta_count, int32* invalid
#define GAMMA_ARGUMENTS size, STREAM, {alphas, alpha_count}, {betas, beta_count}, invalid

// Draws `size` gamma variates, two per Philox block. Calls `finish(k, distribution, gamma, slack)`
// when element k of a pair is accepted, and `store(start)` when both are. Sets `invalid` if a
// parameter is outside (0, limit).
//
// Each iteration of the loop is one attempt at whichever pair the thread has reached, so a
// rejection never holds up the rest of the warp.
template <class Finish, class Store>
DEVICE void draw_pairs(int64 size, Stream stream, Parameter alpha, Parameter beta, int32* invalid,
                       Real limit, Finish finish, Store store) {
  Span<2> span(stream, size);
  bool varies = alpha.count > 1 || beta.count > 1;
  Gamma gammas[2];
  bool done[2];
  uint32 attempt = 0;

  for (int64 pair = thread_number(); pair < span.blocks;) {
    if (attempt == 0) {
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        done[k] = false;
        if (!varies && pair != thread_number()) continue;
        int64 at = lesser(greater<int64>(span.start(pair) + k, 0), size - 1);
        gammas[k] = Gamma(alpha[at], beta.count ? beta[at] : Real(1));
        if (!gammas[k].has_valid_parameters(limit)) {
          *invalid = 1;
          return;
        }
      }
    }

    Uniform<Real> uniforms[4];
    Real normals[2];
    stream.uniforms(span.first_block + pair, attempt++, uniforms);
    normal_pair(uniforms[0], uniforms[1], normals);
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      Real gamma, slack;
      if (gammas[k].attempt(normals[k], uniforms[2 + k].exponential(), gamma, slack) && !done[k]) {
        finish(k, gammas[k], gamma, slack);
        done[k] = true;
      }
    }

    if (done[0] && done[1]) {
      store(span.start(pair));
      pair += thread_count();
      attempt = 0;
    }
  }
}
