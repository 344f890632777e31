#pragma once

#include "runtime/support/Error.h"
#include "runtime/support/ProgressLine.h"
#include "runtime/support/Quantities.h"

#include <chrono>
#include <functional>
#include <mutex>

namespace ingot {

using Notify = std::function<void(std::string_view)>;

/// For a notice that says only how the work goes.
inline void notifyOfStep(const Notify &notify, std::string_view step) {
  if (!ProgressLine::show(step))
    notify(step);
}

/// Tells how far a task is, and how long it will yet take, every five seconds, or more often where
/// that takes no further line.
class Progress {
public:
  Progress(Notify notify, std::string task, int64_t total, bool tellsStart = true)
      : notify(std::move(notify)), task(std::move(task)), total(total) {
    if (tellsStart)
      tell();
  }

  /// From any thread. Work beyond the total goes untold.
  void advance(int64_t amount = 1) {
    const std::scoped_lock lock(mutex);
    done += amount;
    if (done <= total && Clock::now() - told >= pause)
      tell();
  }

  /// Counts work that an earlier run did. Not while others advance.
  void reach(int64_t amount) {
    inherited += amount - done;
    advance(amount - done);
  }

private:
  using Clock = std::chrono::steady_clock;

  void tell() {
    told = Clock::now();
    const std::chrono::duration<double> elapsed = told - started;
    notifyOfStep(notify, concat(task, ", ", 100 * done / std::max<int64_t>(total, 1), "%",
                                describeTimeLeft(elapsed.count(), done - inherited, total - done)));
  }

  std::mutex mutex;
  Notify notify;
  std::string task;
  int64_t total;
  int64_t done = 0;
  int64_t inherited = 0;
  std::chrono::milliseconds pause{ProgressLine::isOpen() ? 200 : 5000};
  Clock::time_point started = Clock::now();
  Clock::time_point told = started;
};

} // namespace ingot
