// Kernels for uniform integers of dtype VALUE, and for the sort keys of a shuffle.
#include "philox.cuh"
#include "threads.cuh"

// Fills `out` with integers in [low, low + width), using one Philox block for each.
KERNEL draw_integers(VALUE* out, int64 size, STREAM_PARAMETERS, uint64 low, uint64 width) {
  FOR_EACH_THREAD(at, size) {
    Block block = STREAM.block(uint64(offset) + at);
    // The whole part of width times a 128-bit fraction.
    uint64 part = block.wide(0) * width;
    bool carry = part + __umul64hi(block.wide(1), width) < part;
    out[at] = VALUE(low + __umul64hi(block.wide(0), width) + carry);
  }
}

// Fills `out` with the first 64 bits of each element's Philox block.
KERNEL draw_keys(VALUE* out, int64 size, STREAM_PARAMETERS) {
  FOR_EACH_THREAD(at, size) out[at] = VALUE(STREAM.block(uint64(offset) + at).wide(0));
}
