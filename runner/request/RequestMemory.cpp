#include "runner/request/RequestMemory.h"

#include "runner/request/Refusal.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

namespace ingot::serve {
namespace {

/// Half of it holds a text of 2 MiB while it is tokenized, or 300,000 tokens with 20 alternatives.
constexpr size_t UsualPoolBytes = size_t{256} << 20;
/// Every request may have this much, however full the pool is: enough for a page of text.
constexpr size_t AssuredBytes = size_t{256} << 10;

} // namespace

ProcessMemory ProcessMemory::now() {
  std::array<uint64_t, 6> pages{};
  std::ifstream file("/proc/self/statm");
  for (uint64_t &count : pages)
    file >> count;
  const uint64_t page = sysconf(_SC_PAGESIZE);
  return {.mapped = pages[0] * page, .resident = pages[1] * page, .data = pages[5] * page};
}

size_t MemoryPool::usualSize() {
  const auto roomUnder = [](auto resource, uint64_t used) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur - std::min<uint64_t>(used, limit.rlim_cur);
  };
  const ProcessMemory memory = ProcessMemory::now();
  // The rest is for threads' stacks, and for the gaps that the allocator leaves.
  return std::min<uint64_t>({UsualPoolBytes, roomUnder(RLIMIT_AS, memory.mapped) / 3,
                             roomUnder(RLIMIT_DATA, memory.data) / 3});
}

size_t MemoryPool::largestRequest() const { return std::max(size / 2, AssuredBytes); }

size_t MemoryPool::bytesInUse() const {
  const std::scoped_lock lock(mutex);
  return used;
}

void Account::checkFitsAlone(size_t bytes) const {
  if (held + bytes > pool.largestRequest())
    throw Refusal(413,
                  concat("the request needs more than the ", pool.largestRequest(),
                         " bytes of memory that one may have; ask for less at once, or raise the "
                         "server's --request-memory"),
                  "", "request_too_large");
}

void Account::take(size_t bytes) {
  const std::scoped_lock lock(pool.mutex);
  checkFitsAlone(bytes);
  const size_t leftFree = pool.size - std::min(pool.size, pool.used + bytes);
  if (bytes != 0 && held + bytes > std::max(leftFree, AssuredBytes))
    throw Refusal(429, "other requests hold the memory that this one needs", "", "memory_full");
  held += bytes;
  pool.used += bytes;
}

void Account::give(size_t bytes) {
  const std::scoped_lock lock(pool.mutex);
  held -= bytes;
  pool.used -= bytes;
}

void Account::expect(size_t bytes) const {
  const std::scoped_lock lock(pool.mutex);
  checkFitsAlone(bytes);
}

void economizeMemory() {
  // By default glibc gives threads many heaps, each of which maps 64 MiB and keeps its peak, and it
  // stops returning large blocks to the system once it has seen some freed.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{1} << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

} // namespace ingot::serve
