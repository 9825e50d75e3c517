// Atomic updates, for just the types that CUDA has. Nothing interrupts a thread, so they are plain.
#pragma once

#define EMULATOR_UPDATE(T, name, updated) \
  inline T atomic##name(T* to, T given) { \
    const T held = *to;                   \
    *to = (updated);                      \
    return held;                          \
  }
#define EMULATOR_EXTREMES(T)                           \
  EMULATOR_UPDATE(T, Max, held < given ? given : held) \
  EMULATOR_UPDATE(T, Min, held < given ? held : given)
#define EMULATOR_SWAP_IF(T)                        \
  inline T atomicCAS(T* to, T expected, T given) { \
    const T held = *to;                            \
    *to = held == expected ? given : held;         \
    return held;                                   \
  }
#define EMULATOR_WORD(T)                \
  EMULATOR_UPDATE(T, Add, held + given) \
  EMULATOR_UPDATE(T, And, held & given) \
  EMULATOR_UPDATE(T, Or, held | given)  \
  EMULATOR_UPDATE(T, Xor, held ^ given) \
  EMULATOR_UPDATE(T, Exch, given)       \
  EMULATOR_EXTREMES(T)                  \
  EMULATOR_SWAP_IF(T)

EMULATOR_WORD(int)
EMULATOR_WORD(unsigned)
EMULATOR_WORD(unsigned long long)
EMULATOR_EXTREMES(long long)
EMULATOR_SWAP_IF(unsigned short)
EMULATOR_UPDATE(int, Sub, held - given)
EMULATOR_UPDATE(unsigned, Sub, held - given)
EMULATOR_UPDATE(float, Add, held + given)
EMULATOR_UPDATE(double, Add, held + given)
EMULATOR_UPDATE(float, Exch, given)
