#include "runtime/cpu/StageWalker.h"

#include "runtime/cpu/Dealing.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/MemoryLimits.h"

#include <algorithm>
#include <climits>
#include <linux/futex.h>
#include <optional>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

namespace ingot {
namespace {

using namespace dealing;
using Clock = std::chrono::steady_clock;

/// A ticket and a Claims word both hold a 48-bit serial above 16 bits of units.
constexpr unsigned SerialShift = 16;
constexpr unsigned FrontShift = 8;

/// Most waits end within this. A longer one may mean that the awaited thread wants this core.
constexpr std::chrono::microseconds SpinTime(20);
/// Long enough to cover sampling and printing between two steps.
constexpr std::chrono::microseconds YieldTime(1000);

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

unsigned checkedThreadCount(unsigned threads) {
  if (threads == 0 || threads > limits::MaxThreads)
    fail("cannot use ", threads, " threads: the limit is ", limits::MaxThreads);
  return threads;
}

} // namespace

class StageWalker::Ticket {
public:
  explicit Ticket(uint64_t word) : word(word) {}

  uint64_t serial() const { return word >> SerialShift; }
  /// 0 between runs.
  uint32_t units() const { return word & MaxUnits; }
  Ticket next(uint32_t units) const { return Ticket((serial() + 1) << SerialShift | units); }

