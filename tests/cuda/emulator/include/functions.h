// CUDA's mathematical functions and intrinsics, from the host's libm and from SciPy.
#pragma once

// A source that includes <math.h> has these from there.
#ifndef _MATH_H
// C's function for double and for float, and the overload that C++ adds.
#define EMULATOR_LIBM(name, of_double, of_float, ...) \
  extern "C" double name of_double;                   \
  extern "C" float name##f of_float;                  \
  inline float name of_float { return name##f(__VA_ARGS__); }
#define EMULATOR_ONE(name) EMULATOR_LIBM(name, (double), (float a), a)
#define EMULATOR_TWO(name)                                               \
  EMULATOR_LIBM(name, (double, double), (float a, float b), a, b)        \
  inline double name(double a, float b) { return name(a, double(b)); }   \
  inline double name(float a, double b) { return name(double(a), b); }

EMULATOR_ONE(sin) EMULATOR_ONE(asin) EMULATOR_ONE(sinh) EMULATOR_ONE(asinh)
EMULATOR_ONE(cos) EMULATOR_ONE(acos) EMULATOR_ONE(cosh) EMULATOR_ONE(acosh)
EMULATOR_ONE(tan) EMULATOR_ONE(atan) EMULATOR_ONE(tanh) EMULATOR_ONE(atanh)
EMULATOR_ONE(exp) EMULATOR_ONE(exp2) EMULATOR_ONE(exp10) EMULATOR_ONE(expm1)
EMULATOR_ONE(log) EMULATOR_ONE(log2) EMULATOR_ONE(log10) EMULATOR_ONE(log1p) EMULATOR_ONE(logb)
EMULATOR_ONE(floor) EMULATOR_ONE(ceil) EMULATOR_ONE(trunc) EMULATOR_ONE(round)
EMULATOR_ONE(rint) EMULATOR_ONE(nearbyint) EMULATOR_ONE(fabs) EMULATOR_ONE(sqrt) EMULATOR_ONE(cbrt)
EMULATOR_ONE(erf) EMULATOR_ONE(erfc) EMULATOR_ONE(tgamma) EMULATOR_ONE(lgamma)
EMULATOR_ONE(j0) EMULATOR_ONE(y0) EMULATOR_ONE(j1) EMULATOR_ONE(y1)
EMULATOR_TWO(pow) EMULATOR_TWO(hypot) EMULATOR_TWO(atan2) EMULATOR_TWO(fmod) EMULATOR_TWO(remainder)
EMULATOR_TWO(fmin) EMULATOR_TWO(fmax) EMULATOR_TWO(fdim)
EMULATOR_TWO(copysign) EMULATOR_TWO(nextafter)
EMULATOR_LIBM(fma, (double, double, double), (float a, float b, float c), a, b, c)
EMULATOR_LIBM(frexp, (double, int*), (float a, int* power), a, power)
EMULATOR_LIBM(ldexp, (double, int), (float a, int power), a, power)
EMULATOR_LIBM(scalbn, (double, int), (float a, int power), a, power)
EMULATOR_LIBM(modf, (double, double*), (float a, float* whole), a, whole)

extern "C" {
double nan(const char*);
float nanf(const char*);
void sincos(double, double*, double*);
void sincosf(float, float*, float*);
long long llrint(double), llrintf(float), llround(double), llroundf(float), llabs(long long);
int abs(int);
}
inline void sincos(float a, float* sine, float* cosine) { sincosf(a, sine, cosine); }
inline long abs(long a) { return __builtin_labs(a); }
inline long long abs(long long a) { return __builtin_llabs(a); }
inline float abs(float a) { return __builtin_fabsf(a); }
inline double abs(double a) { return __builtin_fabs(a); }
inline float pow(float a, int power) { return powf(a, power); }
inline double pow(double a, int power) { return pow(a, double(power)); }

#define EMULATOR_TEST(name)                                  \
  inline bool name(float a) { return __builtin_##name(a); }  \
  inline bool name(double a) { return __builtin_##name(a); }
EMULATOR_TEST(isfinite) EMULATOR_TEST(isinf) EMULATOR_TEST(isnan) EMULATOR_TEST(signbit)
#endif

// kernels.py points each of these variables at the function of that name in SciPy.
extern "C" double (*scipy_erfinv)(double, int), (*scipy_erfcinv)(double, int),
    (*scipy_erfcx)(double, int), (*scipy_ndtr)(double, int), (*scipy_ndtri)(double, int),
    (*scipy_i0)(double, int), (*scipy_i1)(double, int);

#define EMULATOR_BEYOND_LIBM(name, value)                   \
  inline double name(double a) { return value; }            \
  inline float name##f(float a) { return name(double(a)); } \
  inline float name(float a) { return name(double(a)); }
EMULATOR_BEYOND_LIBM(erfinv, scipy_erfinv(a, 0))
EMULATOR_BEYOND_LIBM(erfcinv, scipy_erfcinv(a, 0))
EMULATOR_BEYOND_LIBM(erfcx, scipy_erfcx(a, 0))
EMULATOR_BEYOND_LIBM(normcdf, scipy_ndtr(a, 0))
EMULATOR_BEYOND_LIBM(normcdfinv, scipy_ndtri(a, 0))
EMULATOR_BEYOND_LIBM(cyl_bessel_i0, scipy_i0(a, 0))
EMULATOR_BEYOND_LIBM(cyl_bessel_i1, scipy_i1(a, 0))
EMULATOR_BEYOND_LIBM(rsqrt, 1 / sqrt(a))
EMULATOR_BEYOND_LIBM(rcbrt, 1 / cbrt(a))

// Operands of two types are first converted as for any arithmetic.
#define EMULATOR_MIN_MAX(A, B)                                \
  inline auto min(A a, B b) { return b < a || a != a ? b : a; } \
  inline auto max(A a, B b) { return b > a || a != a ? b : a; }
#define EMULATOR_EVERY_PAIR(A, B) \
  EMULATOR_MIN_MAX(A, A) EMULATOR_MIN_MAX(A, B) EMULATOR_MIN_MAX(B, A) EMULATOR_MIN_MAX(B, B)
EMULATOR_EVERY_PAIR(int, unsigned)
EMULATOR_EVERY_PAIR(long, unsigned long)
EMULATOR_EVERY_PAIR(long long, unsigned long long)
EMULATOR_EVERY_PAIR(float, double)

inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a == 0 ? 32 : __builtin_clz(a); }
inline int __clzll(long long a) { return a == 0 ? 64 : __builtin_clzll(a); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

#define EMULATOR_BIT_CAST(name, To, From) \
  inline To name(From a) { return __builtin_bit_cast(To, a); }
EMULATOR_BIT_CAST(__float_as_int, int, float)
EMULATOR_BIT_CAST(__int_as_float, float, int)
EMULATOR_BIT_CAST(__float_as_uint, unsigned, float)
EMULATOR_BIT_CAST(__uint_as_float, float, unsigned)
EMULATOR_BIT_CAST(__double_as_longlong, long long, double)
EMULATOR_BIT_CAST(__longlong_as_double, double, long long)

// For NVRTC, types.cuh has these two in PTX.
inline float half_bits_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_half_bits(float value) {
  return __builtin_bit_cast(unsigned short, _Float16(value));
}
