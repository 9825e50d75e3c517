// Device memory. It is the host's, with a margin on each side that no kernel may write to.
#include <stdlib.h>
#include <string.h>

#include <map>

namespace {

// The margin is also the alignment, which is that of CuPy's memory pool.
constexpr long MARGIN = 512;
// New memory holds NaN as any float and -1 as any signed integer.
constexpr char UNWRITTEN = 0xFF, UNTOUCHED = 0xA5;

struct Allocation {
  long size;
  int device;
};
// By the address of the first byte. It is never destroyed, since arrays may outlive `exit`.
auto& allocations = *new std::map<char*, Allocation>;

// Returns the allocation that holds the address, counting its margins, or null.
const std::pair<char* const, Allocation>* owner_of(char* address) {
  auto found = allocations.upper_bound(address + MARGIN);
  if (found == allocations.begin()) return nullptr;
  --found;
  return address < found->first + found->second.size + MARGIN ? &*found : nullptr;
}

// Restores a margin, and returns whether it had changed.
bool mend(char* margin) {
  if (margin[0] == UNTOUCHED && memcmp(margin, margin + 1, MARGIN - 1) == 0) return false;
  memset(margin, UNTOUCHED, MARGIN);
  return true;
}

}  // namespace

extern "C" {

char* emulator_allocate(long size, int device) {
  void* block;
  if (posix_memalign(&block, MARGIN, size + 2 * MARGIN)) return nullptr;
  char* start = static_cast<char*>(block) + MARGIN;
  memset(start - MARGIN, UNTOUCHED, MARGIN);
  memset(start, UNWRITTEN, size);
  memset(start + size, UNTOUCHED, MARGIN);
  allocations[start] = {size, device};
  return start;
}

void emulator_free(char* start) {
  if (allocations.erase(start)) free(start - MARGIN);
}

// Returns the device of the allocation that holds all these bytes, or `otherwise`.
int emulator_device_of(char* start, long size, int otherwise) {
  auto* owner = owner_of(start);
  bool holds = owner && start >= owner->first && start + size <= owner->first + owner->second.size;
  return holds ? owner->second.device : otherwise;
}
}
