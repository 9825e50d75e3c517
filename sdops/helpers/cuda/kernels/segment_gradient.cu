// The gradients of segment reductions, for dtype VALUE. Each row takes its segment's upstream
// gradient, transformed as the accumulator struct STATE says.
#include "segments.cuh"
#include "threads.cuh"

// True if the gradient needs the states that a reduction pass stored for each segment.
template <class State>
constexpr bool KEEPS_STATES = is_same<typename State::Result, State>;

// Writes every row's gradient, `Size` columns per thread. A row whose id is out of range gets 0.
template <int Size, class State = STATE>
DEVICE void spread(VALUE* out, const VALUE* data, const VALUE* grad, Ids ids, int64 rows,
                   int64 width, int64 segments, const uint64* counts, const State* states) {
  using Run = Pack<VALUE, Size>;
  int64 packs = width / Size;
  FOR_EACH_THREAD(item, rows * packs) {
    int64 row = item / packs, id = ids[row], at = id * width + (item - row * packs) * Size;
    Run run = {};
    if (id >= 0 && id < segments) {
      run = Run::load(grad + at);
      if constexpr (KEEPS_STATES<State>) {
        Run x = Run::load(data + item * Size);
#pragma unroll
        for (int k = 0; k < Size; ++k) {
          run[k] = convert<VALUE>(states[at + k].gradient(Real(x[k]), Real(run[k])));
        }
      } else if constexpr (!is_same<State, Sum>) {
        Real divisor = State::divisor(counts[id]);
#pragma unroll
        for (int k = 0; k < Size; ++k) run[k] = VALUE(Real(run[k]) / divisor);
      }
    }
    run.store(out + item * Size);
  }
}

// Writes the gradient of the data. `packed` says whether the rows allow vectorised accesses.
KERNEL spread_gradient(VALUE* out, const VALUE* __restrict__ data, const VALUE* __restrict__ grad,
                       IDS_PARAMETERS, int64 rows, int64 width, int64 segments,
                       const uint64* __restrict__ counts, const void* __restrict__ states,
                       int64 packed) {
  auto* kept = static_cast<const STATE*>(states);
  if (packed) spread<WIDE_PACK>(out, data, grad, IDS, rows, width, segments, counts, kept);
  else spread<1>(out, data, grad, IDS, rows, width, segments, counts, kept);
}
