// The elementwise functions that generated kernels are made of, under NumPy's and SciPy's names.
// Each agrees with its original on signed zeros, inf and NaN, and integers wrap. A 16-bit float is
// held as the float of the same value. No input is undefined, not even one that an op refuses.
#pragma once
#include "types.cuh"

// Unsigned arithmetic wraps, and narrower types would be promoted to a signed int.
template <class T>
using Wrapping = Choose<is_float<T>, T, Choose<sizeof(T) == 8, uint64, uint32>>;
template <class T>
constexpr bool is_signed = T(-1) < T(0);

namespace primitive {

#define UNARY(name) template <class T> DEVICE T name(T x)
#define BINARY(name) template <class T> DEVICE T name(T x, T y)
#define COMPARISON(name, sign) template <class T> DEVICE bool name(T x, T y) { return x sign y; }
#define BUILT_IN(name, original) UNARY(name) { return ::original(x); }

COMPARISON(less, <)
COMPARISON(less_equal, <=)
COMPARISON(greater, >)
COMPARISON(greater_equal, >=)
COMPARISON(equal, ==)
COMPARISON(not_equal, !=)
UNARY(positive) { return x; }
template <class Condition, class T>
DEVICE T where(Condition condition, T then, T otherwise) { return condition ? then : otherwise; }

// For bools and integers.

BINARY(bitwise_and) { return x & y; }
BINARY(bitwise_or) { return x | y; }
BINARY(bitwise_xor) { return x ^ y; }
UNARY(invert) { return is_same<T, bool> ? !x : ~Wrapping<T>(x); }

// For integers and floats.

UNARY(negative) { return -Wrapping<T>(x); }
BINARY(add) { return Wrapping<T>(x) + Wrapping<T>(y); }
BINARY(subtract) { return Wrapping<T>(x) - Wrapping<T>(y); }
BINARY(multiply) { return Wrapping<T>(x) * Wrapping<T>(y); }
UNARY(square) { return multiply(x, x); }
BINARY(maximum) { return x > y || x != x ? x : y; }
BINARY(minimum) { return x < y || x != x ? x : y; }

UNARY(absolute) {
  if constexpr (is_float<T>) return ::fabs(x);
  else return x < 0 ? negative(x) : x;
}
UNARY(sign) { return x > 0 ? T(1) : x < 0 ? T(-1) : absolute(x); }

BINARY(truncate_divide) { return is_signed<T> && y == T(-1) ? negative(x) : y == 0 ? x : x / y; }
BINARY(fmod) {
  if constexpr (is_float<T>) return ::fmod(x, y);
  else return subtract(x, multiply(truncate_divide(x, y), y));
}
BINARY(remainder) {
  T rest = primitive::fmod(x, y);
  if constexpr (is_float<T>) {
    if (rest == 0) return ::copysign(T(0), y);
  }
  return rest != 0 && (rest < 0) != (y < 0) ? add(rest, y) : rest;
}
BINARY(floor_divide) {
  T rest = primitive::fmod(x, y);
  return subtract(truncate_divide(x, y), T(rest != 0 && (rest < 0) != (y < 0)));
}

BINARY(power) {
  if constexpr (is_float<T>) {
    return ::pow(x, y);
  } else {
    T result = 1;
    for (Wrapping<T> bits = y; bits; bits >>= 1, x = square(x)) {
      if (bits & 1) result = multiply(result, x);
    }
    return result;
  }
}

BINARY(left_shift) { return uint64(y) < 8 * sizeof(T) ? Wrapping<T>(x) << y : 0; }
BINARY(right_shift) { return uint64(y) < 8 * sizeof(T) ? x >> y : x < 0 ? -1 : 0; }

// For floats.

template <class T> DEVICE bool isnan(T x) { return x != x; }
template <class T> DEVICE bool isfinite(T x) { return x - x == 0; }
template <class T> DEVICE bool isinf(T x) { return x == x && x - x != 0; }
BINARY(divide) { return x / y; }
BINARY(copysign) { return ::copysign(x, y); }
BINARY(arctan2) { return ::atan2(x, y); }
BUILT_IN(sqrt, sqrt)
BUILT_IN(floor, floor)
BUILT_IN(ceil, ceil)
BUILT_IN(trunc, trunc)
BUILT_IN(rint, rint)
BUILT_IN(exp, exp)
BUILT_IN(expm1, expm1)
BUILT_IN(log, log)
BUILT_IN(log1p, log1p)
BUILT_IN(sin, sin)
BUILT_IN(cos, cos)
BUILT_IN(tan, tan)
BUILT_IN(arcsin, asin)
BUILT_IN(arccos, acos)
BUILT_IN(arctan, atan)
BUILT_IN(sinh, sinh)
BUILT_IN(cosh, cosh)
BUILT_IN(tanh, tanh)
BUILT_IN(arcsinh, asinh)
BUILT_IN(arccosh, acosh)
BUILT_IN(arctanh, atanh)
BUILT_IN(erf, erf)
BUILT_IN(erfc, erfc)
UNARY(logistic) { return 1 / (1 + ::exp(-x)); }
UNARY(softplus) { return maximum(x, T(0)) + ::log1p(::exp(-::fabs(x))); }
BINARY(elu) { return x > 0 ? x : y * ::expm1(x); }

}  // namespace primitive

