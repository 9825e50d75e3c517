// The kernel of skipgram and cbow, for tables of dtype VALUE and noise words of dtype WORD. The
// examples of a batch must run in order, so one warp does all the work. Each lane touches only its
// own columns, and so always sees the latest values.
#include "threads.cuh"

using Real = Working<VALUE>;

// One training example: the mean of the vectors being trained, and the change accumulated for it.
struct Example {
  const Real* mean;
  Real* change;
  const VALUE* sigmoids;
  int64 sigmoid_count, width;
  Real rate;
  bool frozen;

  // Takes one logistic-regression step against `row`: adds to `change` and, unless frozen, updates
  // `row`. A dot product outside the sigmoid table's range [-6, 6) skips the step, except that with
  // `saturates` one beyond +-6 predicts 1 or 0.
  DEVICE void step(VALUE* row, int64 label, bool saturates) const {
    Real sum = 0;
    for (int64 at = lane(); at < width; at += WARP) sum = fma(mean[at], Real(row[at]), sum);
    double dot = across_lanes(sum, [](Real a, Real b) { return a + b; });
    Real predicted = dot > 0;
    if (dot >= -6 && dot < 6) {
      predicted = Real(sigmoids[lesser(int64((dot + 6) * sigmoid_count / 12), sigmoid_count - 1)]);
    } else if (!(saturates && fabs(dot) > 6)) {
      return;
    }
    Real scale = (Real(label) - predicted) * rate;
    for (int64 at = lane(); at < width; at += WARP) {
      change[at] = fma(scale, Real(row[at]), change[at]);
      if (!frozen) row[at] = VALUE(fma(scale, mean[at], Real(row[at])));
    }
  }

  DEVICE void add_change(VALUE* vector) const {
    for (int64 at = lane(); at < width; at += WARP) {
      vector[at] = VALUE(Real(vector[at]) + change[at]);
    }
  }
};

// Trains on each example in turn, by hierarchical softmax and then negative sampling. The
// parameters up to `frozen` are the fields of Batch in helpers/common/word2vec.py.
KERNEL train(VALUE* vectors, VALUE* inferred, VALUE* nodes, VALUE* contexts, const VALUE* sigmoids,
             const WORD* noise_words, const Real* rates, const int64* bags, const int64* trained,
             const int64* positives, const int64* paths, const int64* codes, const int64* seeds,
             int64 width, int64 words, int64 negatives, int64 frozen, int64 examples, int64 span,
             int64 depth, int64 sigmoid_count, int64 noise_count, Real* mean, Real* change) {
  if (thread_number() >= WARP) return;
  for (int64 number = 0; number < examples; ++number) {
    Example example{mean, change, sigmoids, sigmoid_count, width, rates[number], frozen != 0};
    for (int64 at = lane(); at < width; at += WARP) {
      // Only a sum that starts from -0 leaves the sign of a lone zero as it is.
      Real sum = -0.0;
      int64 count = frozen != 0;
      for (int64 member = number * span; member < (number + 1) * span; ++member) {
        if (bags[member] < 0) continue;
        sum += Real(vectors[bags[member] * width + at]);
        ++count;
      }
      if (frozen) sum += Real(inferred[at]);
      mean[at] = count > 1 ? sum / Real(count) : sum;
      change[at] = 0;
    }

    for (int64 at = number * depth; at < (number + 1) * depth; ++at) {
      if (uint64(paths[at]) < uint64(words)) {
        example.step(nodes + paths[at] * width, 1 - codes[at], false);
      }
    }
    if (negatives > 0) {
      example.step(contexts + positives[number] * width, 1, true);
      uint64 state = seeds[number];
      for (int64 draw = 0; draw < negatives; ++draw) {
        state = state * 25214903917 + 11;
        double entry = noise_words[(state >> 16) % noise_count];
        int64 word = entry >= 0 && entry < words ? int64(entry) : state % (words - 1) + 1;
        if (word != positives[number]) example.step(contexts + word * width, 0, true);
      }
    }
    if (frozen) {
      example.add_change(inferred);
      continue;
    }
    for (int64 member = number * span; member < (number + 1) * span; ++member) {
      if (trained[member] >= 0) example.add_change(vectors + trained[member] * width);
    }
  }
}
