// log, exp, sin, cos and operations on a float's exponent. They follow docs/randomness.md operation
// for operation, so that their results match the CPU's bit for bit.
#pragma once
#include "types.cuh"

// The IEEE 754 bit layout of float or double.
template <class Real>
struct Layout {
  using Bits = Choose<sizeof(Real) == 4, int32, int64>;
  static constexpr int MANTISSA_BITS = sizeof(Real) == 4 ? 23 : 52;
  static constexpr int BIAS = sizeof(Real) == 4 ? 127 : 1023;
};
template <class Real> using Bits = typename Layout<Real>::Bits;

constexpr double LN2 = 0.6931471805599453;

template <class Real>
DEVICE Real infinity() {
  return bit_cast<Real>(Bits<Real>(2 * Layout<Real>::BIAS + 1) << Layout<Real>::MANTISSA_BITS);
}

// Evaluates a polynomial by Horner's rule. The coefficients are given lowest power first.
template <class Real>
DEVICE Real polynomial(Real, double highest) { return Real(highest); }
template <class Real, class... Rest>
DEVICE Real polynomial(Real x, double lowest, double next, Rest... rest) {
  return fma(polynomial(x, next, rest...), x, Real(lowest));
}

// Approximates (log(1 + f) - f + f^2 / 2 - f^3 / 3) / f^4, for 1 + f in [sqrt(1/2), sqrt(2)).
DEVICE float log_tail(float f) {
  return polynomial(f, -0.24999997, 0.2000028, -0.16667627, 0.14262463, -0.124346, 0.11567039,
                    -0.11387193, 0.07180266);
}
DEVICE double log_tail(double f) {
  return polynomial(
      f, -0.25000000000000006, 0.19999999999999932, -0.16666666666660174, 0.1428571428574363,
      -0.12500000001798986, 0.11111111108344318, -0.09999999807144237, 0.09090909087054072,
      -0.08333343667142443, 0.07692318942309061, -0.07142550967872108, 0.06666067226594763,
      -0.0625509503819005, 0.058967635439755355, -0.055121473645358826, 0.050836679066545626,
      -0.05103831319077419, 0.05844104884074114, -0.05413855756764283, 0.023967397898165033);
}

// Approximates (exp(r) - 1) / r for |r| <= log(2) / 2.
DEVICE float exp_slope(float r) {
  return polynomial(r, 1.0, 0.5, 0.16666578, 0.041666556, 0.008363173, 0.0013926176);
}
DEVICE double exp_slope(double r) {
  return polynomial(r, 1.0, 0.5000000000000001, 0.16666666666666669, 0.041666666666624164,
                    0.008333333333330065, 0.0013888888917196719, 0.00019841269863040545,
                    2.4801521322368692e-05, 2.7557268480310024e-06, 2.7620075879983367e-07,
                    2.5100375832561234e-08);
}

// These functions approximate sin(2 pi x) and cos(2 pi x) for |x| <= 1/8.
DEVICE float sin_turns(float x) {
  return x * polynomial(x * x, 6.2831855, -41.341663, 81.592545, -75.40161);
}
DEVICE double sin_turns(double x) {
  return x * polynomial(x * x, 6.283185307179586, -41.341702240399634, 81.60524927594804,
                        -76.70585970427454, 42.058685020160894, -15.093804209987114,
                        3.7808689593022957);
}
DEVICE float cos_turns(float x) {
  return polynomial(x * x, 1.0, -19.739208, 64.93937, -85.44882, 59.424107);
}
DEVICE double cos_turns(double x) {
  return polynomial(x * x, 1.0, -19.739208802178716, 64.93939402266824, -85.4568172066438,
                    60.24464135270201, -26.426253275854723, 7.903206911569678,
                    -1.6990343940660637);
}

// Returns an unsigned sort key that falls as x rises. -0 and 0 get the same key.
template <class Real>
DEVICE uint64 falling_key(Real x) {
  using Key = Choose<sizeof(Real) == 4, uint32, uint64>;
  Key bits = bit_cast<Key>(x + 0), sign = Key(1) << (8 * sizeof(Key) - 1);
  return bits & sign ? bits : bits ^ ~sign;
}

// Returns the biased exponent of a positive number.
template <class Real>
DEVICE int exponent_field(Real x) {
  return bit_cast<Bits<Real>>(x) >> Layout<Real>::MANTISSA_BITS;
}

// Returns x * 2^n. Both x and the result must be normal numbers.
template <class Real>
DEVICE Real add_exponent(Real x, int n) {
  using Unsigned = Choose<sizeof(Real) == 4, uint32, uint64>;
  return bit_cast<Real>(bit_cast<Unsigned>(x) + (Unsigned(n) << Layout<Real>::MANTISSA_BITS));
}

// Returns x * 2^n for a positive x, or 0 if the result would be below the smallest normal number.
template <class Real>
DEVICE Real scale_down(Real x, int n) { return exponent_field(x) + n > 0 ? add_exponent(x, n) : 0; }

// The number mantissa * 2^exponent.
template <class Real>
struct Parts {
  Real mantissa;
  int exponent;
};

