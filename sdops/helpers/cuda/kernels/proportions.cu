// Beta and Dirichlet draws: gamma draws, as proportions of their sum.
#include "gamma.cuh"

// A gamma draw is kept in two parts: body * exp(-depth). Depths are in units in which the
// smallest alpha gives a finite one.
constexpr Real DEPTH_UNIT = 0x1p64;
// Weights are raised by this power of two, so that none underflows before its proportion would.
constexpr int HEADROOM = 24;

KERNEL draw_parts(Real* bodies, Real* depths, Real limit, GAMMA_PARAMETERS) {
  Pack<Real, 2> body, depth;
  auto finish = [&](int k, const Gamma& law, Real gamma, Real slack) {
    body[k] = gamma;
    depth[k] = law.alpha < 1 ? slack / (law.alpha * DEPTH_UNIT) : 0;
  };
  auto store = [&](int64 start) {
    body.store_clipped(bodies, start, size);
    depth.store_clipped(depths, start, size);
  };
  draw_pairs(GAMMA_ARGUMENTS, limit, finish, store);
}

// `rise` is the least depth among the draws, less this one's.
DEVICE Real weight(Real body, Real rise) {
  auto [p, n] = exp_parts(greater(rise * DEPTH_UNIT, LOWEST_POWER));
  return scale_down(body * p, n + HEADROOM);
}

// The parts of the second draws follow those of the first.
KERNEL divide_pairs(VALUE* out, int64 size, const Real* __restrict__ bodies,
                    const Real* __restrict__ depths, Real lowest, Real highest) {
  FOR_EACH_THREAD(at, size) {
    Real least = lesser(depths[at], depths[size + at]);
    Real own = weight(bodies[at], least - depths[at]);
    Real rest = weight(bodies[size + at], least - depths[size + at]);
    out[at] = VALUE(lesser(greater(own / (own + rest), lowest), highest));
  }
}

// Half a warp takes a row, since its sum is specified as 16 running sums.
KERNEL divide_rows(VALUE* out, int64 rows, int64 width, Real* bodies,
                   const Real* __restrict__ depths, Real lowest) {
  constexpr int SUMS = WARP / 2;
  FOR_EACH_WARP(pair, ceil_div(rows, 2)) {
    int64 row = 2 * pair + lane() / SUMS;
    int64 first = row * width + lane() % SUMS, stop = row < rows ? (row + 1) * width : 0;
    Real least = infinity<Real>();
    for (int64 at = first; at < stop; at += SUMS) least = lesser(least, depths[at]);
    least = across_lanes<SUMS>(least, [](Real a, Real b) { return lesser(a, b); });
    double sum = 0;
    for (int64 at = first; at < stop; at += SUMS) {
      sum += bodies[at] = weight(bodies[at], least - depths[at]);
    }
    Real total = across_lanes<SUMS>(sum, [](double a, double b) { return a + b; });
    for (int64 at = first; at < stop; at += SUMS) {
      out[at] = VALUE(greater(bodies[at] / total, lowest));
    }
  }
}
