// Kernels that scatter rows of dtype VALUE. The indices arrive sorted, so the updates of one row
// form a run of equal indices. A thread applies a run to one column, in the updates' original
// order.
#include "threads.cuh"

using Real = Working<VALUE>;

// As in helpers/common/scatter.py.
enum Step { ADD, SUB, MUL, DIV, RSUB, RDIV, UPD, MAX, MIN };

// Returns a / b.
DEVICE Real quotient(Real a, Real b) {
  // Dividing the lowest integer by -1 must wrap around.
  if constexpr (!is_float<Real> && Real(-1) < Real(1)) {
    if (b == -1) return Real(0 - uint64(a));
  }
  return a / b;
}

// Returns the element a combined with the update u. MAX and MIN propagate NaN.
DEVICE Real apply(int64 step, Real a, Real u) {
  using Factor = Choose<is_float<Real>, Real, uint64>;
  switch (step) {
    case ADD: return a + u;
    case SUB: return a - u;
    case MUL: return Factor(a) * Factor(u);
    case DIV: return quotient(a, u);
    case RSUB: return u - a;
    case RDIV: return quotient(u, a);
    case MAX: return u > a || u != u ? u : a;
    case MIN: return u < a || u != u ? u : a;
    default: return u;
  }
}

// Sets flags[0] if an index is out of range, and flags[1] if a run is longer than `longest`.
KERNEL check_indices(int32* flags, const int64* __restrict__ indices, int64 count, int64 rows,
                     int64 longest) {
  FOR_EACH_THREAD(at, count) {
    if (indices[at] < 0 || indices[at] >= rows) flags[0] = 1;
    if (at >= longest && indices[at - longest] == indices[at]) flags[1] = 1;
  }
}

// Applies every update to `out`. `order` gives the row of `updates` for each sorted index.
KERNEL apply_runs(VALUE* out, const VALUE* __restrict__ updates, const int64* __restrict__ indices,
                  const int64* __restrict__ order, int64 count, int64 width, int64 step) {
  FOR_EACH_THREAD(item, count * width) {
    int64 first = item / width, column = item - first * width, row = indices[first];
    // The thread at the start of a run does the work, except for UPD, where only the last update
    // counts.
    int64 neighbour = step == UPD ? first + 1 : first - 1;
    if (neighbour >= 0 && neighbour < count && indices[neighbour] == row) continue;
    Real value = Real(out[row * width + column]);
    for (int64 at = first; at < count && indices[at] == row; ++at) {
      value = apply(step, value, Real(updates[order[at] * width + column]));
    }
    out[row * width + column] = VALUE(value);
  }
}
