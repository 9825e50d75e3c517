// What CUDA gives a kernel, for g++. It is put before each .cu file.
#pragma once
#include <string.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
// Blocks run one after another.
#define __shared__ static

struct Index {
  unsigned x;
};
extern "C" {
extern Index threadIdx, blockIdx, gridDim;
// Waits for the warp, and gives the value that each lane brought. `site` tells calls apart.
const unsigned long long* meet_warp(unsigned mask, unsigned long long value, int site);
void __syncthreads();
}

inline unsigned __shfl_sync(unsigned mask, unsigned value, int source, int width) {
  return meet_warp(mask, value, 1)[(threadIdx.x % 32 & -width) + (source & (width - 1))];
}

inline unsigned lanes_holding(const unsigned long long* values, unsigned long long value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(values[lane] == value) << lane;
  return lanes;
}
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return lanes_holding(meet_warp(mask, vote, 2), 1);
}
inline unsigned __match_any_sync(unsigned mask, long long value) {
  return lanes_holding(meet_warp(mask, value, 3), value);
}
inline void __syncwarp() { meet_warp(0xFFFFFFFF, 0, 4); }

struct alignas(8) uint2 {
  unsigned words[2];
};
struct alignas(16) uint4 {
  unsigned words[4];
};
template <class T>
void __stwb(T* to, T value) {
  *to = value;
}

// For integers only, since float atomics would not repeat.
inline void atomicAdd(unsigned long long* to, unsigned long long amount) { *to += amount; }
inline void atomicAdd(unsigned* to, unsigned amount) { *to += amount; }

inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline float fabs(float x) { return __builtin_fabsf(x); }
inline double fabs(double x) { return __builtin_fabs(x); }
inline float rint(float x) { return __builtin_rintf(x); }
inline double rint(double x) { return __builtin_rint(x); }
inline double floor(double x) { return __builtin_floor(x); }

inline float half_bits_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short float_to_half_bits(float value) {
  return __builtin_bit_cast(unsigned short, _Float16(value));
}

// A kernel's parameters, as the compiler spells them, and a way to call it on pointers to them.
template <class... Parameters>
const char* spell(void (*)(Parameters...)) {
  return __PRETTY_FUNCTION__;
}

template <int... At>
struct Positions {};
template <class... Parameters, int... At>
void call(void (*kernel)(Parameters...), void** arguments, Positions<At...>) {
  kernel(*static_cast<Parameters*>(arguments[At])...);
}
template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  call(kernel, arguments, Positions<__integer_pack(int(sizeof...(Parameters)))...>{});
}

#define EXPORT(kernel)                                                    \
  extern "C" const char* kernel##_parameters() { return spell(kernel); } \
  extern "C" void kernel##_thread(void** arguments) { call(kernel, arguments); }
