// What NVRTC gives a kernel without any #include, for g++. It is put before each source.
//
// No header of the C library is included. A name that NVRTC lacks is then an error here too.
#pragma once
#include "division.h"
#include "interface.h"

#define __CUDA_ARCH__ 800
#define __CUDACC_VER_MAJOR__ 13
#define __constant__
#define __device__
#define __global__
#define __grid_constant__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
// Blocks run one after another.
#define __shared__ __align__(16) static

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
extern "C" {
void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
int printf(const char*, ...);
}
#ifndef NULL
#define NULL 0
#endif
#ifndef assert
#define assert(holds) ((holds) ? void() : __builtin_trap())
#endif

#define EMULATOR_VECTORS(name, T)                    \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(16) name##4 { T x, y, z, w; };
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned)
EMULATOR_VECTORS(float, float)
EMULATOR_VECTORS(double, double)

template <class T>
T __ldg(const T* from) {
  return *from;
}
template <class T>
void __stwb(T* to, T value) {
  *to = value;
}

#include "atomics.h"
#include "functions.h"
#include "warps.h"

namespace emulator {

template <class T>
constexpr const char* spell() {
  return __PRETTY_FUNCTION__;
}

template <int... At>
struct Positions {};
template <class... Types>
Positions<__integer_pack(int(sizeof...(Types)))...> positions(void (*)(Types...));

// Describes a kernel to the scheduler. Only `run` is code, which keeps a build short.
template <auto Function, class = decltype(Function), class = decltype(positions(Function))>
struct Exported;
template <auto Function, class... Types, int... At>
struct Exported<Function, void (*)(Types...), Positions<At...>> {
  static void run(void** arguments) { Function(*static_cast<Types*>(arguments[At])...); }
  static constexpr Parameter parameters[] = {{sizeof(Types), spell<Types>()}..., {}};
  static constexpr Kernel kernel = {run, sizeof...(Types), parameters};
};

}  // namespace emulator

#define EMULATOR_EXPORT(name, ...)                                                      \
  extern "C" __attribute__((externally_visible, visibility("default")))                 \
  const emulator::Kernel kernel_##name = emulator::Exported<&__VA_ARGS__>::kernel;
