#include "runtime/cpu/Pin.h"

#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

namespace ingot {
namespace {

/// Many of the system's time slices, so that a rival shows.
constexpr std::chrono::milliseconds ReviewTime(100);
/// A thread that shares a CPU with a busy one waits as long as it runs.
constexpr uint64_t RunningPerWaiting = 8;

} // namespace

Pin::Pin(std::span<const unsigned> cpus)
    : isWanted(!cpus.empty() && sched_getaffinity(0, sizeof anywhere, anywhere.data()) == 0) {
  for (const unsigned cpu : cpus)
    CPU_SET_S(cpu, sizeof own, own.data());
  if (isWanted) {
    setHeld(true);
    lastTimes = readTimes();
  }
}

void Pin::review() {
  if (!isWanted)
    return;
  const auto now = std::chrono::steady_clock::now();
  if (now < nextReview)
    return;
  nextReview = now + ReviewTime;
  const Times times = readTimes();
  setHeld((times.waiting - lastTimes.waiting) * RunningPerWaiting <=
          times.running - lastTimes.running);
  lastTimes = times;
}

/// Allocates nothing, since a worker has nobody to throw to.
Pin::Times Pin::readTimes() {
  std::array<char, 64> text{};
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return {};
  const bool isRead = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  char *rest = text.data();
  return isRead ? Times{std::strtoull(rest, &rest, 10), std::strtoull(rest, &rest, 10)} : Times{};
}

void Pin::setHeld(bool held) {
  if (held != isHeld)
    sched_setaffinity(0, sizeof own, held ? own.data() : anywhere.data());
  isHeld = held;
}

} // namespace ingot
