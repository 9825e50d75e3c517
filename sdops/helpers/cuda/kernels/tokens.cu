// Kernels of sample_tokens, for logits of dtype VALUE. docs/randomness.md is the specification.
//
// The whole grid finds the peak (the highest logit) of each tile, and then a thread block takes each
// row. It finds both cuts by radix selection, and skips the tiles whose peaks are cut off. The
// weights are integers, so their sums are exact in any order.
#include "logits.cuh"
#include "philox.cuh"

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

// A setting has one value, or one for each row. If the call leaves it out, it has none.
#define SETTING_PARAMETERS(Type, name) const Type* __restrict__ name, int64 name##_count
#define SETTING(name, otherwise) (name##_count ? name[lesser(row, name##_count - 1)] : otherwise)

// Returns the first index below `count` at which the running sum of `weight` exceeds `limit`, and
// subtracts the weights before it from `limit`. The whole warp must take part.
template <class Weight>
DEVICE int64 first_above(int64 count, int64& limit, Weight weight) {
  for (int64 first = 0; first < count; first += WARP) {
    int64 running = scan_lanes<int64>(first + lane() < count ? weight(first + lane()) : 0, add);
    int passed = __popc(__ballot_sync(ALL_LANES, running <= limit));
    if (passed > 0) limit -= from_lane(running, passed - 1);
    if (passed < WARP) return first + passed;
  }
  return count - 1;
}

// Returns the logit at which the running sum of the weights, from the highest logit down, exceeds
// `limit`, and subtracts the weights of the higher logits from `limit`. `for_each(visit)` must call
// `visit(index, logit)` for each item, in one thread of the block.
template <class ForEach, class Weight>
DEVICE Real select_logit(int64& limit, ForEach for_each, Weight weight) {
  using Key = Choose<sizeof(Real) == 4, uint32, uint64>;
  __shared__ uint64 sums[DIGITS];
  Key found = 0;
  for (int shift = 8 * sizeof(Key) - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
    __syncthreads();
    for (int digit = threadIdx.x; digit < DIGITS; digit += BLOCK_THREADS) sums[digit] = 0;
    __syncthreads();
    for_each([&](int64 index, Real logit) {
      Key digit = (Key(falling_key(logit)) ^ found) >> shift;
      if (digit < DIGITS) atomicAdd(&sums[digit], uint64(weight(index, logit)));
    });
    __syncthreads();
    found |= Key(first_above(DIGITS, limit, [&](int64 digit) { return sums[digit]; })) << shift;
  }
  constexpr Key sign = Key(1) << (8 * sizeof(Key) - 1);
  return bit_cast<Real>(found & sign ? found : found ^ ~sign);
}

// One row of logits, and the cut that has been made in it. Every thread of a block holds the same.
struct Row {
  Logits logits;
  int64 number;
  const Real* tile_peaks;
  int64* tile_sums;
  // The tokens that are kept have a logit above `lowest`, or equal to it and are at most `last`.
  Real lowest;
  int64 last;

  DEVICE bool keeps(int64 token, Real logit) const {
    return logit > lowest || (logit == lowest && token <= last);
  }

