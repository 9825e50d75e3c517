// The second pass of segment softmax, its gradient and logsumexp's gradient, for dtype VALUE.
#include "softmax.cuh"
#include "threads.cuh"

// Writes each element's softmax or gradient, from the Normaliser that the first pass stored for its
// segment. `by_row` is softmax's upstream gradient and `by_segment` is logsumexp's. At most one of
// them is given, and with neither the result is the softmax.
KERNEL apply_softmax(VALUE* out, const VALUE* __restrict__ data, const VALUE* __restrict__ by_row,
                     const VALUE* __restrict__ by_segment, IDS_PARAMETERS, int64 rows, int64 width,
                     int64 segments, const void* __restrict__ states) {
  FOR_EACH_THREAD(item, rows * width) {
    int64 row = item / width, id = IDS[row], at = item + (id - row) * width;
    Real result = 0;
    if (id >= 0 && id < segments) {
      Normaliser<Real> normaliser = static_cast<const Normaliser<Real>*>(states)[at];
      if (by_segment != nullptr && normaliser.scale != 0) normaliser.scale *= Real(by_segment[at]);
      result = normaliser.softmax(Real(data[item]));
      if (by_row != nullptr) result *= Real(by_row[item]) - normaliser.mean;
    }
    out[item] = VALUE(result);
  }
}
