// The part of CUDA's header of this name that CuPy's bfloat16 is built on.
#pragma once

class __nv_bfloat16 {
  unsigned short upper;

 public:
  __nv_bfloat16() = default;
  // Rounds to the nearest value, and a tie to the even one.
  __nv_bfloat16(float wide) : upper(__float_as_uint(wide) >> 16) {
    unsigned lower = __float_as_uint(wide) & 0xFFFF;
    upper = wide != wide ? 0x7FFF : upper + (lower + (upper & 1) > 0x8000);
  }
  operator float() const { return __uint_as_float(upper * 0x10000u); }
  __nv_bfloat16& operator+=(float b) { return *this = *this + b; }
  __nv_bfloat16& operator-=(float b) { return *this = *this - b; }
  __nv_bfloat16& operator*=(float b) { return *this = *this * b; }
  __nv_bfloat16& operator/=(float b) { return *this = *this / b; }
};

EMULATOR_BIT_CAST(__bfloat16_as_ushort, unsigned short, __nv_bfloat16)
EMULATOR_BIT_CAST(__ushort_as_bfloat16, __nv_bfloat16, unsigned short)
inline bool __hisnan(__nv_bfloat16 a) { return float(a) != float(a); }
inline int __hisinf(__nv_bfloat16 a) { return isinf(float(a)) ? (a > 0 ? 1 : -1) : 0; }
