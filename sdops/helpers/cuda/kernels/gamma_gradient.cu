// The derivative of a gamma draw x of dtype VALUE with respect to its shape a, computed step for
// step as on the CPU. helpers/common/gamma_gradient.py describes the three methods.
// Here a "slope" is a derivative by a, and `excess` is log(x) - digamma(a + 1).
#include "elementary.cuh"
#include "threads.cuh"

// The fields of Plan in helpers/common/gamma_gradient.py, and the methods that use them.
struct Plan {
  int64 large_shape, high_draw, series_terms, fraction_terms, orders, degrees;
  const double* expansion;

  // Returns the sum of the asymptotic expansion, for u = log(x / a) and inverse = 1 / a.
  DEVICE double asymptotic_sum(double u, double inverse) const {
    double total = 0;
    for (int order = orders - 1; order >= 0; --order) {
      const double* row = expansion + order * degrees;
      double term = row[degrees - 1];
      for (int degree = degrees - 2; degree >= 0; --degree) term = fma(term, u, row[degree]);
      total = fma(total, inverse, term);
    }
    return total;
  }

  // Returns the derivative by the power series 1 + x / (a + 1) * (1 + x / (a + 2) * ...). The
  // series is kept as top / bottom, so that no step divides.
  DEVICE double series(double a, double x, double excess) const {
    double scale = 1 / (a + series_terms), step = x * scale;
    double top = 1, bottom = 1, top_slope = 0, bottom_slope = 0;
    for (double k = series_terms; k > 0; --k) {
      double factor = (a + k) * scale;
      bottom_slope = fma(bottom_slope, factor, bottom * scale);
      bottom *= factor;
      top_slope = fma(top_slope, step, bottom_slope);
      top = fma(top, step, bottom);
    }
    double inverse = 1 / bottom, total = top * inverse;
    return -(x / a) * fma(excess, total, fma(-total, bottom_slope, top_slope) * inverse);
  }

  // Returns the derivative by the continued fraction
  // `x / (x + 1 - a + 1 * (a - 1) / (x + 3 - a + 2 * (a - 2) / ...))`, which is kept as q / p.
  DEVICE double fraction(double a, double x, double excess) const {
    double scale = 1 / x;
    double p = (x - a + (2 * fraction_terms + 1)) * scale, p_slope = -scale, q = 1, q_slope = 0;
    for (double k = fraction_terms; k > 0; --k) {
      double b = (x - a + (2 * k - 1)) * scale, c = (a - k) * scale, c_slope = k * scale;
      double rest = fma(c, q_slope, scale * q), next = fma(b, p, c_slope * c * q);
      q_slope = p_slope;
      p_slope = fma(b, p_slope, fma(c_slope, rest, -scale * p));
      q = p;
      p = next;
    }
    double total = q / p;
    return fma(excess + 1 / a, total, fma(-total, p_slope, q_slope) / p);
  }

  // Returns log(x) - digamma(a + 1), given u = log(x / w) and inverse = 1 / w. Here w is a, plus
  // large_shape if a is below large_shape.
  DEVICE double excess(double a, double u, double inverse) const {
    double top = 0, bottom = 1;
    for (double k = 1; k < large_shape; ++k) {
      top = fma(top, a + k, bottom);
      bottom *= a + k;
    }
    double tail = polynomial(inverse * inverse, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240,
                             1.0 / 132, -691.0 / 32760, 1.0 / 12);
    return fma(fma(tail, inverse, 0.5), inverse, u) + (a < large_shape ? top / bottom : -inverse);
  }

  // Returns dx/da by the method that suits a and x, or NaN if either is out of range.
  DEVICE double derivative(double a, double x) const {
    double inf = infinity<double>();
    if (!(a > 0 && a < inf && x >= 0 && x < inf)) return inf - inf;
    if (x == 0) return 0;
    double w = a >= large_shape ? a : a + large_shape, inverse = 1 / w;
    Parts<double> top = split_any(x), bottom = split_any(w);
    double u = log_from_mantissa(top.mantissa / bottom.mantissa, top.exponent - bottom.exponent);
    if (a >= large_shape && fabs(u) <= 1) return x * inverse * asymptotic_sum(u, inverse);
    double above = excess(a, u, inverse);
    return x >= greater<double>(a, high_draw) ? fraction(a, x, above) : series(a, x, above);
  }
};

// Writes the derivative of each draw. `alphas` and `draws` are repeated end to end along `out`.
KERNEL differentiate(VALUE* out, int64 size, const VALUE* __restrict__ alphas, int64 alpha_count,
                     const VALUE* __restrict__ draws, int64 draw_count, int64 large_shape,
                     int64 high_draw, int64 series_terms, int64 fraction_terms, int64 orders,
                     int64 degrees, const double* __restrict__ expansion) {
  Plan plan{large_shape, high_draw, series_terms, fraction_terms, orders, degrees, expansion};
  FOR_EACH_THREAD(at, size) {
    double a = convert<double>(alphas[at % alpha_count]);
    double x = convert<double>(draws[at % draw_count]);
    out[at] = convert<VALUE>(plan.derivative(a, x));
  }
}
