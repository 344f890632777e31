// Several callers on one pool of threads.
#include "runtime/cpu/StageWalker.h"

#include <gtest/gtest.h>

#include <numeric>

namespace ingot {
namespace {

using Task = std::function<void(int64_t)>;

/// Runs so many stages of four tasks, as one step.
void runStages(StageWalker &walker, size_t count, const Task &task) {
  const IngotStep step{.weights = &task};
  const IngotKernel kernel{
      .count_tasks = [](const IngotStep *) -> int64_t { return 4; },
      .run_tasks =
          [](const IngotStep *own, const int64_t *stage, int64_t begin, int64_t end, void *) {
            for (; begin < end; ++begin)
              (*static_cast<const Task *>(own->weights))(*stage);
          }};
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<StageWalker::Stage> stages;
  stages.reserve(count);
  for (const int64_t &number : numbers)
    stages.push_back({kernel, &number});
  walker.run({&step, 1}, stages);
}

TEST(Turns, AShortStepRunsBetweenTwoStagesOfALongOne) {
  for (const unsigned threads : {1, 3}) {
    StageWalker walker(threads, 0);
    std::atomic<int64_t> done = 0;
    std::atomic<bool> isOutOfOrder = false;
    std::atomic<int64_t> doneBeforeShort = -1;
    constexpr int64_t Stages = 100'000;
    std::thread longStep([&] {
      runStages(walker, Stages, [&](int64_t stage) {
        if (done++ / 4 != stage)
          isOutOfOrder = true;
        // It is slow for as long as it has not given way.
        if (doneBeforeShort < 0)
          std::this_thread::sleep_for(std::chrono::microseconds(200));
      });
    });
    while (done == 0)
      std::this_thread::yield();
    runStages(walker, 1, [&](int64_t) { doneBeforeShort = done.load(); });
    longStep.join();
    EXPECT_LT(doneBeforeShort, 4 * Stages);
    EXPECT_EQ(doneBeforeShort % 4, 0);
    EXPECT_EQ(done, 4 * Stages);
    EXPECT_FALSE(isOutOfOrder);
  }
}

} // namespace
} // namespace ingot
