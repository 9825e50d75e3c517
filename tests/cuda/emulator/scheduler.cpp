// Runs a grid on the host: block by block, with a fiber for each thread.
//
// A thread runs until it has to wait, so it gets as far ahead of the others as CUDA allows. Odd
// launches take the threads in reverse, so that a missing barrier or a race changes the result.
#undef _FORTIFY_SOURCE  // It forbids jumping between stacks.
#include <setjmp.h>
#include <ucontext.h>

#include "device.h"

Index threadIdx, blockIdx, gridDim;

namespace {

constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 16;
enum State { READY, AT_WARP, AT_BLOCK, DONE };

struct Thread {
  jmp_buf resume;
  State state;
  int site;
  unsigned long long brought;
  bool started;
  alignas(64) char stack[STACK_BYTES];
};

Thread threads[MAX_THREADS];
unsigned long long shared_out[MAX_THREADS];
jmp_buf scheduler;
void (*body)(void**);
void** arguments;
const char* fault;
bool reversed;

void wait(State state) {
  Thread& self = threads[threadIdx.x];
  self.state = state;
  if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) {
    body(arguments);
    wait(DONE);
  }
}

__attribute__((noinline)) void run_until_it_waits(Thread& thread) {
  if (_setjmp(scheduler)) return;
  if (thread.started) _longjmp(thread.resume, 1);
  thread.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {thread.stack, 0, STACK_BYTES};
  makecontext(&context, serve, 0);
  setcontext(&context);
}

// Lets a run of threads go on, if all of them wait at the same place.
bool release(int first, int count, State state) {
  for (int at = first; at < first + count; ++at) {
    if (threads[at].state != state || threads[at].site != threads[first].site) return false;
  }
  for (int at = first; at < first + count; ++at) {
    threads[at].state = READY;
    shared_out[at] = threads[at].brought;
  }
  return true;
}

void run_block(int size) {
  for (int at = 0; at < size; ++at) threads[at].state = READY;
  for (bool moved = true; moved && !fault;) {
    for (int turn = 0; turn < size; ++turn) {
      threadIdx.x = reversed ? size - 1 - turn : turn;
      if (threads[threadIdx.x].state == READY) run_until_it_waits(threads[threadIdx.x]);
    }
    moved = release(0, size, AT_BLOCK);
    for (int first = 0; first < size; first += 32) moved |= release(first, 32, AT_WARP);
  }
  for (int at = 0; at < size; ++at) {
    if (threads[at].state != DONE) {
      if (!fault) fault = "threads wait at a barrier or shuffle that others never reach";
      threads[at].started = false;
    }
  }
}

}  // namespace

extern "C" {

const unsigned long long* meet_warp(unsigned mask, unsigned long long value, int site) {
  if (mask != 0xFFFFFFFF) fault = "only whole warps are emulated";
  threads[threadIdx.x].brought = value;
  threads[threadIdx.x].site = site;
  wait(AT_WARP);
  return shared_out + (threadIdx.x & -32);
}

void __syncthreads() {
  threads[threadIdx.x].site = 0;
  wait(AT_BLOCK);
}

// The kernels are built with -fsanitize=alignment,bounds, whose reports come here.
void __ubsan_handle_type_mismatch_v1(void*, void*) {
  fault = "a misaligned access";
  wait(AT_BLOCK);
}
void __ubsan_handle_out_of_bounds(void*, void*) {
  fault = "an index outside a local or shared array";
  wait(AT_BLOCK);
}

// Gives what went wrong, or null.
const char* run_grid(void (*thread)(void**), void** given, int blocks, int block_size) {
  body = thread, arguments = given, fault = nullptr, reversed = !reversed;
  gridDim.x = blocks;
  for (int turn = 0; turn < blocks && !fault; ++turn) {
    blockIdx.x = reversed ? blocks - 1 - turn : turn;
    run_block(block_size);
  }
  return fault;
}
}
