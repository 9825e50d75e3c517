// The kernel that draws the Poisson rates of random_negative_binomial. VALUE and PARAMETER are
// float64.
#include "gamma.cuh"

// Fills `rates` with gamma draws times (1 - p) / p, capped at `limit`. The alphas are the numbers of
// successes, and the betas are the probabilities p.
KERNEL draw_rates(double* rates, double limit, GAMMA_PARAMETERS) {
  Pack<double, 2> draws;
  auto finish = [&](int k, Gamma distribution, double gamma, double slack) {
    double p = distribution.beta;
    distribution.beta = 1;
    double draw = greater(distribution.final_draw(gamma, slack), 0x1p-1022);
    draws[k] = lesser(draw * ((1 - p) / p), limit);
  };
  auto store = [&](int64 start) { draws.store_clipped(rates, start, size); };
  draw_pairs(GAMMA_ARGUMENTS, infinity<double>(), finish, store);
}
