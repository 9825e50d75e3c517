// Kernels for binomial draws and multinomial counts of the integer dtype VALUE, worked in float64.
// docs/randomness.md is the specification.
#include "poisson.cuh"
#include "threads.cuh"

// Means from this one up are sampled by rejection, and lower means by inversion.
constexpr double MIN_REJECTION_MEAN = 32;

// Makes one attempt by inverting the distribution function at u, and returns true on success.
DEVICE bool invert_binomial(double n, double p, double u, const double* inverse_factorials,
                            int64& draw) {
  Parts<double> first = exp_parts(n * -Uniform<double>::minus_log(1 - p, p));
  double power = add_exponent(first.mantissa, first.exponent), odds = p / (1 - p);
  for (draw = 0; draw < MAX_TERMS; ++draw, n -= 1) {
    u = fma(-power, inverse_factorials[draw], u);
    if (u <= 0) return true;
    power *= n * odds;
  }
  return false;
}

// Makes one attempt by Hormann's transformed rejection (BTRS), and returns true if it is accepted.
DEVICE bool try_btrs(int64 count, double p, double u, double v, int64& draw) {
  // n + rest is the count, and whole + part is the mean, even where they have over 53 bits.
  double n = double(count), rest = double(int64(uint64(count) - uint64(n)));
  double mean = n * p, whole = floor(mean), part = (mean - whole) + fma(rest, p, fma(n, p, -mean));
  double deviation = sqrt(mean * (1 - p)), b = fma(deviation, 2.53, 1.15);
  double a = fma(b, 0.0248, fma(p, 0.01, -0.0873));
  double centred = u - 0.5, steepness = 1 / (0.5 - fabs(centred));
  double step = floor(fma(fma(2 * a, steepness, b), centred, part + 0.5)), excess = step - part;
  double wins = whole + step, losses = (n - whole) - step;
  if (!(wins >= 0 && losses >= 0 && fabs(excess) < 16 * deviation)) return false;
  draw = int64(whole) + int64(step);
  if (fabs(centred) <= 0.43 && (0.92 - v) * b >= 3.9) return true;

  // The candidate's probability is exp(-minus_log) / scale.
  double minus_log = surprise(wins, mean, excess / mean) +
                     surprise(losses, n - mean, -excess / (n - mean)) - stirling_correction(n);
  double scale = wins * losses == 0 ? 1 : sqrt(wins * losses * 6.283185307179586 / n);
  double level = v * fma(b, 1.125, 1.55) * scale / (b * fma(a, steepness * steepness, b));
  return logarithm(level) <= -minus_log;
}

// Makes one attempt at a draw for p <= 1/2 from `block`, and returns true if it is accepted.
DEVICE bool try_binomial(int64 count, double p, Block block, const double* inverse_factorials,
                         int64& draw) {
  double u = uniform_of(block, 0);
  return double(count) * p < MIN_REJECTION_MEAN
             ? invert_binomial(double(count), p, u, inverse_factorials, draw)
             : try_btrs(count, p, u, uniform_of(block, 1), draw);
}

// Returns element `at` of `size` values that are repeated end to end.
template <class T>
DEVICE T cyclic(const T* values, int64 size, int64 at) {
  return values[at < size ? at : size == 1 ? 0 : at % size];
}

// Each iteration of the loop is one attempt, so a rejection never holds up the rest of the warp.
KERNEL draw_binomial(VALUE* out, int64 size, STREAM_PARAMETERS, const int64* __restrict__ counts,
                     int64 counts_size, const double* __restrict__ probabilities,
                     int64 probabilities_size, const double* __restrict__ inverse_factorials) {
  uint32 attempt = 0;
  for (int64 at = thread_number(); at < size;) {
    int64 count = cyclic(counts, counts_size, at), rarer;
    double p = cyclic(probabilities, probabilities_size, at);
    Block block = STREAM.block(uint64(offset) + at, attempt++);
    if (try_binomial(count, lesser(p, 1 - p), block, inverse_factorials, rarer)) {
      out[at] = VALUE(p > 0.5 ? count - rarer : rarer);
      at += thread_count();
      attempt = 0;
    }
  }
}

// One level of the rows' trees: `splits` in all and `per_row` in each row of `width` columns. A
// split's earlier half is `half` columns wide.
#define LEVEL_PARAMETERS int64 splits, int64 width, int64 half, int64 per_row

// Returns the flat index at which a split's later half begins.
DEVICE int64 place_of(int64 split, int64 width, int64 half, int64 per_row) {
  return split / per_row * width + (split % per_row * 2 + 1) * half;
}

// Joins the weights of each split's halves. The earlier is replaced by their sum, and the later by
// the lighter half's share, negated if that is the later half.
KERNEL find_shares(double* weights, LEVEL_PARAMETERS) {
  FOR_EACH_THREAD(split, splits) {
    int64 place = place_of(split, width, half, per_row);
    double before = weights[place - half], after = weights[place];
    double share = fabs(lesser(before, after) / (before + after));
    weights[place - half] = before + after;
    weights[place] = after < before ? -share : share;
  }
}

// Divides each split's count, which is in its first column, between its halves.
KERNEL split_counts(VALUE* out, LEVEL_PARAMETERS, STREAM_PARAMETERS,
                    const double* __restrict__ shares, int64 shares_size,
                    const double* __restrict__ inverse_factorials) {
  uint32 attempt = 0;
  for (int64 split = thread_number(); split < splits;) {
    int64 place = place_of(split, width, half, per_row), count = out[place - half], lighter = 0;
    double share = cyclic(shares, shares_size, place);
    if (count == 0 ||
        try_binomial(count, fabs(share), STREAM.block(uint64(offset) + place, attempt++),
                     inverse_factorials, lighter)) {
      int64 later = bit_cast<int64>(share) < 0 ? lighter : count - lighter;
      out[place - half] = VALUE(count - later);
      out[place] = VALUE(later);
      split += thread_count();
      attempt = 0;
    }
  }
}
