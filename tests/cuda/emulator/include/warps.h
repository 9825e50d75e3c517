// Barriers, shuffles and votes.
#pragma once

constexpr int warpSize = 32;

namespace emulator {

enum { BARRIER, SHUFFLE, VOTE, MATCH };

inline int lane() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) & 31;
}

template <class T>
const Meeting* meet(unsigned mask, T value, int kind) {
  static_assert(sizeof(T) <= 8);
  unsigned long long word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  return emulator_meet_warp(mask, word, kind);
}

// Returns the value of lane `source`, or the caller's own if that is not in its group of lanes.
template <class T>
T take(unsigned mask, T value, int source, int width) {
  const Meeting* met = meet(mask, value, SHUFFLE);
  if (((source ^ lane()) & -width) == 0) __builtin_memcpy(&value, met->values + source, sizeof(T));
  return value;
}

inline unsigned lanes_holding(const Meeting* met, unsigned long long value) {
  unsigned lanes = 0;
  for (int at = 0; at < 32; ++at) lanes |= unsigned(met->values[at] == value) << at;
  return lanes & met->lanes;
}

}  // namespace emulator

inline void __syncthreads() { emulator_meet_block(false); }
inline int __syncthreads_count(int vote) { return emulator_meet_block(vote); }
inline int __syncthreads_or(int vote) { return emulator_meet_block(vote) > 0; }
inline int __syncthreads_and(int vote) { return emulator_meet_block(!vote) == 0; }
inline void __syncwarp(unsigned mask = -1) { emulator_meet_warp(mask, 0, emulator::BARRIER); }
inline void __threadfence() {}
inline void __threadfence_block() {}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return emulator::take(mask, value, (emulator::lane() & -width) + (source & (width - 1)), width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  return emulator::take(mask, value, emulator::lane() - distance, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = 32) {
  return emulator::take(mask, value, emulator::lane() + distance, width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
  return emulator::take(mask, value, emulator::lane() ^ flipped, width);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return emulator::lanes_holding(emulator_meet_warp(mask, vote, emulator::VOTE), 1);
}
inline int __any_sync(unsigned mask, bool vote) { return bool(__ballot_sync(mask, vote)); }
inline int __all_sync(unsigned mask, bool vote) { return !__ballot_sync(mask, !vote); }

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const emulator::Meeting* met = emulator::meet(mask, value, emulator::MATCH);
  return emulator::lanes_holding(met, met->values[emulator::lane()]);
}
