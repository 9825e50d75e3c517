// Kernels for Poisson draws of dtype VALUE from rates of dtype RATE, computed in float64.
#include "poisson.cuh"
#include "threads.cuh"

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

// Draws each element at its own rate, with `rates` repeated end to end. Each iteration of the loop
// is one attempt, so a rejection never holds up the rest of the warp.
KERNEL draw_per_element(VALUE* out, int64 size, STREAM_PARAMETERS, const RATE* __restrict__ rates,
                        int64 count, const double* __restrict__ inverse_factorials) {
  uint32 attempt = 0;
  for (int64 at = thread_number(); at < size;) {
    double rate = rates[at < count ? at : count == 1 ? 0 : at % count], step;
    if (try_poisson(rate, STREAM.block(uint64(offset) + at, attempt++), inverse_factorials, step)) {
      out[at] = is_float<VALUE> ? convert<VALUE>(floor(rate) + step)
                                : convert<VALUE>(uint64(floor(rate)) + uint64(int64(step)));
      at += thread_count();
      attempt = 0;
    }
  }
}
