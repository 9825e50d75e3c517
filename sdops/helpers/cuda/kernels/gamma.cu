// Gamma draws of dtype VALUE, from parameters of dtype PARAMETER, by Marsaglia and Tsang's method.
#include "philox.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

// An array that the output repeats.
struct Parameter {
  const PARAMETER* values;
  int64 count;

  DEVICE Real operator[](int64 at) const {
    return convert<Real>(values[at < count ? at : count == 1 ? 0 : at % count]);
  }
};

struct Gamma {
  Real alpha, beta, d, spread;

  Gamma() = default;
  DEVICE Gamma(Real alpha, Real beta)
      : alpha(alpha),
        beta(beta),
        d((alpha < 1 ? alpha + 1 : alpha) - Real(1.0 / 3)),
        spread(3 * sqrt(d)) {}

  DEVICE bool is_valid() const {
    return alpha > 0 && alpha < infinity<Real>() && beta > 0 && beta < infinity<Real>();
  }

  // Whether the candidate is accepted.
  DEVICE bool attempt(Real normal, Real exponential, Real& draw) const {
    Real t = normal / spread;
    Real slack = fma(log1p_remainder(t) * d, Real(3), exponential);
    Real root = 1 + t;
    Real gamma =
        fabs(t) < Real(0.25) ? fma(d, t * fma(t, t + 3, Real(3)), d) : d * (root * root * root);
    draw = beta == 1 ? gamma : gamma / beta;
    if (alpha < 1) {
      constexpr Real lowest = sizeof(Real) == 4 ? -200 : -1500;
      auto [p, n] = exp_parts(greater(-slack / alpha, lowest));
      draw *= p;
      if (draw == infinity<Real>()) {
        // A tiny beta overflowed the quotient, which 2^n may bring back into range.
        Parts<double> rate = split_any(beta);
        draw = join_parts(gamma / Real(rate.mantissa) * p, n - rate.exponent);
      } else {
        draw = exponent_field(draw) + n > 0 ? add_exponent(draw, n) : 0;
      }
    }
    return t > -1 && slack > 0;
  }
};

// A block serves a pair of elements. Each turn of the loop is one attempt, at whichever pair the
// thread has reached, so a rejection never holds up the rest of the warp.
KERNEL draw_gamma(VALUE* out, int64 size, STREAM_PARAMETERS, const PARAMETER* __restrict__ alphas,
                  int64 alpha_count, const PARAMETER* __restrict__ betas, int64 beta_count,
                  Real tiny, int32* invalid) {
  Span<2> span(STREAM, size);
  Parameter alpha{alphas, alpha_count}, beta{betas, beta_count};
  bool varies = alpha_count > 1 || beta_count > 1;
  Gamma gammas[2];
  Pack<VALUE, 2> draws;
  bool done[2];
  uint32 attempt = 0;

  for (int64 pair = thread_number(); pair < span.blocks;) {
    if (attempt == 0) {
#pragma unroll
      for (int k = 0; k < 2; ++k) {
        done[k] = false;
        if (!varies && pair != thread_number()) continue;
        int64 at = lesser(greater<int64>(span.start(pair) + k, 0), size - 1);
        gammas[k] = Gamma(alpha[at], beta_count ? beta[at] : Real(1));
        if (!gammas[k].is_valid()) {
          *invalid = 1;
          return;
        }
      }
    }

    Uniform<Real> uniforms[4];
    Real normals[2];
    STREAM.uniforms(span.first_block + pair, attempt++, uniforms);
    normal_pair(uniforms[0], uniforms[1], normals);
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      Real draw;
      if (gammas[k].attempt(normals[k], uniforms[2 + k].exponential(), draw) && !done[k]) {
        draws[k] = VALUE(greater(draw, tiny));
        done[k] = true;
      }
    }

    if (done[0] && done[1]) {
      draws.store_clipped(out, span.start(pair), size);
      pair += thread_count();
      attempt = 0;
    }
  }
}