  // Calls `visit(token, logit)` for this lane's kept tokens in a tile.
  template <class Visit>
  DEVICE void visit_tile(int64 tile, Visit visit) const {
    if (tile_peaks[tile] < lowest) return;
    int64 start = tile * TILE + lane();
    Real own[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) own[step] = logits.at(number, start + step * WARP);
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (keeps(start + step * WARP, own[step])) visit(start + step * WARP, own[step]);
    }
  }

  // Writes the sum of each tile's kept weights to `tile_sums`, and returns the row's.
  template <class Weight>
  DEVICE int64 sum(Weight weight) const {
    __syncthreads();
    for (int64 tile = threadIdx.x / WARP; tile < logits.tiles; tile += BLOCK_THREADS / WARP) {
      int64 own = 0;
      visit_tile(tile, [&](int64 token, Real logit) { own += weight(token, logit); });
      own = across_lanes(own, add);
      if (lane() == 0) tile_sums[tile] = own;
    }
    __syncthreads();
    int64 total = 0;
    for (int64 tile = lane(); tile < logits.tiles; tile += WARP) total += tile_sums[tile];
    return across_lanes(total, add);
  }

  // Returns the first kept token at which the running sum of the weights exceeds `limit`. It must
  // follow a call of `sum` with the same weights.
  template <class Weight>
  DEVICE int64 find(int64 limit, Weight weight) const {
    int64 start = TILE * first_above(logits.tiles, limit, [&](int64 at) { return tile_sums[at]; });
    return start + first_above(TILE, limit, [&](int64 at) {
      Real logit = logits.at(number, start + at);
      return keeps(start + at, logit) ? weight(start + at, logit) : 0;
    });
  }

  // Keeps only the fewest tokens, from the highest logit down, whose weights sum to over `limit`.
  template <class Weight>
  DEVICE void cut(int64 limit, Weight weight) {
    auto for_each = [&](auto visit) {
      for (int64 tile = threadIdx.x / WARP; tile < logits.tiles; tile += BLOCK_THREADS / WARP) {
        visit_tile(tile, visit);
      }
    };
    Real edge = select_logit(limit, for_each, weight);
    auto tied = [&](int64 token, Real logit) { return logit == edge ? weight(token, logit) : 0; };
    if (edge > lowest) lowest = edge, last = logits.classes;
    sum(tied);
    last = find(limit, tied);
  }
};

KERNEL find_tile_peaks(Real* tile_peaks, LOGITS_PARAMETERS) { write_tile_peaks(tile_peaks, LOGITS); }

// Draws each row's token in one thread block. Sets `invalid` for a bad setting or row of logits.
KERNEL draw_tokens(int64* out, int64* tile_sums, int32* invalid, int64 stream_id,
                   const Real* __restrict__ tile_peaks, LOGITS_PARAMETERS,
                   SETTING_PARAMETERS(int64, seeds), SETTING_PARAMETERS(int64, positions),
                   SETTING_PARAMETERS(float, temperatures), SETTING_PARAMETERS(int64, top_ks),
                   SETTING_PARAMETERS(float, top_ps)) {
  Logits logits = LOGITS;
  for (int64 row = blockIdx.x; row < rows; row += gridDim.x) {
    int64 position = SETTING(positions, 0), k = SETTING(top_ks, 0);
    float temperature = SETTING(temperatures, 1), p = SETTING(top_ps, 1);
    const Real* peaks = tile_peaks + row * logits.tiles;
    Real peak = -infinity<Real>();
    for (int64 tile = lane(); tile < logits.tiles; tile += WARP) peak = higher(peak, peaks[tile]);
    peak = across_lanes(peak, higher);
    if (!(fabs(peak) < infinity<Real>() && position >= 0 && k >= -1 && temperature >= 0 &&
          temperature < infinity<float>() && p >= 0 && p <= 1)) {
      *invalid = 1;
      continue;
    }
    if (temperature < 0x1p-126f) k = 1, temperature = 1, p = 1;

    Row own{logits, row, peaks, tile_sums + row * logits.tiles, -infinity<Real>(), classes - 1};
    auto one = [](int64, Real) { return int64(1); };
    auto weight = [&](int64, Real logit) { return logits.fixed_exp((logit - peak) / temperature); };
    if (k == 1) {
      own.lowest = peak;
      own.sum(one);
      own.last = own.find(0, one);
    } else if (k > 1 && k < classes) {
      if (k < logits.tiles) {  // No token among the top k is below the k-th highest peak.
        int64 limit = k - 1;
        auto for_each = [&](auto visit) {
          for (int64 at = threadIdx.x; at < logits.tiles; at += BLOCK_THREADS) visit(at, peaks[at]);
        };
        own.lowest = select_logit(limit, for_each, one);
      }
      own.cut(k - 1, one);
    }
    if (p < 1) own.cut(__umul64hi(uint64(double(p) * (0x1p64 - 0x1p44)), own.sum(weight)), weight);

    Stream stream{uint64(SETTING(seeds, 0)), uint32(stream_id), 0};
    int64 token = own.find(__umul64hi(stream.block(position).wide(0), own.sum(weight)), weight);
    if (threadIdx.x == 0) out[row] = token;
  }
}
