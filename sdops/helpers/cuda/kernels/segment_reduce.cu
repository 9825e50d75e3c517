// Kernels for segment reductions of rows of dtype VALUE, taken in order of id. STATE names an
// accumulator struct in segments.cuh or softmax.cuh.
//
// Rows are cut into chunks of equal length, so the load is even however skewed the ids are. A chunk
// finishes the segments that lie inside it, and writes its first and last segments as two rows of
// partial states, which the next pass reduces in the same way. The shape alone fixes the order of
// every sum.
#include "softmax.cuh"
#include "threads.cuh"

using State = STATE;
using Result = State::Result;

// The number of rows whose loads are in flight together.
constexpr int BATCH = 4;

#define PROBLEM_PARAMETERS                                                               \
  IDS_PARAMETERS, const int64* __restrict__ order, int64 rows, int64 width, int64 chunk_rows, \
      void* out, const uint64* __restrict__ counts, int64 segments, void* partials,      \
      int64* partial_ids, const VALUE* __restrict__ grad
#define PROBLEM                                                                            \
  Problem{IDS, order, rows, width, chunk_rows, static_cast<Result*>(out), counts, segments, \
          static_cast<State*>(partials), partial_ids, grad}

// The arguments that all the reduce kernels share.
struct Problem {
  Ids ids;
  // The row numbers in order of id, or null if the ids are already sorted.
  const int64* order;
  int64 rows, width, chunk_rows;
  Result* out;
  const uint64* counts;
  int64 segments;
  // Null when there is only one chunk.
  State* partials;
  int64* partial_ids;
  // The upstream gradient, of the data's shape. Only SoftmaxGradient reads it.
  const VALUE* grad;

  // Returns the state of the single element x, passing its row or gradient if the state needs one.
  template <class Lifted = State>
  DEVICE Lifted lift(Real x, int64 row, int64 column) const {
    if constexpr (is_same<Lifted, HighestRow> || is_same<Lifted, LowestRow>) {
      return Lifted::lift(x, row);
    } else if constexpr (is_same<Lifted, SoftmaxGradient>) {
      return Lifted::lift(x, Real(grad[row * width + column]));
    } else {
      return Lifted::lift(x);
    }
  }

  // Returns the number of the row that is at position `place` in order of id.
  DEVICE int64 row_at(int64 place) const { return order == nullptr ? place : order[place]; }
  DEVICE int64 chunks() const { return ceil_div(rows, chunk_rows); }
};

// A range [start, stop) of the rows in order of id, and the ids at its two ends.
struct Chunk {
  const Problem& problem;
  int64 number, start, stop, first_id, last_id;

  DEVICE Chunk(const Problem& problem, int64 number)
      : problem(problem),
        number(number),
        start(number * problem.chunk_rows),
        stop(lesser(start + problem.chunk_rows, problem.rows)),
        first_id(problem.ids[problem.row_at(start)]),
        last_id(problem.ids[problem.row_at(stop - 1)]) {}

  // Stores this chunk's states for one segment and `Size` columns: as partial states if the segment
  // may continue in another chunk, and otherwise as the final result.
  template <int Size>
  DEVICE void store_segment(int64 id, int64 column, const State* states) const {
    if (problem.partials != nullptr && (id == first_id || id == last_id)) {
      State* pair = problem.partials + 2 * number * problem.width + column;
#pragma unroll
      for (int k = 0; k < Size; ++k) {
        if (id == first_id) pair[k] = states[k];
        if (id == last_id) pair[problem.width + k] = id == first_id ? State::identity() : states[k];
      }
      if (column == 0 && id == first_id) problem.partial_ids[2 * number] = id;
      if (column == 0 && id == last_id) problem.partial_ids[2 * number + 1] = id;
    } else if (id >= 0 && id < problem.segments) {
      write<Size>(problem.out + id * problem.width + column, states, problem.counts[id]);
    }
  }

  // Finishes `Size` states and stores the results, as one pack if they are of dtype VALUE.
  template <int Size, class Output>
  DEVICE static void write(Output* to, const State* states, int64 count) {
    Choose<is_same<Output, VALUE>, Pack<VALUE, Size>, Output*> results;
    if constexpr (!is_same<Output, VALUE>) results = to;
#pragma unroll
    for (int k = 0; k < Size; ++k) results[k] = states[k].finish(count);
    if constexpr (is_same<Output, VALUE>) results.store(to);
  }
};

