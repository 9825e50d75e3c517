// The kernel of random_bernoulli, which also draws dropout's broadcast masks.
#include "masks.cuh"
#include "threads.cuh"

// Fills `out` with ones and zeros of dtype VALUE. `whole` and `fraction` are as in Mask.
KERNEL draw_mask(VALUE* out, int64 size, STREAM_PARAMETERS, uint32 whole, uint64 fraction) {
  Span<MASK_RUN> span(STREAM, size);
  FOR_EACH_THREAD(block, span.blocks) {
    uint32 kept = Mask{STREAM, whole, fraction}.bits(span.first_block + block);
    Pack<VALUE, MASK_RUN> pack;
#pragma unroll
    for (int k = 0; k < MASK_RUN; ++k) pack[k] = convert<VALUE>(kept >> k & 1);
    pack.store_clipped(out, span.start(block), size);
  }
}
