// What a kernel's library and the emulator's own library know of each other.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

namespace emulator {

struct Parameter {
  long size;
  const char* spelling;
};

struct Kernel {
  // Runs one thread, given a pointer to each argument.
  void (*run)(void**);
  long count;
  const Parameter* parameters;
};

// The lanes of a warp that have met, and the value that each one brought.
struct Meeting {
  unsigned lanes;
  unsigned long long values[32];
};

}  // namespace emulator

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char emulator_shared_memory[];
// Waits for the lanes in `mask`. `kind` tells shuffles, votes and barriers apart.
const emulator::Meeting* emulator_meet_warp(unsigned mask, unsigned long long value, int kind);
// Waits for the block, and returns the number of its threads whose `vote` is true.
int emulator_meet_block(bool vote);
}
