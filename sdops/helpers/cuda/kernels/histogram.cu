// Histograms of data of dtype VALUE. Counts are integers, so their atomic sums repeat.
#include "elementary.cuh"
#include "threads.cuh"

// Each warp gives the lowest and highest value that it met. NaN is left for the count to find.
KERNEL find_extremes(double* extremes, int64 warps, const VALUE* __restrict__ x, int64 size) {
  FOR_EACH_WARP(warp, warps) {
    double low = infinity<double>(), high = -low;
    for (int64 at = warp * WARP + lane(); at < size; at += warps * WARP) {
      low = lesser(convert<double>(x[at]), low);
      high = greater(convert<double>(x[at]), high);
    }
    low = across_lanes(low, [](double a, double b) { return lesser(a, b); });
    high = across_lanes(high, [](double a, double b) { return greater(a, b); });
    if (lane() == 0) extremes[warp] = low, extremes[warps + warp] = high;
  }
}

// A block counts a small histogram in shared memory first.
constexpr int SHARED_BINS = 4096;

KERNEL count_values(uint64* counts, int64 bins, const VALUE* __restrict__ x, int64 size,
                    double scale, double low, double width, int32* invalid) {
  __shared__ uint32 own[SHARED_BINS];
  int held = bins <= SHARED_BINS && size / gridDim.x < 1 << 30 ? bins : 0;
  for (int bin = threadIdx.x; bin < held; bin += BLOCK_THREADS) own[bin] = 0;
  __syncthreads();
  FOR_EACH_THREAD(at, size) {
    double value = convert<double>(x[at]);
    if (value != value) *invalid = 1;
    int64 bin = lesser(greater(value * scale - low, 0.0) / width, double(bins - 1));
    if (held) atomicAdd(own + bin, 1u);
    else atomicAdd(counts + bin, 1ull);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < held; bin += BLOCK_THREADS) {
    if (own[bin] != 0) atomicAdd(counts + bin, uint64(own[bin]));
  }
}
