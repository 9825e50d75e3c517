// Kernels of random_multinomial: categorical draws of dtype INDEX from logits of dtype VALUE.
//
// The weights are integers, so their sums are exact in any order. A warp takes one tile of TILE
// classes at a time. One pass finds each row's peak (its highest logit), one sums each tile's
// weights, and a draw then searches a single tile.
#include "logits.cuh"
#include "philox.cuh"

#define DRAWS_PARAMETERS \
  INDEX* out, int64 draws, int64 row_stride, int64 draw_stride, STREAM_PARAMETERS
#define DRAWS Draws{out, row_stride, draw_stride, STREAM}

// The output array and the random stream that fills it.
struct Draws {
  INDEX* out;
  int64 row_stride, draw_stride;
  Stream stream;

  DEVICE int64 position(int64 row, int64 draw) const {
    return row * row_stride + draw * draw_stride;
  }

  // Returns the draw's uniform random integer in [0, total).
  DEVICE int64 point(int64 row, int64 draw, int64 total) const {
    return __umul64hi(stream.block(stream.offset + position(row, draw)).wide(0), total);
  }
};

// Returns the index of the first entry greater than `point`, or the last index if there is none.
DEVICE int64 first_above(const int64* ascending, int64 count, int64 point) {
  int64 low = 0;
  for (int64 high = count - 1; low < high;) {
    int64 middle = (low + high) / 2;
    if (ascending[middle] > point) high = middle;
    else low = middle + 1;
  }
  return low;
}

KERNEL find_tile_peaks(Real* tile_peaks, LOGITS_PARAMETERS) { write_tile_peaks(tile_peaks, LOGITS); }

// Writes the highest logit of each row, and sets `invalid` if that logit is not finite.
KERNEL find_row_peaks(Real* peaks, const Real* __restrict__ tile_peaks, int64 rows, int64 tiles,
                      int32* invalid) {
  FOR_EACH_WARP(row, rows) {
    Real peak = -infinity<Real>();
    for (int64 at = lane(); at < tiles; at += WARP) peak = higher(peak, tile_peaks[row * tiles + at]);
    peak = across_lanes(peak, higher);
    bool valid = fabs(peak) < infinity<Real>();
    if (lane() == 0) peaks[row] = peak;
    if (!valid) *invalid = 1;
  }
}

// Writes each tile's total weight. If `table` is not null, it receives each class's cumulative
// weight within its tile.
KERNEL sum_tiles(int64* totals, int64* table, const Real* __restrict__ peaks, LOGITS_PARAMETERS) {
  Logits logits = LOGITS;
  FOR_EACH_WARP(tile, rows * logits.tiles) {
    int64 row = tile / logits.tiles, start = tile % logits.tiles * TILE + lane();
    int64 weights[STEPS], total = 0;
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      weights[step] = logits.weight(row, start + step * WARP, peaks[row]);
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (table == nullptr) {
        total += weights[step];
        continue;
      }
      int64 running = total + scan_lanes(weights[step], add), column = start + step * WARP;
      if (column < classes) table[row * classes + column] = running;
      total = from_lane(running, WARP - 1);
    }
    if (table == nullptr) total = across_lanes(total, add);
    if (lane() == 0) totals[tile] = total;
  }
}

// Replaces each row's tile totals with their cumulative sums.
KERNEL accumulate_tiles(int64* totals, int64 rows, int64 tiles) {
  FOR_EACH_WARP(row, rows) {
    int64 before = 0;
    for (int64 first = 0; first < tiles; first += WARP) {
      bool inside = first + lane() < tiles;
      int64 at = row * tiles + first + lane();
      int64 running = before + scan_lanes(inside ? totals[at] : 0, add);
      if (inside) totals[at] = running;
      before = from_lane(running, WARP - 1);
    }
  }
}

// Where a draw falls: `start` is the first class of its tile, and `rest` is its offset into that
// tile's weight.
struct TilePosition {
  int64 start, rest;

  DEVICE TilePosition(Draws draws, int64 row, int64 draw, const int64* totals, int64 tiles) {
    const int64* own = totals + row * tiles;
    int64 point = draws.point(row, draw, own[tiles - 1]), tile = first_above(own, tiles, point);
    start = tile * TILE;
    rest = point - (tile > 0 ? own[tile - 1] : 0);
  }
};

