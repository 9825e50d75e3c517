// Gamma draws, and their logarithms.
#include "gamma.cuh"

KERNEL draw_gamma(VALUE* out, Real lowest, int64 in_log_space, GAMMA_PARAMETERS) {
  Pack<VALUE, 2> draws;
  auto finish = [&](int k, const Gamma& law, Real gamma, Real slack) {
    Real draw = in_log_space ? law.in_log_space(gamma, slack) : law.plain(gamma, slack);
    draws[k] = VALUE(greater(draw, lowest));
  };
  auto store = [&](int64 start) { draws.store_clipped(out, start, size); };
  draw_pairs(GAMMA_ARGUMENTS, infinity<Real>(), finish, store);
}
