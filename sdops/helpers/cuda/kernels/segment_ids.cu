// A first pass over segment ids of dtype VALUE, which validates them and counts each segment's
// rows.
#include "threads.cuh"

// Sets `invalid` if an id is too high or, when `ordered`, is negative or out of order. `counts`
// starts as zeros. A segment with rows gets its number of rows if `exact`, and otherwise 1.
KERNEL check_and_count_ids(uint64* counts, const VALUE* __restrict__ ids, int64 rows,
                           int64 segments, int64 ordered, int64 exact, int32* invalid) {
  FOR_EACH_WARP(group, ceil_div(rows, WARP)) {
    int64 row = group * WARP + lane(), id = row < rows ? ids[row] : -1;
    if (row < rows && (id >= segments || (ordered && (id < 0 || (row > 0 && id < ids[row - 1]))))) {
      *invalid = 1;
    }
    bool counted = id >= 0 && id < segments;
    if (exact) {
      // One lane adds for all that share its id, so a crowded segment is no bottleneck.
      uint32 peers = __match_any_sync(ALL_LANES, id);
      if (counted && lane() == __ffs(peers) - 1) atomicAdd(counts + id, uint64(__popc(peers)));
    } else if (counted && counts[id] == 0) {
      counts[id] = 1;
    }
  }
}
