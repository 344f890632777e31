#include "runtime/cpu/StageWalker.h"

#include "runtime/cpu/Pin.h"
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

Placement placeHere(unsigned threads) {
  if (threads == 0 || threads > limits::MaxThreads)
    fail("cannot use ", threads, " threads: the limit is ", limits::MaxThreads);
  return {allowedCores(), threads};
}

/// Whether `count` has now reached `due`. It then starts again, for the next stage.
bool completes(std::atomic<uint32_t> &count, uint32_t added, uint32_t due) {
  if (added == due)
    return true;
  if (count.fetch_add(added, std::memory_order_acq_rel) + added != due)
    return false;
  count.store(0, std::memory_order_relaxed);
  return true;
}

} // namespace

class StageWalker::Ticket {
public:
  explicit Ticket(uint64_t word) : word(word) {}

  uint64_t serial() const { return word >> SerialShift; }
  /// 0 between runs.
  uint32_t units() const { return word & Placement::MaxUnits; }
  Ticket next(uint32_t units) const { return Ticket((serial() + 1) << SerialShift | units); }

  uint64_t word;
};

StageWalker::StageWalker(unsigned threads, size_t scratchBytes)
    : StageWalker(placeHere(threads), scratchBytes) {}

StageWalker::StageWalker(Placement given, size_t scratchBytes)
    : placement(std::move(given)), claims(threads()), progress(placement.clusters().size()) {
  reserveScratch(scratchBytes);
  workers.reserve(threads());
  try {
    for (unsigned self = 1; self < threads(); ++self)
      workers.emplace_back([this, self] { serve(self); });
  } catch (const std::system_error &error) {
    stop();
    fail("cannot start ", threads(), " threads: ", error.what(), memoryLimitNote());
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

void StageWalker::reserveScratch(size_t bytes) {
  const std::scoped_lock turn(callers);
  if (const size_t stride = (bytes + Apart - 1) / Apart * Apart; stride > scratchStride) {
    scratch = LazyMemory(stride * threads(), 0, "the threads' scratch memory");
    scratchStride = stride;
  }
}

void StageWalker::run(std::span<const IngotStep> newSteps, std::span<const Stage> newStages,
                      std::span<double> newSeconds) {
  const std::scoped_lock turn(callers);
  for (const Stage *next = newStages.data(); next != newStages.data() + newStages.size();
       next = resumeAt) {
    if (callers.isOverdue())
      callers.yield();
    steps = newSteps;
    stages = newStages;
    seconds = newSeconds;
    if (!seconds.empty())
      lastTime = Clock::now();
    resumeAt = next;
    advance(next, 0);
    Readahead readahead;
    for (Ticket ticket(openTicket.load()); ticket.units() != 0;
         ticket = awaitChange(ticket, 0, readahead))
      workOn(ticket, 0);
  }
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

/// The caller is not pinned, since it is not ours. The one core left free for it is a fast one.
void StageWalker::serve(unsigned self) {
  Pin pin(placement.clusterOf(self).cpus);
  Readahead readahead;
  for (Ticket ticket = awaitChange(Ticket(0), self, readahead); !stopping;
       ticket = awaitChange(ticket, self, readahead)) {
    if (ticket.units() != 0)
      workOn(ticket, self);
    pin.review();
  }
}

void StageWalker::workOn(Ticket ticket, unsigned self) {
  const Placement::Cluster &own = placement.clusterOf(self);
  if (ticket.units() == 1 && !own.isFast)
    return;
  for (const unsigned number : own.nearest) {
    const Placement::Cluster &cluster = placement.clusters()[number];
    std::atomic<uint64_t> &emptied = progress[number].emptied;
    if (&cluster != &own && emptied.load(std::memory_order_relaxed) >= ticket.serial())
      continue;
    for (unsigned turn = 0; turn < cluster.end - cluster.begin; ++turn) {
      const uint32_t done = drain(ticket, placement.ownerFor(self, cluster, turn), self);
      if (done != 0 && report(ticket, number, done)) {
        recordTime(openStage);
        advance(openStage + 1, self);
        return;
      }
      if (openTicket.load(std::memory_order_relaxed) != ticket.word)
        return;
    }
    if (own.nearest.size() > 1)
      emptied.store(ticket.serial(), std::memory_order_relaxed);
  }
}

/// Runs what can still be taken of `owner`'s run, and returns how many units that was.
///
/// Say the run is units 10 to 17. Its owner takes 10 to 13, and the claims become 4 from the front.
/// Another thread finds 4 left, and takes 16 and 17: 2 from the back. The owner returns for 14, and
/// one of them gets 15. A thread that comes late finds a newer serial there, and takes nothing.
uint32_t StageWalker::drain(Ticket ticket, unsigned owner, unsigned self) {
  const uint32_t units = ticket.units();
  const uint32_t runBegin = placement.firstUnitOf(owner, units);
  const uint32_t runEnd = placement.firstUnitOf(owner + 1, units);
  if (runBegin == runEnd)
    return 0;
  std::atomic<uint64_t> &claimed = claims[owner].word;
  uint32_t done = 0;
  uint64_t seen = claimed.load(std::memory_order_relaxed);
  while (seen >> SerialShift <= ticket.serial()) {
    const uint64_t state = std::max(seen, ticket.serial() << SerialShift);
    const uint32_t front = runBegin + ((state >> FrontShift) & Placement::MaxUnitsInRun);
    const uint32_t back = runEnd - (state & Placement::MaxUnitsInRun);
    if (front == back)
      break;
    const uint32_t count = placement.unitsToTake(self, back - front);
    const uint64_t taken = state + (owner == self ? count << FrontShift : count);
    if (!claimed.compare_exchange_weak(seen, taken, std::memory_order_relaxed))
      continue;
    const auto taskOf = [&](uint32_t unit) {
      return openStage->firstTask + Placement::firstTaskOf(unit, units, openTasks);
    };
    const uint32_t first = owner == self ? front : back - count;
    openStage->kernel.run_tasks(&steps[openStage->pool], openStage->arguments, taskOf(first),
                                taskOf(first + count), scratchOf(self));
    done += count;
    seen = claimed.load(std::memory_order_relaxed);
  }
  return done;
}

bool StageWalker::report(Ticket ticket, unsigned cluster, uint32_t done) {
  const Placement::Cluster &owners = placement.clusters()[cluster];
  const uint32_t owned = placement.firstUnitOf(owners.end, ticket.units()) -
                         placement.firstUnitOf(owners.begin, ticket.units());
  return completes(progress[cluster].unitsDone, done, owned) &&
         completes(unitsDone, owned, ticket.units());
}

/// Runs stages from `next` on until one is worth sharing, and opens that one.
void StageWalker::advance(const Stage *next, unsigned self) {
  for (const Stage *end = stages.data() + stages.size(); next != end; ++next) {
    if (next != resumeAt && callers.isOverdue())
      break;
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
    if (tasks > (placement.clusterOf(self).isFast ? 1 : 0) && threads() > 1) {
      openStage = next;
      openTasks = tasks;
      nextWeights.store(next->nextWeights.data(), std::memory_order_relaxed);
      nextWeightBytes.store(next->nextWeights.size(), std::memory_order_relaxed);
      publish(placement.unitsFor(tasks));
      return;
    }
    if (tasks > 0)
      next->kernel.run_tasks(step, next->arguments, next->firstTask, next->firstTask + tasks,
                             scratchOf(self));
    recordTime(next);
  }
  resumeAt = next;
  publish(0);
}

void StageWalker::publish(uint32_t units) {
  openTicket = Ticket(openTicket.load(std::memory_order_relaxed)).next(units).word;
  // If the exchange fails, the previous publisher was late and is waking everyone now.
  uint32_t state = alarm;
  if (state % 2 != 0 && alarm.compare_exchange_strong(state, state + 1))
    syscall(SYS_futex, &alarm, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

StageWalker::Ticket StageWalker::awaitChange(Ticket seen, unsigned self, Readahead &readahead) {
  const auto [begin, end] = placement.partOf(self, nextWeightBytes.load(std::memory_order_relaxed));
  const char *weights = nextWeights.load(std::memory_order_relaxed);
  std::optional<Clock::time_point> start;
  while (true) {
    for (int spin = 0; spin < 64; ++spin) {
      if (const uint64_t word = openTicket.load(std::memory_order_acquire); word != seen.word)
        return Ticket(word);
      if (!weights || !readahead.fetchSome(weights + begin, end - begin))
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
