// Elimination in batches of SIZE x SIZE matrices of dtype VALUE, where SIZE is at most 32. Each
// lane holds one row in its registers.
//
// Rows are never swapped: a lane only records which position its row has reached. After each step
// the row is rotated left by one, so that the pivot's column is always register 0 and the steps
// need not be unrolled. Shared memory stages the matrices, which keeps global accesses coalesced.
#pragma once
#include "pivots.cuh"
#include "threads.cuh"

using Real = Working<VALUE>;

constexpr int N = SIZE;
// The number of lanes that share a matrix.
constexpr int GROUP = N > 16 ? 32 : N > 8 ? 16 : N > 4 ? 8 : N > 2 ? 4 : N;
constexpr int PER_WARP = WARP / GROUP;
// An odd stride puts a column's elements in different banks.
constexpr int STRIDE = N | 1;

// A pivot, the lane of its group that holds it, and whether its row changed position.
struct Pivot {
  Real value;
  int lane;
  bool swapped;
};

// One lane's part of the matrices that its warp is working on.
struct Matrices {
  // The index in the batch of the warp's first matrix, and how many matrices the warp has.
  int64 first, count;
  // The number of the row that this lane loads, and of the column that it scales and sums.
  int own = lane() % GROUP;
  // False for a spare lane, whose `own` or whose matrix is past the end.
  bool active;
  // The position to which pivoting has moved this lane's row.
  int position = own;
  Real row[N];

  // Returns this warp's staging area in shared memory.
  DEVICE static Real* staged() {
    __shared__ Real tiles[BLOCK_THREADS * STRIDE];
    return tiles + threadIdx.x / WARP * WARP * STRIDE;
  }
  // Returns element (i, j) of this lane's staged matrix.
  DEVICE static Real& element(int i, int j) { return staged()[(lane() / GROUP * N + i) * STRIDE + j]; }

  // Loads the warp's matrices: those from number `turn * PER_WARP` on, or their transposes.
  DEVICE Matrices(const VALUE* x, int64 batch_size, int64 turn, bool transposed = false)
      : first(turn * PER_WARP),
        count(lesser<int64>(batch_size - first, PER_WARP)),
        active(own < N && lane() / GROUP < count) {
    __syncwarp();
#pragma unroll
    for (int step = 0; step < (PER_WARP * N * N + WARP - 1) / WARP; ++step) {
      int at = step * WARP + lane();
      if (at < count * N * N) staged()[at / N * STRIDE + at % N] = x[first * N * N + at];
    }
    __syncwarp();
#pragma unroll
    for (int j = 0; j < N; ++j) {
      row[j] = !active ? 0 : transposed ? element(j, own) : element(own, j);
    }
  }

  // Returns the index in the batch of this lane's matrix.
  DEVICE int64 batch_index() const { return first + lane() / GROUP; }
  // True for the one lane of each matrix that writes its status or determinant.
  DEVICE bool is_leader() const { return active && own == 0; }

  // Copies the rows to shared memory at their positions, with register k in column `column_of(k)`.
  template <class ColumnOf>
  DEVICE void stage(ColumnOf column_of) const {
    __syncwarp();
#pragma unroll
    for (int k = 0; k < N; ++k) {
      int column = column_of(k);
      if (active) element(position, column) = row[k];
    }
    __syncwarp();
  }

  // Copies the staged matrices to `out`.
  DEVICE void write(VALUE* out) const {
    __syncwarp();
    for (int at = lane(); at < count * N * N; at += WARP) {
      out[first * N * N + at] = VALUE(staged()[at / N * STRIDE + at % N]);
    }
  }

  // Returns the 1-norm of the staged matrix, with this lane's column multiplied by `scale`.
  DEVICE Real one_norm(Real scale) const {
    Real total = 0;
    for (int i = 0; active && i < N; ++i) total += fabs(element(i, own)) * scale;
    return across_lanes<GROUP>(magnitude(total), greater<Real>);
  }

  // Does partial pivoting: of the rows from position k on, the one with the largest magnitude in
  // the pivot's column (the first, on a tie) takes position k.
  DEVICE Pivot choose_pivot(int k) {
    struct Candidate {
      Real size;
      int place;
    };
    Candidate best = {own < N && position >= k ? magnitude(row[0]) : -1, position * WARP + own};
    best = across_lanes<GROUP>(best, [](Candidate a, Candidate b) {
      return a.size > b.size || (a.size == b.size && a.place < b.place) ? a : b;
    });
    int chosen = best.place / WARP, source = best.place % WARP;
    position = own == source ? k : position == k ? chosen : position;
    return {from_lane<GROUP>(row[0], source), source, chosen != k};
  }

  // Does step k of the LU factorisation, and returns its pivot.
  DEVICE Pivot eliminate_below(int k) {
    Pivot pivot = choose_pivot(k);
    bool below = position > k;
    // Under a zero pivot the column is already clear.
    Real finished = below ? row[0] / (pivot.value == 0 ? 1 : pivot.value) : row[0];
#pragma unroll
    for (int j = 1; j < N; ++j) {
      Real above = from_lane<GROUP>(row[j], pivot.lane);
      row[j - 1] = below && j < N - k ? fma(-finished, above, row[j]) : row[j];
    }
    row[N - 1] = finished;
    return pivot;
  }

  // Does step k of in-place Gauss-Jordan inversion, and returns its pivot.
  DEVICE Pivot eliminate_others(int k) {
    Pivot pivot = choose_pivot(k);
    // A true division, so that a repeated row cancels exactly.
    Real factor = (position == k ? 1 : row[0]) / pivot.value;
#pragma unroll
    for (int j = 1; j < N; ++j) {
      Real other = from_lane<GROUP>(row[j], pivot.lane);
      row[j - 1] = position == k ? other * factor : fma(-factor, other, row[j]);
    }
    row[N - 1] = position == k ? factor : 0 - factor;
    return pivot;
  }
};

// The `column_of` for `stage` that leaves every column in its place.
DEVICE int in_order(int k) { return k; }
