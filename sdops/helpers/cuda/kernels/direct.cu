// Kernels for uniform, normal and exponential floats of dtype VALUE, which need no rejection loop.
#include "philox.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

// Fills `out`. A thread calls `draw(index, values)` to make four values from each Philox block.
template <class Draw>
DEVICE void fill(VALUE* out, int64 size, Stream stream, Draw draw) {
  Span<4> span(stream, size);
  FOR_EACH_THREAD(block, span.blocks) {
    Real values[4];
    draw(span.first_block + block, values);
    Pack<VALUE, 4> pack;
#pragma unroll
    for (int k = 0; k < 4; ++k) pack[k] = VALUE(values[k]);
    pack.store_clipped(out, span.start(block), size);
  }
}

// Draws uniform floats. The scalars come from uniform_constants in helpers/common/random.py.
KERNEL draw_uniform(VALUE* out, int64 size, STREAM_PARAMETERS, Real low, Real width, Real scale,
                    Real highest) {
  fill(out, size, STREAM, [=](uint64 index, Real* values) {
    STREAM.units(index, values);
#pragma unroll
    for (int k = 0; k < 4; ++k) values[k] = lesser(fma(values[k], width, low) * scale, highest);
  });
}

KERNEL draw_normal(VALUE* out, int64 size, STREAM_PARAMETERS, Real mean, Real stddev) {
  fill(out, size, STREAM, [=](uint64 index, Real* values) {
    Uniform<Real> uniforms[4];
    STREAM.uniforms(index, 0, uniforms);
    normal_pair(uniforms[0], uniforms[1], values);
    normal_pair(uniforms[2], uniforms[3], values + 2);
#pragma unroll
    for (int k = 0; k < 4; ++k) values[k] = fma(values[k], stddev, mean);
  });
}

// Draws exponential floats, clamped to `highest` so that a tiny rate cannot give inf.
KERNEL draw_exponential(VALUE* out, int64 size, STREAM_PARAMETERS, Real rate, Real highest) {
  fill(out, size, STREAM, [=](uint64 index, Real* values) {
    Uniform<Real> uniforms[4];
    STREAM.uniforms(index, 0, uniforms);
#pragma unroll
    for (int k = 0; k < 4; ++k) values[k] = lesser(uniforms[k].exponential() / rate, highest);
  });
}
