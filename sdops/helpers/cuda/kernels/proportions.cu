// Kernels for beta and Dirichlet draws, which are gamma draws divided by their sum.
#include "gamma.cuh"

// A gamma draw is kept in two parts, as body * exp(-depth), so that a tiny draw does not underflow.
// Depths are stored in this unit, which keeps them finite even for the smallest alpha.
constexpr Real DEPTH_UNIT = 0x1p64;
// Weights are multiplied by 2^HEADROOM, so that none underflows before its proportion would.
constexpr int HEADROOM = 24;

// Writes the body and depth of each gamma draw. Sets `invalid` if an alpha is outside (0, limit).
KERNEL draw_parts(Real* bodies, Real* depths, Real limit, GAMMA_PARAMETERS) {
  Pack<Real, 2> body, depth;
  auto finish = [&](int k, const Gamma& distribution, Real gamma, Real slack) {
    body[k] = gamma;
    depth[k] = distribution.alpha < 1 ? slack / (distribution.alpha * DEPTH_UNIT) : 0;
  };
  auto store = [&](int64 start) {
    body.store_clipped(bodies, start, size);
    depth.store_clipped(depths, start, size);
  };
  draw_pairs(GAMMA_ARGUMENTS, limit, finish, store);
}

// Returns a gamma draw rescaled by a factor that its whole pair or row shares. `rise` is the least
// depth in that pair or row, minus this draw's depth.
DEVICE Real weight(Real body, Real rise) {
  auto [p, n] = exp_parts(greater(rise * DEPTH_UNIT, LOWEST_POWER));
  return scale_down(body * p, n + HEADROOM);
}

// Writes the beta draws x / (x + y), clamped to [lowest, highest]. `bodies` and `depths` hold the
// parts of every x, followed by those of every y.
KERNEL divide_pairs(VALUE* out, int64 size, const Real* __restrict__ bodies,
                    const Real* __restrict__ depths, Real lowest, Real highest) {
  FOR_EACH_THREAD(at, size) {
    Real least = lesser(depths[at], depths[size + at]);
    Real own = weight(bodies[at], least - depths[at]);
    Real rest = weight(bodies[size + at], least - depths[size + at]);
    out[at] = VALUE(lesser(greater(own / (own + rest), lowest), highest));
  }
}

// Writes Dirichlet draws by dividing each row by its sum, and overwrites `bodies`. Half a warp
// takes a row, because the CPU adds a row in 16 interleaved running sums and the bits must match.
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
