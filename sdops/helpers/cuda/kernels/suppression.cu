// Kernels for non-maximum suppression of boxes of dtype VALUE, a batch of candidates at a time.
// Overlaps are found in parallel. Then one warp, holding a bit for each candidate, selects boxes in
// order.
#include "elementary.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

static_assert(BATCH == WARP * WARP);

// A box with its corners put in order, and its area.
struct Box {
  Real top, left, bottom, right, area;

  DEVICE Box(const VALUE* boxes, int64 number) {
    const VALUE* own = boxes + 4 * number;
    Real y1 = Real(own[0]), x1 = Real(own[1]), y2 = Real(own[2]), x2 = Real(own[3]);
    top = lesser(y1, y2), left = lesser(x1, x2), bottom = greater(y1, y2), right = greater(x1, x2);
    // A NaN corner makes this NaN, and so every overlap too, which is above no threshold.
    area = fabs(y2 - y1) * fabs(x2 - x1);
  }

  // Returns the intersection over union (IoU) of the two boxes.
  DEVICE Real overlap(Box other) const {
    Real shared = greater(lesser(bottom, other.bottom) - greater(top, other.top), Real(0)) *
                  greater(lesser(right, other.right) - greater(left, other.left), Real(0));
    return shared / (area + other.area - shared);
  }
};

// Counts the candidates, which are the boxes that score above `threshold`, and writes keys that
// sort the candidates first, by falling score.
KERNEL rank_scores(uint64* keys, uint64* candidates, const VALUE* __restrict__ scores, int64 size,
                   Real threshold) {
  FOR_EACH_WARP(group, ceil_div(size, WARP)) {
    int64 at = group * WARP + lane();
    bool counts = at < size && Real(scores[at]) > threshold;
    if (at < size) keys[at] = counts ? falling_key(Real(scores[at])) : ~0ull;
    uint32 found = __ballot_sync(ALL_LANES, counts);
    if (lane() == 0) atomicAdd(candidates, uint64(__popc(found)));
  }
}

// Writes a row of bits in `masks` for each candidate, using a warp for each. The row is 0 if a kept
// box suppresses the candidate. Otherwise it has the candidate's own bit, and the bits of the later
// candidates that this one would suppress.
KERNEL find_overlaps(uint32* masks, const VALUE* __restrict__ boxes,
                     const int64* __restrict__ batch, int64 size, const int32* __restrict__ kept,
                     int64 kept_count, Real limit) {
  FOR_EACH_WARP(at, size) {
    Box box(boxes, batch[at]);
    bool alive = true;
    for (int64 first = 0; first < kept_count && alive; first += WARP) {
      int64 rival = first + lane();
      bool beaten = rival < kept_count && box.overlap(Box(boxes, kept[rival])) > limit;
      alive = __ballot_sync(ALL_LANES, beaten) == 0;
    }
    uint32 own = 0;
    for (int word = at / WARP; word * WARP < size && alive; ++word) {
      int64 other = word * WARP + lane();
      bool later = other > at && other < size;
      uint32 bits = __ballot_sync(
          ALL_LANES, other == at || (later && Box(boxes, batch[other]).overlap(box) > limit));
      if (lane() == word) own = bits;
    }
    masks[at * WARP + lane()] = own;
  }
}

// Appends the batch's surviving candidates to `kept`, which holds `count` boxes and may hold
// `most`. Writes the new count to `total`.
KERNEL select_boxes(int32* kept, int64* total, const uint32* __restrict__ masks,
                    const int64* __restrict__ batch, int64 size, int64 count, int64 most) {
  if (thread_number() >= WARP) return;
  uint32 suppressed = 0;
  for (int at = 0; at < size && count < most; ++at) {
    uint32 row = masks[at * WARP + lane()];
    if (from_lane(row & ~suppressed, at / WARP) >> at % WARP & 1) {
      suppressed |= row;
      if (lane() == 0) kept[count] = batch[at];
      ++count;
    }
  }
  if (lane() == 0) *total = count;
}
