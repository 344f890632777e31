#include "runner/request/RequestMemory.h"

#include "runner/request/Refusal.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utility>

namespace ingot::serve {
namespace {

/// Half of it holds a text of 2 MiB while it is tokenized, or 300,000 tokens with 20 alternatives.
constexpr size_t UsualPoolBytes = size_t{256} << 20;
/// Half of it holds a photo of 50 million pixels while it is turned and resized.
constexpr size_t PoolBytesWithImages = size_t{1} << 30;
/// Every request may have this much, however full the pool is: enough for a page of text.
constexpr size_t AssuredBytes = size_t{256} << 10;
/// An account asks the pool for multiples of this, so that few allocations take its lock.
constexpr int64_t StepBytes = int64_t{16} << 10;

constinit thread_local Account *metered = nullptr;

int64_t roundedUp(int64_t bytes) {
  return (std::max<int64_t>(bytes, 0) + StepBytes - 1) / StepBytes * StepBytes;
}

/// With the word that the heap puts before it.
size_t sizeOfBlock(void *block) { return malloc_usable_size(block) + sizeof(size_t); }

void *allocate(size_t bytes) noexcept {
  void *block = std::malloc(std::max<size_t>(bytes, 1));
  // A block that is refused has not been touched, and so has taken no memory.
  if (!metered ||
      metered->take(block ? sizeOfBlock(block) : std::min<size_t>(bytes, INT64_MAX / 2)))
    return block;
  std::free(block);
  return nullptr;
}

void *allocateOrThrow(size_t bytes) {
  if (void *block = allocate(bytes))
    return block;
  throw std::bad_alloc();
}

void release(void *block) noexcept {
  if (metered && block)
    metered->give(sizeOfBlock(block));
  std::free(block);
}

} // namespace

ProcessMemory ProcessMemory::now() {
  std::array<uint64_t, 6> pages{};
  std::ifstream file("/proc/self/statm");
  for (uint64_t &count : pages)
    file >> count;
  const uint64_t page = sysconf(_SC_PAGESIZE);
  return {.mapped = pages[0] * page, .resident = pages[1] * page, .data = pages[5] * page};
}

uint64_t ProcessMemory::room() const {
  const auto roomUnder = [](auto resource, uint64_t used) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur - std::min<uint64_t>(used, limit.rlim_cur);
  };
  return std::min(roomUnder(RLIMIT_AS, mapped), roomUnder(RLIMIT_DATA, data));
}

size_t MemoryPool::usualSize(bool takesImages) {
  // The rest is for threads' stacks, and for the gaps that the allocator leaves.
  return std::min<uint64_t>(takesImages ? PoolBytesWithImages : UsualPoolBytes,
                            ProcessMemory::now().room() / 3);
}

size_t MemoryPool::largestRequest() const { return std::max(size / 2, AssuredBytes); }

size_t MemoryPool::bytesInUse() const {
  const std::scoped_lock lock(mutex);
  return used;
}

Account::~Account() {
  const std::scoped_lock lock(pool.mutex);
  reserve(0);
}

void Account::reserve(int64_t bytes) { pool.used += bytes - reserved.exchange(bytes); }

bool Account::take(size_t bytes) noexcept {
  const int64_t now = held += static_cast<int64_t>(bytes);
  if (now <= reserved)
    return true;
  const std::scoped_lock lock(pool.mutex);
  const size_t wanted = roundedUp(now);
  const size_t leftFree = pool.size - std::min(pool.size, pool.used - reserved + wanted);
  if (refusedWith == 0 && wanted > std::max(leftFree, AssuredBytes)) {
    refusedWith = wanted > pool.largestRequest() ? 413 : 429;
    held -= static_cast<int64_t>(bytes);
    return false;
  }
  reserve(static_cast<int64_t>(wanted));
  return true;
}

void Account::give(size_t bytes) noexcept {
  const int64_t now = held -= static_cast<int64_t>(bytes);
  if (roundedUp(now) + StepBytes >= reserved)
    return;
  const std::scoped_lock lock(pool.mutex);
  reserve(roundedUp(held));
}

void Account::refuse(int status) const {
  if (status == 429)
    throw Refusal(429, "other requests hold the memory that this one needs", "", "memory_full");
  throw Refusal(413,
                concat("the request needs more than the ", pool.largestRequest(),
                       " bytes of memory that one may have; ask for less at once, or raise the "
                       "server's --request-memory"),
                "", "request_too_large");
}

void Account::check() const {
  if (refusedWith != 0)
    refuse(refusedWith);
}

void Account::expect(size_t bytes) const {
  if (reserved + bytes > pool.largestRequest())
    refuse(413);
}

Meter::Meter(Account *account) : previous(std::exchange(metered, account)) {}
Meter::~Meter() { metered = previous; }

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

using ingot::serve::allocate;
using ingot::serve::allocateOrThrow;
using ingot::serve::release;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *operator new(size_t bytes) { return allocateOrThrow(bytes); }
void *operator new[](size_t bytes) { return allocateOrThrow(bytes); }
void *operator new(size_t bytes, const std::nothrow_t &) noexcept { return allocate(bytes); }
void *operator new[](size_t bytes, const std::nothrow_t &) noexcept { return allocate(bytes); }
void operator delete(void *block) noexcept { release(block); }
void operator delete[](void *block) noexcept { release(block); }
void operator delete(void *block, size_t) noexcept { release(block); }
void operator delete[](void *block, size_t) noexcept { release(block); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
