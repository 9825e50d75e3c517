// The kernel for negative binomial draws of the integer dtype COUNT. VALUE and PARAMETER, which
// gamma.cuh reads, are float64. docs/randomness.md is the specification.
#include "gamma.cuh"
#include "poisson.cuh"

// Inversion gives up at this many failures.
constexpr int MAX_FAILURES = 1024;

// Makes one attempt by inverting the distribution function at u, and returns true on success.
DEVICE bool invert_failures(double n, double p, double u, int& draw) {
  Parts<double> first = exp_parts(n * logarithm(p));
  double term = add_exponent(first.mantissa, first.exponent), rise = n * (1 - p);
  for (draw = 0; draw < MAX_FAILURES; ++draw) {
    u -= term;
    if (u <= 0) return true;
    term *= fma(double(draw), 1 - p, rise) * (1 / double(draw + 1));
  }
  return false;
}

// Returns element `index` of a stream of gamma draws with rate 1.
DEVICE double draw_gamma(Stream stream, uint64 index, double alpha) {
  Gamma distribution(alpha, 1);
  for (uint32 attempt = 0;; ++attempt) {
    Uniform<double> uniforms[4];
    double normals[2], gamma, slack;
    stream.uniforms(index / 2, attempt, uniforms);
    normal_pair(uniforms[0], uniforms[1], normals);
    double exponential = (index % 2 ? uniforms[3] : uniforms[2]).exponential();
    if (distribution.attempt(index % 2 ? normals[1] : normals[0], exponential, gamma, slack)) {
      return greater(distribution.final_draw(gamma, slack), 0x1p-1022);
    }
  }
}

// A low mean with a short tail is inverted. Any other draw is a Poisson draw, at a rate that is
// made from a gamma draw on the stream `rate_stream_id` and capped at `limit`.
KERNEL draw_negative_binomial(COUNT* out, int64 size, STREAM_PARAMETERS, int64 rate_stream_id,
                              const double* __restrict__ successes, int64 successes_size,
                              const double* __restrict__ probabilities, int64 probabilities_size,
                              double limit, const double* __restrict__ inverse_factorials) {
  Stream rate_stream{uint64(seed), uint32(rate_stream_id), uint64(offset)};
  FOR_EACH_THREAD(at, size) {
    double n = Parameter{successes, successes_size}[at];
    double p = Parameter{probabilities, probabilities_size}[at];
    uint64 index = uint64(offset) + at;
    uint32 attempt = 0;
    if (n * (1 - p) < 32 * p && p >= 1.0 / 16) {
      int draw;
      while (!invert_failures(n, p, uniform_of(STREAM.block(index, attempt), 0), draw)) ++attempt;
      out[at] = COUNT(draw);
    } else {
      double rate = lesser(draw_gamma(rate_stream, index, n) * ((1 - p) / p), limit), step;
      while (!try_poisson(rate, STREAM.block(index, attempt), inverse_factorials, step)) ++attempt;
      out[at] = COUNT(uint64(floor(rate)) + uint64(int64(step)));
    }
  }
}
