// Scatters rows of dtype VALUE. The indices come sorted, and a thread applies a run of equal ones
// to one column, in their first order.
#include "threads.cuh"

using Real = Working<VALUE>;

// As in helpers/common/scatter.py.
enum Step { ADD, SUB, MUL, DIV, RSUB, RDIV, UPD, MAX, MIN };

DEVICE Real quotient(Real a, Real b) {
  // The lowest integer over -1 wraps.
  if constexpr (!is_float<Real> && Real(-1) < Real(1)) {
    if (b == -1) return Real(0 - uint64(a));
  }
  return a / b;
}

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

// Sets the first verdict for an index out of range, and the second for a run beyond `longest`.
KERNEL survey_runs(int32* verdicts, const int64* __restrict__ indices, int64 count, int64 rows,
                   int64 longest) {
  FOR_EACH_THREAD(at, count) {
    if (indices[at] < 0 || indices[at] >= rows) verdicts[0] = 1;
    if (at >= longest && indices[at - longest] == indices[at]) verdicts[1] = 1;
  }
}

KERNEL apply_runs(VALUE* out, const VALUE* __restrict__ updates, const int64* __restrict__ indices,
                  const int64* __restrict__ order, int64 count, int64 width, int64 step) {
  FOR_EACH_THREAD(item, count * width) {
    int64 first = item / width, column = item - first * width, row = indices[first];
    // Of replacements only the last counts, so there the end of a run does the work.
    int64 neighbour = step == UPD ? first + 1 : first - 1;
    if (neighbour >= 0 && neighbour < count && indices[neighbour] == row) continue;
    Real value = Real(out[row * width + column]);
    for (int64 at = first; at < count && indices[at] == row; ++at) {
      value = apply(step, value, Real(updates[order[at] * width + column]));
    }
    out[row * width + column] = VALUE(value);
  }
}
