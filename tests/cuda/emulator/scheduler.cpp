// Runs a grid on the host, block by block. If its threads can wait for each other, each is a fiber.
//
// A thread runs until it has to wait, so it gets as far ahead of the others as CUDA allows. Odd
// launches take the threads in reverse, so that a missing barrier or a race changes the result.
#undef _FORTIFY_SOURCE  // It forbids jumping between stacks.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "bindings.cpp"
#include "include/interface.h"
#include "memory.cpp"

using emulator::Kernel;
using emulator::Meeting;

dim3 threadIdx, blockIdx, blockDim, gridDim;
alignas(16) char emulator_shared_memory[48 << 10];

// kernels.py has the same fields.
struct Launch {
  const Kernel* kernel;
  void** arguments;
  dim3 grid, block;
  bool reversed;
  // The kernel may reach a barrier or a shuffle.
  bool can_wait;
  // A thread may not end while others wait for it. CUDA allows that, and CuPy's kernels do it.
  bool is_strict;
};

namespace {

constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 17, MAX_ARGUMENT_BYTES = 4096;
enum State { READY, AT_WARP, AT_BLOCK, DONE };

struct Thread {
  jmp_buf resume;
  dim3 index;
  State state;
  bool started;
  // What it waits with.
  int kind;
  unsigned mask;
  unsigned long long brought;
  // What it is given when it goes on.
  const Meeting* met;
};

Thread threads[MAX_THREADS], *running;
// The odd size keeps the tops of the stacks out of each other's cache lines.
alignas(64) char stacks[MAX_THREADS][STACK_BYTES + 320];
// Each meeting is kept under the number of its first thread.
Meeting meetings[MAX_THREADS];
int block_votes;

Launch launch;
void* arguments[MAX_ARGUMENT_BYTES];
alignas(64) char argument_bytes[16 * MAX_ARGUMENT_BYTES];
jmp_buf scheduler, abandoned;
const char* fault;

[[noreturn]] void fail(const char* what) {
  fault = what;
  _longjmp(abandoned, 1);
}

void wait(State state) {
  running->state = state;
  if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) {
    launch.kernel->run(arguments);
    wait(DONE);
  }
}

__attribute__((noinline)) void run_until_it_waits(Thread& thread) {
  running = &thread, threadIdx = thread.index;
  if (_setjmp(scheduler)) return;
  if (thread.started) _longjmp(thread.resume, 1);
  thread.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[&thread - threads];
  context.uc_stack.ss_size = sizeof stacks[0];
  makecontext(&context, serve, 0);
  setcontext(&context);
}

bool is_excused(const Thread& thread) { return thread.state == DONE && !launch.is_strict; }

// Lets the block go on, if all of its threads wait at the barrier.
bool release_block(int size) {
  int waiting = 0, votes = 0;
  for (int at = 0; at < size; ++at) {
    if (is_excused(threads[at])) continue;
    if (threads[at].state != AT_BLOCK) return false;
    waiting += 1, votes += threads[at].brought;
  }
  for (int at = 0; at < size; ++at) {
    if (threads[at].state == AT_BLOCK) threads[at].state = READY;
  }
  block_votes = votes;
  return waiting > 0;
}

// Lets go on the lanes that thread `leader` waits for, if all of them wait in the same way.
bool release_lanes(int leader, int size) {
  const int first = leader & -32, kind = threads[leader].kind;
  const unsigned mask = threads[leader].mask;
  unsigned lanes = 0;
  for (int at = first; at < first + 32 && at < size; ++at) {
    const Thread& thread = threads[at];
    if (!(mask >> (at - first) & 1) || is_excused(thread)) continue;
    if (thread.state != AT_WARP || thread.kind != kind || thread.mask != mask) return false;
    lanes |= 1u << (at - first);
  }
  Meeting& meeting = meetings[leader];
  meeting.lanes = lanes;
  for (int lane = 0; lane < 32; ++lane) {
    Thread& thread = threads[first + lane];
    meeting.values[lane] = lanes >> lane & 1 ? thread.brought : -1;
    if (lanes >> lane & 1) thread.state = READY, thread.met = &meeting;
  }
  return lanes != 0;
}

int in_turn(int turn, int count) { return launch.reversed ? count - 1 - turn : turn; }

