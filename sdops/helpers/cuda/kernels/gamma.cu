// The kernel of random_gamma and random_log_gamma.
#include "gamma.cuh"

// Fills `out` with gamma draws, or their logarithms if `in_log_space`, clamped below at `lowest`.
KERNEL draw_gamma(VALUE* out, Real lowest, int64 in_log_space, GAMMA_PARAMETERS) {
  Pack<VALUE, 2> draws;
  auto finish = [&](int k, const Gamma& distribution, Real gamma, Real slack) {
    Real draw = in_log_space ? distribution.in_log_space(gamma, slack)
                             : distribution.final_draw(gamma, slack);
    draws[k] = VALUE(greater(draw, lowest));
  };
  auto store = [&](int64 start) { draws.store_clipped(out, start, size); };
  draw_pairs(GAMMA_ARGUMENTS, infinity<Real>(), finish, store);
}
