// Usage: ingot-bandwidth THREADS [BYTES]
// Prints the most GB/s at which this machine reads a buffer of that size, 1 GiB by default, over
// and over. It is meant as a ceiling: the caches help as they would a model of that size, no thread
// waits for another, and the figure is the best single pass of the best of several ways to read.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <sys/mman.h>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t LineBytes = 64;
constexpr size_t Margin = size_t{1} << 16;
/// Each way reads at least so much, and the buffer at least twice.
constexpr size_t BytesForEachWay = size_t{1} << 31;

struct Way {
  size_t streams;
  size_t prefetchBytes;
};

/// Keeps the reads from being optimised away.
std::atomic<uint64_t> checksum;

/// One byte brings its whole line, so the core does next to no work. Returns bytes a second.
double stream(const char *start, size_t bytes, Way way) {
  // An odd number of lines keeps the streams out of each other's cache sets.
  const size_t length = ((bytes / way.streams / LineBytes - 1) | 1) * LineBytes;
  const Clock::time_point before = Clock::now();
  uint64_t sum = 0;
  for (const char *first = start; first < start + length; first += LineBytes)
    for (const char *line = first; line < start + way.streams * length; line += length) {
      if (way.prefetchBytes != 0)
        __builtin_prefetch(line + way.prefetchBytes);
      sum += *line;
    }
  checksum += sum;
  const std::chrono::duration<double> elapsed = Clock::now() - before;
  return static_cast<double>(way.streams * length) / elapsed.count();
}

double measure(const char *buffer, size_t bytes, size_t threads, Way way) {
  const size_t share = bytes / threads / LineBytes * LineBytes;
  std::vector<double> speeds(threads);
  double best = 0;
  std::barrier passed(static_cast<ptrdiff_t>(threads), [&]() noexcept {
    best = std::max(best, std::reduce(speeds.begin(), speeds.end()));
  });
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (size_t thread = 0; thread < threads; ++thread)
      workers.emplace_back([&, thread] {
        for (size_t pass = 0; pass <= std::max<size_t>(BytesForEachWay / bytes, 2); ++pass) {
          const double speed = stream(buffer + thread * share, share, way);
          // In the first pass, one thread may have the memory to itself while the others start.
          speeds[thread] = pass == 0 ? 0 : speed;
          passed.arrive_and_wait();
        }
      });
  }
  return best / 1e9;
}

} // namespace

int main(int argc, char **argv) {
  const size_t threads = argc == 2 || argc == 3 ? std::strtoul(argv[1], nullptr, 10) : 0;
  const size_t bytes = argc == 3 ? std::strtoul(argv[2], nullptr, 10) : size_t{1} << 30;
  void *memory =
      mmap(nullptr, bytes + Margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (threads == 0 || bytes / threads < Margin || memory == MAP_FAILED) {
    std::fputs("usage: ingot-bandwidth THREADS [BYTES], with that much memory free\n", stderr);
    return 2;
  }
  madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 1, bytes);
  double best = 0;
  for (const size_t streams : {1, 2, 4, 8}) {
    for (const size_t prefetchBytes : {0, 1024, 4096}) {
      const double speed =
          measure(static_cast<const char *>(memory), bytes, threads, {streams, prefetchBytes});
      std::fprintf(stderr, "%zu streams a thread, prefetching %zu bytes ahead: %.1f GB/s\n",
                   streams, prefetchBytes, speed);
      best = std::max(best, speed);
    }
  }
  std::printf("%.2f\n", best);
}