// Returns a float as a signed integer, or the lowest integer if it is NaN or out of range.
template <class Integer, class T>
DEVICE Integer truncated(T x) {
  constexpr T limit = uint64(1) << (8 * sizeof(Integer) - 1);
  return Integer(fabs(x) < limit ? x : -limit);
}

// Returns x as a float whose last bit is set if it is inexact. Rounding that to a 16-bit float
// gives the same as rounding x once.
template <class T>
DEVICE float rounded_to_odd(T x) {
  if constexpr (is_same<T, float> || sizeof(T) < 4) {
    return x;
  } else {
    if constexpr (sizeof(T) == 8 && !is_float<T>) {
      // The same is done to the 11 bits that a double may have no room for.
      if (fabs(double(x)) >= 0x1p53) x = (x | ((x & 0x7FF) + 0x7FF)) & ~T(0x7FF);
    }
    double exact = x;
    float nearest = exact;
    double error = fabs(double(nearest)) - fabs(exact);
    return bit_cast<float>((bit_cast<uint32>(nearest) - (error > 0)) | (fabs(error) > 0));
  }
}

// NumPy's `astype`. A float that does not fit an integer dtype gives what it gives on the CPU.
template <class To, class From>
DEVICE Working<To> cast(From x) {
  if constexpr (!is_same<To, Working<To>>) {
    return To(rounded_to_odd(x));
  } else if constexpr (is_float<To> || is_same<To, bool> || !is_float<From>) {
    return To(x);
  } else if constexpr (is_same<To, uint64>) {
    constexpr uint64 half = uint64(1) << 63;
    return x >= From(half) ? truncated<int64>(x - From(half)) ^ half : uint64(truncated<int64>(x));
  } else {
    return To(truncated<Choose<is_same<To, int64> || is_same<To, uint32>, int64, int32>>(x));
  }
}

// These bring a position into [0, size), as the modes of `pad` do.
namespace padding {

DEVICE int64 edge(int64 at, int64 size) { return greater(lesser(at, size - 1), int64(0)); }
DEVICE int64 wrap(int64 at, int64 size) { return (at % size + size) % size; }
DEVICE int64 symmetric(int64 at, int64 size) {
  at = wrap(at, 2 * size);
  return lesser(at, 2 * size - 1 - at);
}
DEVICE int64 reflect(int64 at, int64 size) {
  at = wrap(at, greater(2 * size - 2, int64(1)));
  return lesser(at, 2 * size - 2 - at);
}

}  // namespace padding
