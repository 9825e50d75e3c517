// The accumulators of segment softmax and logsumexp, which find a segment's peak (its maximum) and
// its sum of exponentials in one pass. segments.cuh describes their methods.
//
// A value's weight is the exponential of its distance from its anchor, the nearest multiple of 128.
// That distance is exact, and a sum is rescaled only when its peak moves to another anchor.
#pragma once
#include "segments.cuh"

// Returns the anchor of x, divided by 128.
template <class Number>
DEVICE Number anchor_of(Number x) { return rint(x * Number(1.0 / 128)); }

// Returns exp(x - its anchor), or 0 if x is not finite.
template <class Number>
DEVICE double weight_of(Number x) {
  if (!(fabs(x) < infinity<Number>())) return 0;
  Parts<Number> parts = exp_parts(x - anchor_of(x) * 128);
  return add_exponent(parts.mantissa, parts.exponent);
}

// Returns exp(x - peak), or 0 if that underflows or is NaN.
template <class Number>
DEVICE Number shifted_exp(Number x, Number peak) {
  if (!(x - peak > (sizeof(Number) == 4 ? -104 : -746))) return 0;
  auto [p, n] = exp_parts(x - peak);
  return p * add_exponent(Number(1), n >> 1) * add_exponent(Number(1), n - (n >> 1));
}

// These multiply and divide at a sum's full precision. The weighted mean of a single value is then
// exactly that value, so the gradient of a one-row segment is 0.
DEVICE void set_product(PlainSum& sum, double a, double b) { sum.total = a * b; }
DEVICE void set_product(CompensatedSum& sum, double a, double b) {
  sum = {a * b, fma(a, b, -a * b)};
}
DEVICE double quotient(PlainSum sum, double divisor) { return sum.total / divisor; }
DEVICE double quotient(CompensatedSum sum, double divisor) {
  double rough = sum.total / divisor;
  return CompensatedSum{rough, (fma(-rough, divisor, sum.total) + sum.error) / divisor}.value();
}

// The per-segment values from which a row's softmax or gradient is computed: the peak, the
// reciprocal of sum(exp(x - peak)), and the softmax-weighted mean of the upstream gradient.
template <class Number>
struct Normaliser {
  Number peak, scale, mean;

  DEVICE Number softmax(Number x) const { return shifted_exp(x, peak) * scale; }
};

// Accumulates the peak, the sum of the weights and, if `Sums` is 2, the sum of grad * weight. The
// result is the logsumexp if `Logarithm`, and otherwise a Normaliser.
template <int Sums, bool Logarithm, class Number = Real>
struct Weights {
  using Result = Choose<Logarithm, VALUE, Normaliser<Number>>;
  Number peak;
  Sum sums[Sums];

  DEVICE static Weights identity() { return {-infinity<Number>(), {}}; }
  DEVICE static Weights lift(Number x, Number grad = 0) {
    Weights state{x, {{weight_of(x)}}};
    if constexpr (Sums == 2) set_product(state.sums[1], state.sums[0].total, grad);
    return state;
  }
  DEVICE Weights merge(Weights later) const {
    // A sum whose anchor is two or more below the other's is too small to matter in float64.
    auto factor = [](Number anchors) { return anchors <= 0 ? 1 : anchors == 1 ? EXP_STEP : 0; };
    Number rise = anchor_of(later.peak) - anchor_of(peak);
    Weights both{later.peak > peak || later.peak != later.peak ? later.peak : peak};
#pragma unroll
    for (int k = 0; k < Sums; ++k) {
      both.sums[k] = sums[k].scaled(factor(rise)).merge(later.sums[k].scaled(factor(-rise)));
    }
    return both;
  }
  DEVICE Result finish(int64) const {
    double total = sums[0].value();
    bool finite = fabs(peak) < infinity<Number>();
    if constexpr (Logarithm) {
      return convert<VALUE>(finite ? peak + logarithm(total / weight_of(peak)) : double(peak));
    } else {
      if (!finite) return {peak, peak < 0 ? 0 : peak - peak, 0};
      return {peak, Number(weight_of(peak) / total), Number(quotient(sums[Sums - 1], total))};
    }
  }

  // exp(-128)
  static constexpr double EXP_STEP = 2.572209372642415e-56;
};
using LogSumExp = Weights<1, true>;
using Softmax = Weights<1, false>;
using SoftmaxGradient = Weights<2, false>;
