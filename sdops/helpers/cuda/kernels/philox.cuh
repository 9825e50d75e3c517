// The Philox4x32-10 generator, and the uniform, exponential and normal draws made from its words.
// docs/randomness.md is the specification.
#pragma once
#include "elementary.cuh"

// A kernel's source of randomness. `offset` is the stream's index of the first output.
#define STREAM_PARAMETERS int64 seed, int64 stream_id, int64 offset
#define STREAM Stream{uint64(seed), uint32(stream_id), uint64(offset)}

// Adding this to a draw's number selects the block with the low halves of that draw's uniforms.
constexpr uint32 LOW_HALVES = 0x80000000;

// The 128 random bits that Philox gives for one counter.
struct Block {
  uint32 words[4];

  // Returns the first (0) or second (1) pair of words as one 64-bit integer.
  DEVICE uint64 wide(int pair) const { return uint64(words[2 * pair]) << 32 | words[2 * pair + 1]; }
};

// Maps a random word to (word + 0.5) / 2^32.
template <class Real>
DEVICE Real fraction_of(uint32 word) { return (Real(word) + Real(0.5)) * Real(0x1p-32); }

// A uniform draw in (0, 1), held as (word + fraction) / 2^32.
template <class Real>
struct Uniform {
  uint32 word;
  Real fraction;

  DEVICE Real value() const { return (Real(word) + fraction) * Real(0x1p-32); }

  // Returns 1 - value(), without cancellation.
  DEVICE Real complement() const { return Uniform{~word, 1 - fraction}.value(); }
  // Returns the exponential draw -log(value()).
  DEVICE Real exponential() const { return minus_log(value(), complement()); }
  // Returns -log(1 - value()), an exponential draw whose finely resolved tail is the one near 0.
  DEVICE Real exponential_of_complement() const { return minus_log(complement(), value()); }

  // Returns -log(x), given below_one = 1 - x. Near 1, below_one has bits that x has lost.
  DEVICE static Real minus_log(Real x, Real below_one) {
    Parts<Real> parts = split_near_one(x);
    return -log_from_parts(parts.exponent == 0 ? -below_one : parts.mantissa - 1, parts.exponent);
  }
};

// Writes the coordinates of a uniformly random point on a circle about the origin.
template <class Real>
DEVICE void on_circle(Real radius, Uniform<Real> angular, Real* point) {
  if (angular.word >> 31) radius = -radius;
  Real turns = (Real(int32(angular.word << 2) >> 2) + angular.fraction) * Real(0x1p-32);
  Real cosine = cos_turns(turns), sine = sin_turns(turns);
  bool swapped = angular.word >> 30 & 1;
  point[0] = radius * (swapped ? sine : cosine);
  point[1] = radius * (swapped ? cosine : sine);
}

// Writes two independent standard normal draws, by the Box-Muller transform.
template <class Real>
DEVICE void normal_pair(Uniform<Real> radial, Uniform<Real> angular, Real* normals) {
  on_circle(Real(sqrt(2 * radial.exponential())), angular, normals);
}

// One op's sequence of Philox blocks under a seed. `id` is a StreamId of helpers/common/random.py.
struct Stream {
  uint64 seed;
  uint32 id;
  uint64 offset;

  // Returns the block for the counter (index, draw, id). `draw` numbers the blocks of one index,
  // such as the attempts of a rejection sampler.
  DEVICE Block block(uint64 index, uint32 draw = 0) const {
    uint32 keys[2] = {uint32(seed), uint32(seed >> 32)};
    Block x = {{uint32(index), uint32(index >> 32), draw, id}};
#pragma unroll
    for (int round = 0; round < 10; ++round) {
      uint64 first = uint64(x.words[0]) * 0xD2511F53u, second = uint64(x.words[2]) * 0xCD9E8D57u;
      x = {{uint32(second >> 32) ^ x.words[1] ^ keys[0], uint32(second),
            uint32(first >> 32) ^ x.words[3] ^ keys[1], uint32(first)}};
      keys[0] += 0x9E3779B9;
      keys[1] += 0xBB67AE85;
    }
    return x;
  }

  // Writes a block's four evenly spaced uniform draws on [0, 1) to `found`.
  template <class Real>
  DEVICE void units(uint64 index, Real* found) const {
    Block high = block(index), rest = block(index, LOW_HALVES);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      found[k] = sizeof(Real) == 4
                     ? Real(high.words[k] >> 8) * Real(0x1p-24)
                     : Real(uint64(high.words[k]) << 21 | rest.words[k] >> 11) * Real(0x1p-53);
    }
  }

  // Writes the four uniform draws of a block to `found`, with as many bits as Real can use.
  template <class Real>
  DEVICE void uniforms(uint64 index, uint32 draw, Uniform<Real>* found) const {
    Block high = block(index, draw);
    auto needs_low = [&](int k) { return sizeof(Real) == 8 || high.words[k] < 0x10000; };
#pragma unroll
    for (int k = 0; k < 4; ++k) found[k] = {high.words[k], Real(0.5)};
    if (needs_low(0) || needs_low(1) || needs_low(2) || needs_low(3)) {
      Block low = block(index, draw + LOW_HALVES);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (needs_low(k)) found[k].fraction = fraction_of<Real>(low.words[k]);
      }
    }
  }
};

// The range of Philox blocks that covers an output, when each block gives `Size` elements.
template <int Size>
struct Span {
  uint64 first_block;
  // The elements of the first block that come before the output.
  int skipped;
  int64 blocks;

  DEVICE Span(Stream stream, int64 size)
      : first_block(stream.offset / Size),
        skipped(stream.offset % Size),
        blocks(ceil_div(size + skipped, Size)) {}

  // Returns the output index of a block's first element, which can be negative for block 0.
  DEVICE int64 start(int64 block) const { return block * Size - skipped; }
};