  uint64_t word;
};

StageWalker::StageWalker(unsigned threads, size_t scratchBytes)
    : threadCount(checkedThreadCount(threads)),
      scratchStride((scratchBytes + Apart - 1) / Apart * Apart),
      scratch(scratchStride * threads, 0, "the threads' scratch memory"), claims(threads) {
  workers.reserve(threads);
  try {
    for (unsigned self = 1; self < threads; ++self)
      workers.emplace_back([this, self] { serve(self); });
  } catch (const std::system_error &error) {
    stop();
    fail("cannot start ", threads, " threads: ", error.what(), memoryLimitNote());
  } catch (const std::bad_alloc &) {
    stop();
    throw;
  }
}

StageWalker::~StageWalker() { stop(); }

void StageWalker::stop() {
  stopping = true;
  publish(0);
  for (std::thread &worker : workers)
    worker.join();
}

void StageWalker::run(std::span<const IngotStep> newSteps, std::span<const Stage> newStages,
                      std::span<double> newSeconds) {
  steps = newSteps;
  stages = newStages;
  seconds = newSeconds;
  if (!seconds.empty())
    lastTime = Clock::now();
  advance(stages.data(), 0);
  for (Ticket ticket(openTicket.load()); ticket.units() != 0; ticket = awaitChange(ticket))
    workOn(ticket, 0);
}

void StageWalker::forEach(uint32_t count, const std::function<void(size_t)> &task) {
  using Task = std::function<void(size_t)>;
  // A kernel sees only its step, so that carries the count and the task.
  const IngotStep step{.rows = count, .weights = &task};
  const Stage stage{
      {.count_tasks = [](const IngotStep *own) -> int64_t { return own->rows; },
       .run_tasks =
           [](const IngotStep *own, const int64_t *, int64_t begin, int64_t end, void *) {
             for (int64_t number = begin; number < end; ++number)
               (*static_cast<const Task *>(own->weights))(number);
           }},
      nullptr};
  run({&step, 1}, {&stage, 1});
}

void StageWalker::serve(unsigned self) {
  for (Ticket ticket = awaitChange(Ticket(0)); !stopping; ticket = awaitChange(ticket))
    if (ticket.units() != 0)
      workOn(ticket, self);
}

void StageWalker::workOn(Ticket ticket, unsigned self) {
  unsigned owner = self;
  do {
    if (const uint32_t done = drain(ticket, owner, self)) {
      // Read first: once these units are reported, another thread may open the next stage.
      const uint64_t due = unitsDue;
      if (unitsDone.fetch_add(done, std::memory_order_acq_rel) + done == due) {
        recordTime(openStage);
        advance(openStage + 1, self);
        return;
      }
    }
    owner = owner + 1 == threadCount ? 0 : owner + 1;
  } while (owner != self && openTicket.load(std::memory_order_relaxed) == ticket.word);
}

/// Runs what can still be taken of `owner`'s run, and returns how many units that was.
uint32_t StageWalker::drain(Ticket ticket, unsigned owner, unsigned self) {
  const uint32_t units = ticket.units();
  const uint32_t runBegin = firstUnitOf(owner, threadCount, units);
  const uint32_t runEnd = firstUnitOf(owner + 1, threadCount, units);
  std::atomic<uint64_t> &claimed = claims[owner].word;
  uint32_t done = 0;
  uint64_t seen = claimed.load(std::memory_order_relaxed);
  while (seen >> SerialShift <= ticket.serial()) {
    const uint64_t state = std::max(seen, ticket.serial() << SerialShift);
    const uint32_t front = runBegin + ((state >> FrontShift) & MaxUnitsInRun);
    const uint32_t back = runEnd - (state & MaxUnitsInRun);
    if (front == back)
      break;
    const uint32_t count = share(back - front);
    const uint64_t taken = state + (owner == self ? count << FrontShift : count);
    if (!claimed.compare_exchange_weak(seen, taken, std::memory_order_relaxed))
      continue;
    const uint32_t first = owner == self ? front : back - count;
    openStage->kernel.run_tasks(&steps[openStage->pool], openStage->arguments,
                                openStage->firstTask + firstTaskOf(first, units, openTasks),
                                openStage->firstTask + firstTaskOf(first + count, units, openTasks),
                                scratchOf(self));
    done += count;
    seen = claimed.load(std::memory_order_relaxed);
  }
  return done;
}

/// Runs stages from `next` on until one is worth sharing, and opens that one.
void StageWalker::advance(const Stage *next, unsigned self) {
  for (const Stage *end = stages.data() + stages.size(); next != end; ++next) {
    // The weights have flushed the caches since the last step.
    constexpr ptrdiff_t Ahead = 3;
    if (end - next > 2 * Ahead) {
      __builtin_prefetch(next + 2 * Ahead);
      __builtin_prefetch(next[Ahead].arguments);
    }
    const IngotStep *step = &steps[next->pool];
    if (next->onStart)
      (*next->onStart)(*step);
    const int64_t tasks = std::min(next->kernel.count_tasks(step), next->endTask) - next->firstTask;
    if (tasks > 1 && threadCount > 1) {
      const uint32_t units = unitsFor(tasks, threadCount);
      openStage = next;
      openTasks = tasks;
      unitsDue += units;
      publish(units);
      return;
    }
    if (tasks > 0)
      next->kernel.run_tasks(step, next->arguments, next->firstTask, next->firstTask + tasks,
                             scratchOf(self));
    recordTime(next);
  }
  publish(0);
}

void StageWalker::publish(uint32_t units) {
  openTicket = Ticket(openTicket.load(std::memory_order_relaxed)).next(units).word;
  // If the exchange fails, the previous publisher was late and is waking everyone now.
  uint32_t state = alarm;
  if (state % 2 != 0 && alarm.compare_exchange_strong(state, state + 1))
    syscall(SYS_futex, &alarm, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

StageWalker::Ticket StageWalker::awaitChange(Ticket seen) {
  std::optional<Clock::time_point> start;
  while (true) {
    for (int spin = 0; spin < 64; ++spin) {
      if (const uint64_t word = openTicket.load(std::memory_order_acquire); word != seen.word)
        return Ticket(word);
      relax();
    }
    const Clock::time_point now = Clock::now();
    start = start.value_or(now);
    if (now - *start > YieldTime) {
      const uint32_t state = alarm.fetch_or(1) | 1;
      if (openTicket == seen.word)
        syscall(SYS_futex, &alarm, FUTEX_WAIT_PRIVATE, state, nullptr, nullptr, 0);
    } else if (now - *start > SpinTime) {
      std::this_thread::yield();
    }
  }
}

void StageWalker::recordTime(const Stage *stage) {
  if (seconds.empty())
    return;
  const Clock::time_point now = Clock::now();
  seconds[stage - stages.data()] = std::chrono::duration<double>(now - lastTime).count();
  lastTime = now;
}

} // namespace ingot
