// The accumulators of the segment reductions, for data of dtype VALUE. Each struct is a "state":
// the running result for one column of one segment. A state has these methods:
//
//   identity()    the state of no rows
//   lift(x)       the state of one row
//   merge(later)  the state of this state's rows followed by the rows of `later`
//   finish(n)     the Result for a segment of n > 0 rows; only the means and SqrtN get the true n
#pragma once
#include "elementary.cuh"

using Real = Working<VALUE>;

// The number of elements in one vectorised access, for rows whose width and address allow one.
constexpr int WIDE_PACK = sizeof(VALUE) == 1 ? 8 : 16 / sizeof(VALUE);

#define IDS_PARAMETERS const void* __restrict__ id_values, int64 id_bytes
#define IDS Ids{id_values, id_bytes == 8}

// An array of int32 or int64 segment ids. Every negative id reads as -1.
struct Ids {
  const void* values;
  bool wide;

  DEVICE int64 operator[](int64 at) const {
    int64 id = wide ? static_cast<const int64*>(values)[at] : static_cast<const int32*>(values)[at];
    return greater<int64>(id, -1);
  }
};

// Floats are summed in float64, which stays accurate for any length of segment. Integers wrap.
using Total = Choose<is_float<VALUE>, double, uint64>;

// The sum of integers, or of floats narrower than float64.
struct PlainSum {
  using Result = VALUE;
  Total total;

  DEVICE static PlainSum identity() { return {0}; }
  DEVICE static PlainSum lift(Real x) { return {Total(x)}; }
  DEVICE PlainSum merge(PlainSum later) const { return {total + later.total}; }
  DEVICE PlainSum scaled(double factor) const { return {Total(total * factor)}; }
  DEVICE Total value() const { return total; }
  DEVICE Result finish(int64) const { return convert<VALUE>(total); }
};

// The sum of float64 values. There is no wider type, so it keeps every addition's rounding error.
struct CompensatedSum {
  using Result = VALUE;
  double total, error;

  DEVICE static CompensatedSum identity() { return {0, 0}; }
  DEVICE static CompensatedSum lift(Real x) { return {double(x), 0}; }
  DEVICE CompensatedSum merge(CompensatedSum later) const {
    double sum = total + later.total, added = sum - total;
    double lost = (total - (sum - added)) + (later.total - added);
    return {sum, error + (later.error + lost)};
  }
  DEVICE CompensatedSum scaled(double factor) const { return {total * factor, error * factor}; }
  // An infinite total makes the error NaN.
  DEVICE double value() const { return fabs(error) < infinity<double>() ? total + error : total; }
  DEVICE Result finish(int64) const { return convert<VALUE>(value()); }
};

using Sum = Choose<is_same<VALUE, double>, CompensatedSum, PlainSum>;

// A sum divided by the number of rows or, if `Root`, by the square root of that number.
template <bool Root>
struct DividedSum {
  using Result = VALUE;
  Sum sum;

  DEVICE static double divisor(int64 n) { return Root ? sqrt(double(n)) : double(n); }
  DEVICE static DividedSum identity() { return {Sum::identity()}; }
  DEVICE static DividedSum lift(Real x) { return {Sum::lift(x)}; }
  DEVICE DividedSum merge(DividedSum later) const { return {sum.merge(later.sum)}; }
  DEVICE Result finish(int64 n) const { return convert<VALUE>(sum.value() / divisor(n)); }
};
using Mean = DividedSum<false>;
using SqrtN = DividedSum<true>;

// The mean of integers, rounded towards zero. The high and low 32 bits are summed separately, so
// that the total cannot wrap.
struct IntegerMean {
  using Result = VALUE;
  static constexpr bool SIGNED = Real(-1) < Real(1);
  int64 high;
  uint64 low;

  DEVICE static IntegerMean identity() { return {0, 0}; }
  DEVICE static IntegerMean lift(Real x) {
    Choose<SIGNED, int64, uint64> wide = x;
    return {int64(wide >> 32), uint32(wide)};
  }
  DEVICE IntegerMean merge(IntegerMean later) const { return {high + later.high, low + later.low}; }
  DEVICE Result finish(int64 n) const {
    int64 top = high / n - (high % n < 0);
    uint64 rest = (uint64(high - top * n) << 32) + low;
    int64 floored = (uint64(top) << 32) + rest / n;
    return convert<VALUE>(floored + (SIGNED && floored < 0 && rest % n != 0));
  }
};

// The product of integers, which wraps on overflow.
struct WrappingProduct {
  using Result = VALUE;
  Total total;

  DEVICE static WrappingProduct identity() { return {1}; }
  DEVICE static WrappingProduct lift(Real x) { return {Total(x)}; }
  DEVICE WrappingProduct merge(WrappingProduct later) const { return {total * later.total}; }
  DEVICE Result finish(int64) const { return convert<VALUE>(total); }
};

// The maximum or, if `Lowest`, the minimum. Values are held as unsigned keys that are higher for
// more extreme values, with NaN highest of all.
template <bool Lowest, class Number = Real>
struct Extreme {
  using Result = VALUE;
  using Key = Choose<sizeof(Number) == 8, uint64, uint32>;
  static constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
  static constexpr Key FLIP = (Lowest ? ~Key(0) : 0) ^ (Number(-1) < Number(1) ? SIGN : 0);
  Key key;

