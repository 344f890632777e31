#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace ingot {

/// A lock that callers get in the order in which they ask, and that its holder may take again. The
/// engines that share a pool of threads take turns by it.
class Turns {
public:
  void lock();
  void unlock();

  /// Whether another caller waits, and the holder has had its slice of time. Any thread that works
  /// for the holder may ask.
  bool isOverdue() const {
    return waiting.load(std::memory_order_relaxed) != 0 && Clock::now() >= sliceEnd;
  }
  /// Lets all who wait go first, and returns with the lock held as before.
  void yield();

private:
  using Clock = std::chrono::steady_clock;

  void queue(std::unique_lock<std::mutex> &guard, unsigned newDepth);
  void pass();

  std::mutex mutex;
  std::condition_variable hasPassed;
  uint64_t nextTicket = 0;
  uint64_t served = 0;
  std::thread::id holder;
  unsigned depth = 0;
  std::atomic<unsigned> waiting = 0;
  Clock::time_point sliceEnd;
};

} // namespace ingot