// Splits a positive normal x into an exponent and a mantissa in [sqrt(1/2), sqrt(2)).
template <class Real>
DEVICE Parts<Real> split_near_one(Real x) {
  using Unsigned = Choose<sizeof(Real) == 4, uint32, uint64>;
  Bits<Real> above = bit_cast<Unsigned>(x) - bit_cast<Unsigned>(Real(0.7071067811865476));
  int exponent = above >> Layout<Real>::MANTISSA_BITS;
  return {add_exponent(x, -exponent), exponent};
}

// Splits any x into an exponent and a mantissa whose magnitude is in [1, 2). Zero, inf and NaN are
// their own mantissas.
DEVICE Parts<double> split_any(double x) {
  if (!(x != 0 && fabs(x) < infinity<double>())) return {x, 0};
  int shift = fabs(x) < 0x1p-1022 ? 52 : 0;
  double normal = shift ? x * 0x1p52 : x;
  int exponent = exponent_field(fabs(normal)) - Layout<double>::BIAS;
  return {add_exponent(normal, -exponent), exponent - shift};
}

// Returns mantissa * 2^exponent for any exponent. The mantissa must be near 1, zero, inf or NaN.
DEVICE double join_parts(double mantissa, int64 exponent) {
  int clamped = lesser<int64>(greater<int64>(exponent, -2044), 2044);
  return mantissa * add_exponent(1.0, clamped >> 1) * add_exponent(1.0, clamped - (clamped >> 1));
}

// Returns log((1 + f) * 2^exponent), where 1 + f is a mantissa from split_near_one.
template <class Real>
DEVICE Real log_from_parts(Real f, int exponent) {
  Real bend = fma(fma(log_tail(f), f, Real(1.0 / 3)), f, Real(-0.5));
  return fma(Real(exponent), Real(LN2), fma(f * f, bend, f));
}

// Returns log(mantissa * 2^exponent), even if that product is not a normal number.
template <class Real>
DEVICE Real log_from_mantissa(Real mantissa, int exponent) {
  Parts<Real> parts = split_near_one(mantissa);
  return log_from_parts(parts.mantissa - 1, parts.exponent + exponent);
}

// Returns the natural logarithm of a positive normal x.
template <class Real>
DEVICE Real logarithm(Real x) { return log_from_mantissa(x, 0); }

// Returns log(1 + t) - t + t^2 / 2 - t^3 / 3 for t > -1, without cancellation near 0.
template <class Real>
DEVICE Real log1p_remainder(Real t) {
  auto cubic = [](Real x) { return fma(x * x, fma(x, Real(1.0 / 3), Real(-0.5)), x); };
  Parts<Real> parts = split_near_one(1 + t);
  Real f = parts.exponent == 0 ? t : parts.mantissa - 1;
  Real square = f * f;
  return square * square * log_tail(f) +
         (fma(Real(parts.exponent), Real(LN2), cubic(f)) - cubic(t));
}

// Returns exp(x) as a mantissa and an exponent, for |x| up to a few thousand.
template <class Real>
DEVICE Parts<Real> exp_parts(Real x) {
  constexpr bool single = sizeof(Real) == 4;
  // Adding this rounds to an integer, and leaves it in the low bits.
  constexpr Real shifter = single ? 0x1.8p23 : 0x1.8p52;
  constexpr Real high = single ? 0.693359375 : 0.6931471803691238;
  constexpr Real low = single ? -2.1219444e-4 : 1.9082149292705877e-10;
  Real shifted = fma(x, Real(1 / LN2), shifter);
  Real n = shifted - shifter;
  Real r = fma(n, -low, fma(n, -high, x));
  return {fma(exp_slope(r), r, Real(1)),
          int(bit_cast<Bits<Real>>(shifted) - bit_cast<Bits<Real>>(shifter))};
}

// Returns exp_parts(x) for any x but NaN. Where x is clamped, exp(x) overflows or underflows to 0.
template <class Real>
DEVICE Parts<Real> clamped_exp_parts(Real x) {
  constexpr Real bound = sizeof(Real) == 4 ? 200 : 1500;
  return exp_parts(lesser(greater(x, -bound), bound));
}

// Returns exp(x) for any x. The result may be subnormal, 0, inf or NaN.
template <class Real>
DEVICE Real exp_any(Real x) {
  Parts<Real> parts = clamped_exp_parts(x);
  return x != x ? x : Real(join_parts(parts.mantissa, parts.exponent));
}

// Returns exp(x) - 1, without cancellation near 0. x must not be negative.
template <class Real>
DEVICE Real exp_minus_one(Real x) {
  return clamped_exp_parts(x).exponent == 0 ? exp_slope(x) * x : exp_any(x) - 1;
}

// Returns log(1 + t) for a finite t > -1, without cancellation near 0.
template <class Real>
DEVICE Real log_one_plus(Real t) {
  Parts<Real> parts = split_near_one(1 + t);
  return log_from_parts(parts.exponent == 0 ? t : parts.mantissa - 1, parts.exponent);
}

// Returns the highest float that is below a finite x.
template <class Real>
DEVICE Real next_below(Real x) {
  return bit_cast<Real>(x > 0 ? bit_cast<Bits<Real>>(x) - 1 : bit_cast<Bits<Real>>(-fabs(x)) + 1);
}
