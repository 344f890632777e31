#pragma once

#include "runtime/support/Error.h"

#include <chrono>
#include <functional>
#include <mutex>

namespace ingot::calibration {

using Notify = std::function<void(std::string_view)>;

/// Tells how far a task is: at its start, and then every ten seconds.
class Progress {
public:
  Progress(Notify notify, std::string task, int64_t total)
      : notify(std::move(notify)), task(std::move(task)), total(total) {
    tell();
  }

  /// From any thread. Work beyond the total goes untold.
  void advance(int64_t amount = 1) {
    const std::scoped_lock lock(mutex);
    done += amount;
    if (done <= total && Clock::now() - told >= std::chrono::seconds(10))
      tell();
  }

  /// Counts work that an earlier run did. Not while others advance.
  void reach(int64_t amount) { advance(amount - done); }

private:
  using Clock = std::chrono::steady_clock;

  void tell() {
    told = Clock::now();
    notify(concat("calibration: ", task, ", ", 100 * done / std::max<int64_t>(total, 1), "%"));
  }

  std::mutex mutex;
  Notify notify;
  std::string task;
  int64_t total;
  int64_t done = 0;
  Clock::time_point told;
};

} // namespace ingot::calibration
