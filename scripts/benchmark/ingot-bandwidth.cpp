// Usage: ingot-bandwidth THREADS [BYTES]
// Prints two speeds in GB/s at which this machine reads a buffer of that size, 1 GiB by default,
// over and over. The caches help as they would a model of that size, and no thread waits for
// another. The first is a ceiling: the best single pass of several ways to read. The second is the
// best way's median pass, which on a shared machine is far lower.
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
/// Each way reads at least so much, and the buffer at least three times.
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

/// The GB/s of each pass, slowest first.
std::vector<double> measure(const char *buffer, size_t bytes, size_t threads, Way way) {
  const size_t share = bytes / threads / LineBytes * LineBytes;
  std::vector<double> speeds(threads);
  std::vector<double> passes(1 + std::max<size_t>(BytesForEachWay / bytes, 3));
  size_t done = 0;
  std::barrier passed(static_cast<ptrdiff_t>(threads), [&]() noexcept {
    passes[done++] = std::reduce(speeds.begin(), speeds.end()) / 1e9;
  });
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (size_t thread = 0; thread < threads; ++thread)
      workers.emplace_back([&, thread] {
        for (size_t pass = 0; pass < passes.size(); ++pass) {
          speeds[thread] = stream(buffer + thread * share, share, way);
          passed.arrive_and_wait();
        }
      });
  }
  // In the first pass, one thread may have the memory to itself while the others start.
  passes.erase(passes.begin());
  std::ranges::sort(passes);
  return passes;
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
  double usual = 0;
  for (const size_t streams : {1, 2, 4, 8}) {
    for (const size_t prefetchBytes : {0, 1024, 4096}) {
      const std::vector<double> passes =
          measure(static_cast<const char *>(memory), bytes, threads, {streams, prefetchBytes});
      std::fprintf(stderr, "%zu streams a thread, prefetching %zu bytes ahead: %.1f GB/s\n",
                   streams, prefetchBytes, passes.back());
      best = std::max(best, passes.back());
      usual = std::max(usual, passes[passes.size() / 2]);
    }
  }
  std::printf("%.2f %.2f\n", best, usual);
}