  DEVICE static Extreme identity() { return {0}; }
  DEVICE static Extreme lift(Number x) {
    if constexpr (is_float<Number>) return {x != x ? ~Key(0) : ordered(bit_cast<Key>(x)) ^ FLIP};
    else return {Key(x) ^ FLIP};
  }
  DEVICE Extreme merge(Extreme later) const { return {greater(key, later.key)}; }
  DEVICE Result finish(int64) const {
    if constexpr (is_float<Number>) return VALUE(bit_cast<Number>(ordered(key ^ FLIP)));
    else return VALUE(key ^ FLIP);
  }
  // Converts a float's bits to a signed integer that sorts in the same order, or back again.
  DEVICE static Key ordered(Key bits) { return bits & SIGN ? bits ^ ~SIGN : bits; }
};
using Highest = Extreme<false>;
using Lowest = Extreme<true>;

// The argmax or argmin: the first row that holds the extreme value.
template <bool Lowest>
struct ExtremeRow {
  using Result = int64;
  Extreme<Lowest> extreme;
  // -1 if there are no rows.
  int64 row;

  DEVICE static ExtremeRow identity() { return {{0}, -1}; }
  // Adding 0 makes -0 tie with 0.
  DEVICE static ExtremeRow lift(Real x, int64 row) { return {Extreme<Lowest>::lift(x + 0), row}; }
  DEVICE ExtremeRow merge(ExtremeRow later) const {
    return row < 0 || later.extreme.key > extreme.key ? later : *this;
  }
  DEVICE Result finish(int64) const { return row; }
};
using HighestRow = ExtremeRow<false>;
using LowestRow = ExtremeRow<true>;

// The next two states serve gradients. Each is its own Result, and its gradient(x, grad) returns
// the gradient of a row whose element is x.

// The maximum or minimum, and how many rows tie for it. Tied rows share the gradient equally.
template <bool Lowest>
struct CountedExtreme {
  using Result = CountedExtreme;
  Real extreme;
  Choose<sizeof(Real) == 8, uint64, uint32> ties;

  DEVICE static CountedExtreme identity() { return {0, 0}; }
  DEVICE static CountedExtreme lift(Real x) { return {x, 1}; }
  DEVICE CountedExtreme merge(CountedExtreme later) const {
    bool beats = Lowest ? later.extreme < extreme : later.extreme > extreme;
    if (later.ties != 0 && (ties == 0 || beats || later.extreme != later.extreme)) return later;
    return {extreme, ties + (later.extreme == extreme ? later.ties : 0)};
  }
  DEVICE Result finish(int64) const { return *this; }
  DEVICE Real gradient(Real x, Real grad) const { return x == extreme ? grad / Real(ties) : 0; }
};
using CountedHighest = CountedExtreme<false>;
using CountedLowest = CountedExtreme<true>;

// A product from which any one factor can be divided out again. Ordinary factors make up a signed
// mantissa and an exponent, which neither overflow nor underflow. `specials` counts zeros,
// infinities and NaNs in a byte each, saturating at "two or more".
struct Factors {
  using Result = Factors;
  double mantissa;
  int64 exponent;
  int32 specials;

  DEVICE static Factors identity() { return {1, 0, 0}; }
  DEVICE static Factors lift(double x) {
    int32 special = x == 0 ? 1 : fabs(x) == infinity<double>() ? 1 << 8 : x != x ? 1 << 16 : 0;
    Parts<double> parts = split_any(x);
    double sign = bit_cast<int64>(x) < 0 ? -1 : 1;
    return {special == 0 ? parts.mantissa : sign, parts.exponent, special};
  }
  DEVICE Factors merge(Factors later) const {
    double product = mantissa * later.mantissa;
    bool carry = fabs(product) >= 2;
    int32 both = specials + later.specials;
    return {carry ? product * 0.5 : product, exponent + later.exponent + carry,
            (both & 0x030303) | (both & 0x040404) >> 1};
  }
  DEVICE Result finish(int64) const { return *this; }
  DEVICE double gradient(double x, double grad) const {
    Factors own = lift(x);
    Parts<double> scale = split_any(grad);
    return Factors{mantissa / own.mantissa * scale.mantissa,
                   exponent - own.exponent + scale.exponent, specials - own.specials}.value();
  }
  DEVICE double value() const {
    double product = mantissa;
    if (specials & 0x0000FF) product *= 0.0;
    if (specials & 0x00FF00) product *= infinity<double>();
    if (specials & 0xFF0000) product = infinity<double>() * 0.0;
    return join_parts(product, exponent);
  }
};

// The product of floats. It uses Factors, since one part of a plain product could overflow while
// another is zero or tiny.
struct FloatProduct {
  using Result = VALUE;
  Factors factors;

  DEVICE static FloatProduct identity() { return {Factors::identity()}; }
  DEVICE static FloatProduct lift(double x) { return {Factors::lift(x)}; }
  DEVICE FloatProduct merge(FloatProduct later) const { return {factors.merge(later.factors)}; }
  DEVICE Result finish(int64) const { return convert<VALUE>(factors.value()); }
};
using Product = Choose<is_float<VALUE>, FloatProduct, WrappingProduct>;