// Reduces every chunk. A thread goes down one chunk over `Size` columns, and neighbouring threads
// take neighbouring columns. `load` reads an Item, and `lift` turns an element of it into a state.
template <int Size, class Item, class Load, class Lift>
DEVICE void reduce_chunks(const Problem& problem, Load load, Lift lift) {
  int64 packs = problem.width / Size;
  FOR_EACH_THREAD(item, problem.chunks() * packs) {
    Chunk chunk(problem, item / packs);
    int64 column = item % packs * Size, current = chunk.first_id;
    State states[Size];
#pragma unroll
    for (State& state : states) state = State::identity();

    for (int64 place = chunk.start; place < chunk.stop; place += BATCH) {
      int64 ids[BATCH], rows[BATCH];
      Item items[BATCH];
#pragma unroll
      for (int at = 0; at < BATCH; ++at) {
        int64 row = rows[at] = problem.row_at(lesser(place + at, chunk.stop - 1));
        ids[at] = problem.ids[row];
        items[at] = load(row * problem.width + column);
      }
#pragma unroll
      for (int at = 0; at < BATCH; ++at) {
        if (place + at >= chunk.stop) break;
        if (ids[at] != current) {
          chunk.store_segment<Size>(current, column, states);
          current = ids[at];
#pragma unroll
          for (State& state : states) state = State::identity();
        }
#pragma unroll
        for (int k = 0; k < Size; ++k) {
          states[k] = states[k].merge(lift(items[at], rows[at], column, k));
        }
      }
    }
    chunk.store_segment<Size>(current, column, states);
  }
}

// Runs the first pass, which reads the data itself, `Size` columns at a time.
template <int Size>
DEVICE void reduce_data(const Problem& problem, const VALUE* data) {
  using Item = Pack<VALUE, Size>;
  reduce_chunks<Size, Item>(
      problem, [=](int64 at) { return Item::load(data + at); },
      [&](const Item& item, int64 row, int64 column, int k) {
        return problem.lift(Real(item[k]), row, column + k);
      });
}

// The first pass for rows whose width and alignment allow vectorised loads.
KERNEL reduce_packs(const VALUE* __restrict__ data, PROBLEM_PARAMETERS) {
  reduce_data<WIDE_PACK>(PROBLEM, data);
}

// The first pass for other wide rows, with one column per thread.
KERNEL reduce_elements(const VALUE* __restrict__ data, PROBLEM_PARAMETERS) {
  reduce_data<1>(PROBLEM, data);
}

// A later pass, which reduces the partial states from the pass before.
KERNEL reduce_partials(const void* __restrict__ states, PROBLEM_PARAMETERS) {
  reduce_chunks<1, State>(
      PROBLEM, [=](int64 at) { return static_cast<const State*>(states)[at]; },
      [](const State& state, int64, int64, int) { return state; });
}

// The first pass for rows too narrow for coalesced loads across a row. A warp takes one column,
// with a row in each lane, and does a segmented scan.
KERNEL reduce_narrow(const VALUE* __restrict__ data, PROBLEM_PARAMETERS) {
  Problem problem = PROBLEM;
  auto merge = [](State earlier, State later) { return earlier.merge(later); };
  FOR_EACH_WARP(item, problem.chunks() * width) {
    Chunk chunk(problem, item / width);
    int64 column = item % width;
    State carried = State::identity();

    for (int64 first = chunk.start; first < chunk.stop; first += WARP) {
      int64 place = first + lane(), row = problem.row_at(lesser(place, chunk.stop - 1));
      int64 id = problem.ids[row], next_id = from_lane(id, lesser(lane() + 1, WARP - 1));
      if (lane() == WARP - 1 && place + 1 < chunk.stop) {
        next_id = problem.ids[problem.row_at(place + 1)];
      }
      bool ends = place + 1 >= chunk.stop || next_id != id;
      uint32 ends_below = __ballot_sync(ALL_LANES, ends) & ((1u << lane()) - 1);

      State state = problem.lift(Real(data[row * width + column]), row, column);
      if (lane() == 0) state = carried.merge(state);
      state = scan_lanes(state, merge, WARP - __clz(ends_below));
      if (ends && place < chunk.stop) chunk.store_segment<1>(id, column, &state);
      carried = from_lane(ends ? State::identity() : state, WARP - 1);
    }
  }
}

// Fills the result of each segment that has no rows with the value whose bits are in `empty`.
KERNEL fill_empty_segments(void* results, const uint64* __restrict__ counts, int64 segments,
                           int64 width, uint64 empty) {
  using Element = Choose<is_same<Result, int64>, int64, VALUE>;
  Element value, *out = static_cast<Element*>(results);
  memcpy(&value, &empty, sizeof(Element));
  FOR_EACH_WARP(group, ceil_div(segments, WARP)) {
    int64 segment = group * WARP + lane();
    uint32 absent = __ballot_sync(ALL_LANES, segment < segments && counts[segment] == 0);
    if (width < WARP / 4) {
      for (int at = 0; at < width && absent >> lane() & 1; ++at) out[segment * width + at] = value;
      continue;
    }
    for (; absent != 0; absent &= absent - 1) {
      Element* row = out + (group * WARP + __ffs(absent) - 1) * width;
      for (int64 at = lane(); at < width; at += WARP) row[at] = value;
    }
  }
}
