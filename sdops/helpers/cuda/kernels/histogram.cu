// Kernels for histograms of data of dtype VALUE. Counts are integers, so their atomic sums are
// deterministic.
#include "elementary.cuh"
#include "threads.cuh"

// Writes each warp's minimum and maximum to `extremes`, of shape (2, warps). NaN is skipped here,
// and count_values reports it.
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

// A thread block counts a histogram of up to this many bins in shared memory first.
constexpr int SHARED_BINS = 4096;

// Adds 1 to the count of each value's bin, and sets `invalid` if a value is NaN.
KERNEL count_values(uint64* counts, int64 bins, const VALUE* __restrict__ x, int64 size,
                    double scale, double low, double width, int32* invalid) {
  __shared__ uint32 block_counts[SHARED_BINS];
  int shared_bins = bins <= SHARED_BINS && size / gridDim.x < 1 << 30 ? bins : 0;
  for (int bin = threadIdx.x; bin < shared_bins; bin += BLOCK_THREADS) block_counts[bin] = 0;
  __syncthreads();
  FOR_EACH_THREAD(at, size) {
    double value = convert<double>(x[at]);
    if (value != value) *invalid = 1;
    int64 bin = lesser(greater(value * scale - low, 0.0) / width, double(bins - 1));
    if (shared_bins) atomicAdd(block_counts + bin, 1u);
    else atomicAdd(counts + bin, 1ull);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < shared_bins; bin += BLOCK_THREADS) {
    if (block_counts[bin] != 0) atomicAdd(counts + bin, uint64(block_counts[bin]));
  }
}
