// Kernels for Poisson draws of dtype VALUE from rates of dtype RATE, computed in float64.
#include "poisson.cuh"
#include "threads.cuh"

// Rates from this one up are sampled by rejection, and lower rates by inversion.
constexpr double MIN_REJECTION_RATE = 32;

// Draws for a single rate, by searching the PoissonTable of helpers/common/random.py. `thresholds`
// holds the cumulative probabilities from `lowest` on, scaled to 2^63. `guide`, indexed by a random
// word's bits above `guide_shift`, says how many thresholds the word is sure to have reached.
KERNEL draw_from_table(VALUE* out, int64 size, STREAM_PARAMETERS, int64 lowest,
                       const uint64* __restrict__ thresholds, const uint16* __restrict__ guide,
                       int64 guide_shift) {
  Span<4> span(STREAM, size);
  FOR_EACH_THREAD(block, span.blocks) {
    Block high = STREAM.block(span.first_block + block);
    Pack<VALUE, 4> pack;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      uint64 word = high.words[k];
      int reached = guide[word >> guide_shift];
      while (thresholds[reached] >> 31 < word) ++reached;
      if (thresholds[reached] >> 31 == word) {
        uint32 low = STREAM.block(span.first_block + block, LOW_HALVES).words[k];
        while (thresholds[reached] <= (word << 31 | low >> 1)) ++reached;
      }
      pack[k] = convert<VALUE>(int32(lowest) + reached);
    }
    pack.store_clipped(out, span.start(block), size);
  }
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

// Draws each element at its own rate, with `rates` repeated end to end. Each iteration of the loop
// is one attempt, so a rejection never holds up the rest of the warp.
KERNEL draw_per_element(VALUE* out, int64 size, STREAM_PARAMETERS, const RATE* __restrict__ rates,
                        int64 count, const double* __restrict__ inverse_factorials) {
  uint32 attempt = 0;
  for (int64 at = thread_number(); at < size;) {
    double rate = rates[at < count ? at : count == 1 ? 0 : at % count], step;
    Block block = STREAM.block(uint64(offset) + at, attempt++);
    double u = uniform_of(block, 0), v = uniform_of(block, 1);
    if (rate < MIN_REJECTION_RATE ? try_inversion(rate, u, inverse_factorials, step)
                               : try_rejection(rate, u, v, step)) {
      out[at] = is_float<VALUE> ? convert<VALUE>(floor(rate) + step)
                                : convert<VALUE>(uint64(floor(rate)) + uint64(int64(step)));
      at += thread_count();
      attempt = 0;
    }
  }
}
