// The dtypes under NumPy's names, conversions between them, and vectorised loads and stores. No
// CUDA header is included anywhere, so NVRTC alone is enough to compile the kernels.
#pragma once

#define DEVICE __device__ __forceinline__

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned int;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

template <class To, class From>
DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// The emulator that runs these kernels on a CPU in the tests has its own two conversions.
#ifdef __CUDACC__
DEVICE float half_bits_to_float(uint16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

DEVICE uint16 float_to_half_bits(float value) {
  uint16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

struct float16 {
  uint16 bits;
  float16() = default;
  DEVICE explicit float16(float value) : bits(float_to_half_bits(value)) {}
  DEVICE operator float() const { return half_bits_to_float(bits); }
};

struct bfloat16 {
  uint16 bits;
  bfloat16() = default;
  DEVICE explicit bfloat16(float value) {
    uint32 wide = bit_cast<uint32>(value);
    bits = (value != value ? wide | 0x00400000 : wide + 0x7FFF + (wide >> 16 & 1)) >> 16;
  }
  DEVICE operator float() const { return bit_cast<float>(uint32(bits) << 16); }
};

// Choose and is_same stand in for std::conditional_t and std::is_same_v.
template <bool Condition, class Then, class Otherwise>
struct Choice { using Type = Then; };
template <class Then, class Otherwise>
struct Choice<false, Then, Otherwise> { using Type = Otherwise; };
template <bool Condition, class Then, class Otherwise>
using Choose = typename Choice<Condition, Then, Otherwise>::Type;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

// The dtype in which arithmetic on T is done: float for the 16-bit floats, and otherwise T.
template <class T>
using Working = Choose<is_same<T, float16> || is_same<T, bfloat16>, float, T>;
template <class T>
constexpr bool is_float = is_same<Working<T>, float> || is_same<T, double>;

// Converts between dtypes. Conversion to a 16-bit float rounds twice, through float32, as on the
// CPU.
template <class To, class From>
DEVICE To convert(From value) { return To(Working<To>(Working<From>(value))); }

// These return the minimum and the maximum, or `b` if either operand is NaN.
template <class T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T greater(T a, T b) { return a > b ? a : b; }

DEVICE int64 ceil_div(int64 a, int64 b) { return (a + b - 1) / b; }

// `Size` neighbouring elements, which are loaded and stored in accesses of up to 16 bytes.
template <class T, int Size>
struct alignas(sizeof(T) * Size < 16 ? sizeof(T) * Size : 16) Pack {
  T items[Size];

  DEVICE T& operator[](int at) { return items[at]; }
  DEVICE const T& operator[](int at) const { return items[at]; }

  DEVICE static Pack load(const T* aligned) { return *reinterpret_cast<const Pack*>(aligned); }

  // Stores the pack at an aligned address. The store is an intrinsic, which the compiler cannot
  // break up to share code with a clipped store.
  DEVICE void store(T* aligned) const {
    using Word = Choose<alignof(Pack) == 16, uint4, uint2>;
    if constexpr (sizeof(Pack) < sizeof(Word)) {
      *reinterpret_cast<Pack*>(aligned) = *this;
    } else {
      auto words = bit_cast<Pack<Word, sizeof(Pack) / sizeof(Word)>>(*this);
#pragma unroll
      for (int at = 0; at < int(sizeof(Pack) / sizeof(Word)); ++at) {
        __stwb(reinterpret_cast<Word*>(aligned) + at, words[at]);
      }
    }
  }

  // The clipped load and store allow any `start`, even if the pack overhangs an end of the array.
  // Elements outside the array load as 0, and are not stored.
  DEVICE static Pack load_clipped(const T* array, int64 start, int64 size) {
    if (is_aligned_and_inside(array, start, size)) return load(array + start);
    Pack pack;
#pragma unroll
    for (int at = 0; at < Size; ++at) {
      pack[at] = start + at >= 0 && start + at < size ? array[start + at] : T(0);
    }
    return pack;
  }

  DEVICE void store_clipped(T* array, int64 start, int64 size) const {
    if (is_aligned_and_inside(array, start, size)) return store(array + start);
#pragma unroll
    for (int at = 0; at < Size; ++at) {
      if (start + at >= 0 && start + at < size) array[start + at] = items[at];
    }
  }

  // True if the pack at `start` is aligned and lies entirely inside the array.
  DEVICE static bool is_aligned_and_inside(const T* array, int64 start, int64 size) {
    return start >= 0 && start + Size <= size && uint64(array + start) % alignof(Pack) == 0;
  }
};
