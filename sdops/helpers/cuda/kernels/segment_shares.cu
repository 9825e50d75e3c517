// Gives each row of dtype VALUE its softmax or a gradient, from what is left for its segment.
#include "softmax.cuh"
#include "threads.cuh"

// Softmax's upstream gradient is `by_row`, and logsumexp's `by_segment`. One or both are null.
KERNEL share_out(VALUE* out, const VALUE* __restrict__ data, const VALUE* __restrict__ by_row,
                 const VALUE* __restrict__ by_segment, IDS_PARAMETERS, int64 rows, int64 width,
                 int64 segments, const void* __restrict__ states) {
  FOR_EACH_THREAD(item, rows * width) {
    int64 row = item / width, id = IDS[row], at = item + (id - row) * width;
    Real result = 0;
    if (id >= 0 && id < segments) {
      Shares<Real> shares = static_cast<const Shares<Real>*>(states)[at];
      if (by_segment != nullptr && shares.scale != 0) shares.scale *= Real(by_segment[at]);
      result = shares.softmax(Real(data[item]));
      if (by_row != nullptr) result *= Real(by_row[item]) - shares.mean;
    }
    out[item] = VALUE(result);
  }
}
