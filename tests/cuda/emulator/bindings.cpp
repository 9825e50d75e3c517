// C functions that pass their arguments on to Python, for CuPy's compiled modules to call.
//
// A ctypes callback would not do, since it cannot raise an exception.
#include <string.h>

// The few parts of Python's stable interface that are used, so that its headers are not needed.
extern "C" {
void* PyObject_CallObject(void*, void*);
void* PyTuple_New(long);
int PyTuple_SetItem(void*, long, void*);
void* PyLong_FromLong(long);
void* PyLong_FromUnsignedLong(unsigned long);
long PyLong_AsLong(void*);
double PyFloat_AsDouble(void*);
void Py_IncRef(void*);
void Py_DecRef(void*);
}

namespace {

constexpr int MAX_BINDINGS = 80;

// A letter gives a C type: 'O' a Python object, 'i' int, 'w' a 64-bit word, and 'f' float.
struct Binding {
  void* function;
  char result;
  char parameters[16];
} bindings[MAX_BINDINGS];
int bound;

void* call_python(const Binding& binding, const long* words) {
  long count = strlen(binding.parameters);
  void* arguments = PyTuple_New(count);
  for (long at = 0; at < count; ++at) {
    void* argument = reinterpret_cast<void*>(words[at]);
    switch (binding.parameters[at]) {
      case 'O': Py_IncRef(argument); break;
      case 'i': argument = PyLong_FromLong(int(words[at])); break;
      default: argument = PyLong_FromUnsignedLong(words[at]);
    }
    PyTuple_SetItem(arguments, at, argument);
  }
  void* result = PyObject_CallObject(binding.function, arguments);
  Py_DecRef(arguments);
  return result;
}

// After an exception, this returns the value on which Cython looks for one.
__attribute__((noinline)) long word_from_python(const Binding& binding, const long* words) {
  void* result = call_python(binding, words);
  if (binding.result == 'O') return reinterpret_cast<long>(result);
  if (!result) return binding.result == 'i' ? -1 : 0;
  long word = PyLong_AsLong(result);
  Py_DecRef(result);
  return word;
}

// Every parameter takes a register or a stack slot of its own, so one signature fits them all.
// Those beyond the caller's hold garbage, which is never used.
template <int Number>
long forward(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
  const long words[] = {a, b, c, d, e, f, g, h, i, j};
  return word_from_python(bindings[Number], words);
}

template <int Number = 0>
void* forwarder(int number) {
  if (number == Number) return reinterpret_cast<void*>(forward<Number>);
  if constexpr (Number + 1 < MAX_BINDINGS) return forwarder<Number + 1>(number);
  return nullptr;
}

// Only one function returns a float: the time between two events.
Binding timer;
float forward_timer(long start, long end) {
  const long words[] = {start, end};
  void* result = call_python(timer, words);
  float time = result ? PyFloat_AsDouble(result) : 0;
  Py_DecRef(result);
  return time;
}

}  // namespace

// Returns a C function of the given types that calls `function`, or null if none is left.
extern "C" void* emulator_bind(void* function, char result, const char* parameters) {
  if (bound == MAX_BINDINGS) return nullptr;
  Binding& binding = result == 'f' ? timer : bindings[bound];
  Py_IncRef(function);
  binding = {function, result};
  strcpy(binding.parameters, parameters);
  return result == 'f' ? reinterpret_cast<void*>(forward_timer) : forwarder(bound++);
}