void run_fibers(int size) {
  for (int at = 0; at < size; ++at) threads[at].state = READY;
  for (bool moved = true; moved;) {
    for (int turn = 0; turn < size; ++turn) {
      Thread& thread = threads[in_turn(turn, size)];
      if (thread.state == READY) run_until_it_waits(thread);
    }
    moved = release_block(size);
    for (int at = 0; at < size; ++at) {
      if (threads[at].state == AT_WARP) moved |= release_lanes(at, size);
    }
  }
  for (int at = 0; at < size; ++at) {
    if (threads[at].state != DONE) {
      fail("threads wait at a barrier or shuffle that others never reach");
    }
  }
}

void run_block(int size) {
  if (launch.can_wait) return run_fibers(size);
  for (int turn = 0; turn < size; ++turn) {
    threadIdx = threads[in_turn(turn, size)].index;
    launch.kernel->run(arguments);
  }
}

dim3 unravel(long number, dim3 extent) {
  long row = number / extent.x;
  return {unsigned(number % extent.x), unsigned(row % extent.y), unsigned(row / extent.y)};
}

// Copies the arguments, as a driver does, to addresses that are aligned for any type.
void copy_arguments() {
  long total = 0, offset = 0;
  for (long at = 0; at < launch.kernel->count; ++at) {
    long size = launch.kernel->parameters[at].size;
    if ((total += size) > MAX_ARGUMENT_BYTES) fail("more than 4096 bytes of arguments");
    arguments[at] = memcpy(argument_bytes + offset, launch.arguments[at], size);
    offset += (size + 15) & -16;
  }
}

// Visits each allocation that the launch is given. Any word of a struct may be a pointer to one.
template <class Visit>
void for_each_allocation(const Launch& given, Visit visit) {
  for (long at = 0; at < given.kernel->count; ++at) {
    for (long word = 0; word < given.kernel->parameters[at].size / 8; ++word) {
      auto* owner = owner_of(static_cast<char**>(given.arguments[at])[word]);
      if (owner) visit(owner->first, owner->second.size);
    }
  }
}

void run_grid() {
  copy_arguments();
  gridDim = launch.grid, blockDim = launch.block;
  const int size = blockDim.x * blockDim.y * blockDim.z;
  for (int at = 0; at < size; ++at) threads[at].index = unravel(at, blockDim);
  const long blocks = long(gridDim.x) * gridDim.y * gridDim.z;
  for (long turn = 0; turn < blocks; ++turn) {
    blockIdx = unravel(launch.reversed ? blocks - 1 - turn : turn, gridDim);
    run_block(size);
  }
}

}  // namespace

extern "C" {

double (*scipy_erfinv)(double, int), (*scipy_erfcinv)(double, int), (*scipy_erfcx)(double, int),
    (*scipy_ndtr)(double, int), (*scipy_ndtri)(double, int), (*scipy_i0)(double, int),
    (*scipy_i1)(double, int);

const Meeting* emulator_meet_warp(unsigned mask, unsigned long long value, int kind) {
  running->mask = mask, running->brought = value, running->kind = kind;
  wait(AT_WARP);
  return running->met;
}

int emulator_meet_block(bool vote) {
  running->brought = vote;
  wait(AT_BLOCK);
  return block_votes;
}

// sdops's kernels are built with -fsanitize=alignment,bounds, whose reports come here.
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("a misaligned access"); }
void __ubsan_handle_out_of_bounds(void*, void*) {
  fail("an index outside a local or shared array");
}

long emulator_bytes_reached(const Launch* given) {
  long total = 0;
  for_each_allocation(*given, [&](char*, long size) { total += size; });
  return total;
}

// Returns what went wrong, or null.
const char* emulator_launch(const Launch* given) {
  launch = *given, fault = nullptr;
  struct sigaction handler = {}, previous;
  handler.sa_handler = [](int) { fail("an access to an illegal address"); };
  handler.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &handler, &previous);
  if (_setjmp(abandoned)) {
    for (Thread& thread : threads) thread.started = false;
  } else {
    run_grid();
  }
  sigaction(SIGSEGV, &previous, nullptr);
  for_each_allocation(launch, [](char* start, long size) {
    if (mend(start - MARGIN) | mend(start + size)) fault = "a write outside an array";
  });
  return fault;
}
}
