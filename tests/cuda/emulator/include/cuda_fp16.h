// The part of CUDA's header of this name that CuPy's float16 is built on.
#pragma once

struct __half_raw {
  unsigned short x;
};

class __half {
  _Float16 value;

 public:
  __half() = default;
  __half(double wide) : value(wide) {}
  __half(__half_raw raw) : value(__builtin_bit_cast(_Float16, raw)) {}
  operator __half_raw() const { return __builtin_bit_cast(__half_raw, value); }
  operator float() const { return value; }
};
typedef __half half;

EMULATOR_BIT_CAST(__half_as_ushort, unsigned short, __half)
EMULATOR_BIT_CAST(__ushort_as_half, __half, unsigned short)
inline bool __heq(__half a, __half b) { return float(a) == float(b); }
inline bool __hneu(__half a, __half b) { return float(a) != float(b); }
inline bool __hlt(__half a, __half b) { return float(a) < float(b); }
inline bool __hle(__half a, __half b) { return float(a) <= float(b); }
inline bool __hgt(__half a, __half b) { return float(a) > float(b); }
inline bool __hge(__half a, __half b) { return float(a) >= float(b); }
