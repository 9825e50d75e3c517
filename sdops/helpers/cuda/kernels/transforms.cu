// The kernel of the samplers that have array parameters and no rejection loop, for results of dtype
// VALUE. docs/randomness.md is the specification.
#include "philox.cuh"
#include "threads.cuh"

using Real = Choose<is_float<VALUE>, Working<VALUE>, double>;

// A call's stream chooses its distribution. These are StreamIds of helpers/common/random.py.
enum : uint32 {
  UNIFORM = 1, NORMAL, EXPONENTIAL,
  LAPLACE = 33, GUMBEL, LOGISTIC, WEIBULL, STUDENT_T, GEOMETRIC, INTEGERS, LOGNORMAL
};

// An array that is repeated end to end along the output, or `fallback` if `count` is 0. `code` is
// the position of a float array's dtype in FLOATS of core/dtypes.py.
struct Parameter {
  const void* values;
  int64 count, code;
  double fallback;

  template <class T>
  DEVICE T read(int64 at) const {
    return static_cast<const T*>(values)[at < count ? at : count == 1 ? 0 : at % count];
  }

  DEVICE Real operator[](int64 at) const {
    if (count == 0) return Real(fallback);
    if (code == 0) return convert<Real>(read<float16>(at));
    if (code == 1) return convert<Real>(read<bfloat16>(at));
    return code == 2 ? Real(read<float32>(at)) : Real(read<float64>(at));
  }
};

// Writes the four draws of a block before its parameters are applied. Student's t has two parts: an
// exponential draw in `noise`, and the cosine of a random angle in `cosines`.
DEVICE void draw_noise(Stream stream, uint64 index, Real* noise, Real* cosines) {
  if (stream.id == UNIFORM) return stream.units(index, noise);
  Uniform<Real> u[4];
  stream.uniforms(index, 0, u);
  if (stream.id == NORMAL || stream.id == LOGNORMAL) {
    normal_pair(u[0], u[1], noise);
    return normal_pair(u[2], u[3], noise + 2);
  }
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    noise[k] = stream.id == GUMBEL     ? -logarithm(u[k].exponential_of_complement())
               : stream.id == LOGISTIC ? log_one_plus(2 * (u[k].complement() / u[k].value()))
                                       : u[k].exponential();
  }
  if (stream.id == LAPLACE || stream.id == LOGISTIC) {
    Block signs = stream.block(index, 1);
#pragma unroll
    for (int k = 0; k < 4; ++k) noise[k] = signs.words[k] >> 31 ? -noise[k] : noise[k];
  } else if (stream.id == STUDENT_T) {
    stream.uniforms(index, 1, u);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      Real point[2];
      on_circle(Real(1), u[k], point);
      cosines[k] = point[0];
    }
  }
}

// True if `a` and `b` are valid as a distribution's first and second parameters.
DEVICE bool are_valid(uint32 distribution, Real a, Real b) {
  if (distribution == UNIFORM) return b - a >= 0 && b - a < infinity<Real>();
  if (distribution == GEOMETRIC) return a > 0 && a <= 1;
  if (distribution == STUDENT_T) return !(a <= 0);
  return !((distribution == EXPONENTIAL || distribution == WEIBULL ? a : b) < 0);
}

// Returns the draw of a continuous distribution with the parameters `a` and `b`.
DEVICE Real transform(uint32 distribution, Real noise, Real cosine, Real a, Real b) {
  if (distribution == UNIFORM) return lesser(fma(noise, b - a, a), greater(next_below(b), a));
  if (distribution == EXPONENTIAL) return noise * a;
  if (distribution == WEIBULL) return a == 0 ? 0 : exp_any(logarithm(noise) / a);
  if (distribution == STUDENT_T) {
    Real h = exp_minus_one(noise / a);
    return (h > Real(0x1p60) ? sqrt(a) * h : sqrt(a * h * (h + 2))) * cosine;
  }
  Real shifted = fma(noise, b, a);
  return distribution == LOGNORMAL ? exp_any(shifted) : shifted;
}

// Returns the geometric draw for an exponential one, capped at the highest int32 or int64.
DEVICE int64 count_trials(double exponential, double p) {
  constexpr int64 highest = sizeof(VALUE) == 4 ? 0x7FFFFFFF : 0x7FFFFFFFFFFFFFFF;
  double failures = p == 1 ? 0 : floor(exponential / -log_one_plus(-p));
  return failures < double(highest) ? int64(failures) + 1 : highest;
}

// Returns (word * (span + 1) + carry) >> 32, which may need 96 bits on the way.
DEVICE uint64 scaled(uint64 word, uint64 span, uint64 carry) {
  uint64 lower = word * uint32(span) + word + uint32(carry);
  return word * (span >> 32) + (carry >> 32) + (lower >> 32);
}

// Returns an integer from 0 to `span` for word k of the indexed block, given that word as `top`.
DEVICE uint64 draw_up_to(uint64 span, uint32 top, Stream stream, uint64 index, int k) {
  uint64 carry = 0;
  // The lower words carry at most `span`, which seldom changes a draw from a narrow range.
  if (scaled(top, span, 0) != scaled(top, span, span)) {
    for (int draw = 3; draw > 0; --draw) {
      carry = scaled(stream.block(index, draw).words[k], span, carry);
    }
  }
  return scaled(top, span, carry);
}

// Fills `out` with draws of dtype T, four from each block. Returns false if a parameter is invalid.
template <class T>
DEVICE bool fill(T* out, int64 size, Stream stream, Parameter first, Parameter second) {
  Span<4> span(stream, size);
  bool valid = true;
  FOR_EACH_THREAD(block, span.blocks) {
    uint64 index = span.first_block + block;
    Real noise[4] = {}, cosines[4] = {};
    Block tops = {};
    if (stream.id == INTEGERS) tops = stream.block(index);
    else draw_noise(stream, index, noise, cosines);
    Pack<T, 4> pack;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      int64 at = lesser(greater<int64>(span.start(block) + k, 0), size - 1);
      if constexpr (is_float<T>) {
        valid &= are_valid(stream.id, first[at], second[at]);
        pack[k] = T(transform(stream.id, noise[k], cosines[k], first[at], second[at]));
      } else if (stream.id == GEOMETRIC) {
        bool is_valid = are_valid(stream.id, first[at], 0);
        pack[k] = T(is_valid ? count_trials(noise[k], first[at]) : 0);
        valid &= is_valid;
      } else {
        T low = first.read<T>(at), high = second.read<T>(at);
        uint64 steps = draw_up_to(uint64(high) - uint64(low), tops.words[k], stream, index, k);
        pack[k] = T(uint64(low) + steps);
        valid &= low <= high;
      }
    }
    pack.store_clipped(out, span.start(block), size);
  }
  return valid;
}

#define PARAMETER(x) const void* x##_values, int64 x##_count, int64 x##_code, double x##_fallback

KERNEL draw_transformed(VALUE* out, int64 size, STREAM_PARAMETERS, PARAMETER(a), PARAMETER(b),
                        int32* invalid) {
  Parameter a{a_values, a_count, a_code, a_fallback}, b{b_values, b_count, b_code, b_fallback};
  if (!fill(out, size, STREAM, a, b)) *invalid = 1;
}
