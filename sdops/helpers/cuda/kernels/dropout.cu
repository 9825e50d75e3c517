// Kernels for dropout, alpha dropout and their gradients on floats of dtype VALUE. The macro RULE
// names the struct that transforms a kept element. `out` may be `x`.
#include "masks.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;
using Run = Pack<VALUE, MASK_RUN>;

// The rule of plain dropout.
struct Divide {
  DEVICE static Real kept(Real x, Real keep_prob, Real) { return x / keep_prob; }
};

// The rule of alpha dropout.
struct Affine {
  DEVICE static Real kept(Real x, Real scale, Real shift) { return x * scale + shift; }
};

// Returns `run` with element k transformed if bit k of `kept` is set, and otherwise `dropped`.
DEVICE Run apply(Run run, uint32 kept, Real scale, Real shift, Real dropped) {
#pragma unroll
  for (int k = 0; k < MASK_RUN; ++k) {
    Real value = RULE::kept(run[k], scale, shift);
    run[k] = VALUE(kept >> k & 1 ? value : dropped);
  }
  return run;
}

// Applies dropout with an independent mask bit for each element, drawn as it is needed.
KERNEL drop_elements(VALUE* out, const VALUE* x, int64 size, Real scale, Real shift, Real dropped,
                     STREAM_PARAMETERS, uint32 whole, uint64 fraction) {
  Span<MASK_RUN> span(STREAM, size);
  FOR_EACH_THREAD(block, span.blocks) {
    // Loaded first, so that the mask is drawn while the load is in flight.
    Run run = Run::load_clipped(x, span.start(block), size);
    uint32 kept = Mask{STREAM, whole, fraction}.bits(span.first_block + block);
    apply(run, kept, scale, shift, dropped).store_clipped(out, span.start(block), size);
  }
}

// Applies dropout with a given mask that is broadcast to x. `axes` holds the size of each axis of x
// and the mask's stride along that axis, innermost first.
KERNEL drop_by_mask(VALUE* out, const VALUE* x, int64 size, Real scale, Real shift, Real dropped,
                    const bool* __restrict__ mask, const int64* __restrict__ axes, int64 rank) {
  FOR_EACH_THREAD(item, ceil_div(size, MASK_RUN)) {
    int64 start = item * MASK_RUN, column = axes[0], line_start = 0;
    Run run = Run::load_clipped(x, start, size);
    uint32 kept = 0;
    for (int k = 0; k < MASK_RUN && start + k < size; ++k, ++column) {
      if (column == axes[0]) {
        int64 rest = (start + k) / axes[0];
        column = start + k - rest * axes[0];
        line_start = 0;
        for (int axis = 1; axis < rank; ++axis) {
          line_start += rest % axes[2 * axis] * axes[2 * axis + 1];
          rest /= axes[2 * axis];
        }
      }
      kept |= uint32(mask[line_start + column * axes[1]]) << k;
    }
    apply(run, kept, scale, shift, dropped).store_clipped(out, start, size);
  }
}
