// Usage: ingot-bandwidth THREADS
// Prints how many GB/s this machine reads from memory: the best of several ways to stream 1 GiB.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <thread>
#include <vector>

namespace {

using Line = uint64_t __attribute__((vector_size(64)));

constexpr size_t Bytes = size_t{1} << 30;
constexpr size_t Margin = size_t{1} << 16;
constexpr int Passes = 3;

/// Keeps the reads from being optimised away.
std::atomic<uint64_t> checksum;

void stream(const Line *lines, size_t count, size_t streams, size_t prefetchBytes) {
  const size_t length = count / streams;
  Line sum = {};
  for (size_t i = 0; i < length; ++i) {
    for (const Line *line = lines + i; line < lines + streams * length; line += length) {
      __builtin_prefetch(reinterpret_cast<const char *>(line) + prefetchBytes);
      sum ^= *line;
    }
  }
  for (size_t lane = 0; lane < sizeof sum / sizeof sum[0]; ++lane)
    checksum += sum[lane];
}

double measure(const Line *lines, size_t threads, size_t streams, size_t prefetchBytes) {
  const size_t share = Bytes / sizeof(Line) / threads;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (size_t thread = 0; thread < threads; ++thread)
      workers.emplace_back([=] {
        for (int pass = 0; pass < Passes; ++pass)
          stream(lines + thread * share, share, streams, prefetchBytes);
      });
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return Passes * Bytes / elapsed.count() / 1e9;
}

} // namespace

int main(int argc, char **argv) {
  const size_t threads = argc == 2 ? std::strtoul(argv[1], nullptr, 10) : 0;
  void *memory =
      mmap(nullptr, Bytes + Margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (threads == 0 || memory == MAP_FAILED) {
    std::fputs("usage: ingot-bandwidth THREADS, with 1 GiB of memory free\n", stderr);
    return 2;
  }
  madvise(memory, Bytes, MADV_HUGEPAGE);
  std::memset(memory, 1, Bytes);
  double best = 0;
  for (const size_t streams : {1, 2, 4}) {
    for (const size_t prefetchBytes : {0, 1024, 4096}) {
      const double speed =
          measure(static_cast<const Line *>(memory), threads, streams, prefetchBytes);
      std::fprintf(stderr, "%zu streams a thread, prefetching %zu bytes ahead: %.1f GB/s\n",
                   streams, prefetchBytes, speed);
      best = std::max(best, speed);
    }
  }
  std::printf("%.2f\n", best);
}
