#include "runtime/cpu/Turns.h"

namespace ingot {
namespace {

/// Long beside the waking of a thread, and short beside what a person notices.
constexpr std::chrono::milliseconds Slice(4);

} // namespace

void Turns::lock() {
  std::unique_lock guard(mutex);
  if (holder == std::this_thread::get_id())
    ++depth;
  else
    queue(guard, 1);
}

void Turns::unlock() {
  const std::scoped_lock guard(mutex);
  if (--depth == 0)
    pass();
}

void Turns::yield() {
  std::unique_lock guard(mutex);
  pass();
  queue(guard, depth);
}

void Turns::queue(std::unique_lock<std::mutex> &guard, unsigned newDepth) {
  const uint64_t ticket = nextTicket++;
  ++waiting;
  hasPassed.wait(guard, [&] { return served == ticket; });
  --waiting;
  holder = std::this_thread::get_id();
  depth = newDepth;
  sliceEnd = Clock::now() + Slice;
}

void Turns::pass() {
  holder = {};
  ++served;
  hasPassed.notify_all();
}

} // namespace ingot