// Makes each draw in one thread, by a binary search of `table`. This suits many draws per row.
KERNEL draw_from_table(DRAWS_PARAMETERS, const int64* __restrict__ totals,
                       const int64* __restrict__ table, int64 rows, int64 classes) {
  FOR_EACH_THREAD(item, rows * draws) {
    int64 row = item / draws, draw = item % draws;
    TilePosition in_tile(DRAWS, row, draw, totals, ceil_div(classes, TILE));
    int64 count = lesser<int64>(classes - in_tile.start, TILE);
    out[DRAWS.position(row, draw)] =
        in_tile.start + first_above(table + row * classes + in_tile.start, count, in_tile.rest);
  }
}

// Makes each draw in one warp, which computes its tile's weights again. This suits few draws.
KERNEL draw_from_tiles(DRAWS_PARAMETERS, const int64* __restrict__ totals,
                       const Real* __restrict__ peaks, LOGITS_PARAMETERS) {
  Logits logits = LOGITS;
  FOR_EACH_WARP(item, rows * draws) {
    int64 row = item / draws, draw = item % draws, before = 0;
    TilePosition in_tile(DRAWS, row, draw, totals, logits.tiles);
    int passed = 0;
    for (int step = 0; step < STEPS && before <= in_tile.rest; ++step) {
      int64 weight = logits.weight(row, in_tile.start + step * WARP + lane(), peaks[row]);
      int64 running = before + scan_lanes(weight, add);
      passed += __popc(__ballot_sync(ALL_LANES, running <= in_tile.rest));
      before = from_lane(running, WARP - 1);
    }
    if (lane() == 0) out[DRAWS.position(row, draw)] = in_tile.start + passed;
  }
}

// Makes each draw in one thread, straight from the logits. This suits rows too short for a warp.
KERNEL draw_from_short_rows(DRAWS_PARAMETERS, LOGITS_PARAMETERS, int32* invalid) {
  Logits logits = LOGITS;
  FOR_EACH_THREAD(item, rows * draws) {
    int64 row = item / draws, draw = item % draws, total = 0;
    Real peak = -infinity<Real>();
    for (int at = 0; at < classes; ++at) peak = higher(peak, logits.at(row, at));
    if (!(fabs(peak) < infinity<Real>())) *invalid = 1;
    for (int at = 0; at < classes; ++at) total += logits.weight(row, at, peak);
    int64 rest = DRAWS.point(row, draw, total);
    int found = 0;
    while (found < classes - 1 && (rest -= logits.weight(row, found, peak)) >= 0) ++found;
    out[DRAWS.position(row, draw)] = found;
  }
}

// Writes sort keys for sampling without replacement, where the draws are the classes in falling
// order of logit plus Gumbel noise. The sum's rounding error breaks ties: it goes in the low half
// of `keys` or, for float64, in `tie_keys`.
KERNEL make_gumbel_keys(uint64* keys, uint64* tie_keys, int64 row_stride, STREAM_PARAMETERS,
                        LOGITS_PARAMETERS, int32* invalid) {
  int64 blocks = ceil_div(classes, 4);
  FOR_EACH_THREAD(item, rows * blocks) {
    int64 row = item / blocks, block = item % blocks;
    Uniform<Real> uniforms[4];
    STREAM.uniforms(STREAM.offset + row * row_stride, block, uniforms);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (4 * block + k >= classes) break;
      int64 at = row * classes + 4 * block + k;
      Real logit = Real(values[at]), gumbel = -logarithm(uniforms[k].exponential_of_complement());
      if (!(logit < infinity<Real>())) *invalid = 1;
      Real total = logit + gumbel, added = total - logit;
      uint64 key = falling_key(total);
      uint64 tie = falling_key(logit - (total - added) + (gumbel - added));
      keys[at] = sizeof(Real) == 4 ? key << 32 | tie : key;
      if (sizeof(Real) == 8) tie_keys[at] = tie;
    }
  }
}

// Copies the first `draws` classes of each row of `order` to `out`. Sets `invalid` if one of them
// has a logit of -inf.
KERNEL take_first(INDEX* out, int64 draws, int64 row_stride, int64 draw_stride,
                  const int64* __restrict__ order, LOGITS_PARAMETERS, int32* invalid) {
  FOR_EACH_THREAD(item, rows * draws) {
    int64 row = item / draws, draw = item % draws, found = order[row * classes + draw];
    if (LOGITS.at(row, found) == -infinity<Real>()) *invalid = 1;
    out[row * row_stride + draw * draw_stride] = found;
  }
}
