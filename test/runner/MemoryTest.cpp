// The server's memory: that of its models, and that of its requests.
#include "runner/models/MemoryPlan.h"
#include "runner/request/Refusal.h"
#include "runner/request/RequestMemory.h"

#include <gmock/gmock.h>

namespace ingot::serve {
namespace {

using testing::ElementsAre;

constexpr size_t MiB = size_t{1} << 20;

/// The examples of MemoryPlan.h.
TEST(MemoryPlan, AllStayIfEachHasEnough) {
  const std::vector<Demand> models = {{100, 0, 512}, {200, 800, 131072}, {200, 800, 131072}};
  EXPECT_THAT(planCaches(models, 1000, 1000), ElementsAre(0, 250, 250));
  EXPECT_THAT(planCaches(models, 2500, 2500), ElementsAre(0, 1000, 1000));
}

TEST(MemoryPlan, ThoseThatTakeTurnsLeaveRoomForTheEncoders) {
  std::vector<Demand> models = {{100, 0, 512}, {200, 1600, 131072}, {200, 400, 32768}};
  EXPECT_THAT(planCaches(models, 1000, 1000), ElementsAre(0, 700, 400));
  models[0].modelBytes = 500;
  EXPECT_THAT(planCaches(models, 1000, 1000), ElementsAre(0, 800, 400));
}

/// What a request that holds a text of this size is refused with, or else 200.
int statusOfHolding(Account &account, std::string &text, size_t bytes) try {
  countingMemory(account, [&] { text = std::string(bytes, 'a'); });
  return 200;
} catch (const Refusal &refusal) {
  return refusal.status;
}

TEST(RequestMemory, ItIsWhatTheRequestAllocates) {
  MemoryPool pool(16 * MiB);
  Account account(pool);
  std::string text;
  ASSERT_EQ(statusOfHolding(account, text, 3 * MiB), 200);
  EXPECT_NEAR(pool.bytesInUse(), 3 * MiB, MiB / 16.0);
  const std::string outside(4 * MiB, 'a');
  EXPECT_LT(pool.bytesInUse(), outside.size());
  countingMemory(account, [&] { text.assign("").shrink_to_fit(); });
  EXPECT_LT(pool.bytesInUse(), MiB / 16);
}

TEST(RequestMemory, LargeRequestsLeaveRoomForSmallOnes) {
  MemoryPool pool(16 * MiB);
  const auto statusOf = [&](size_t bytes) {
    Account account(pool);
    std::string text;
    return statusOfHolding(account, text, bytes);
  };
  EXPECT_EQ(statusOf(9 * MiB), 413);
  Account first(pool);
  std::string text;
  ASSERT_EQ(statusOfHolding(first, text, 7 * MiB), 200);
  EXPECT_EQ(statusOf(5 * MiB), 429);
  EXPECT_EQ(statusOf(4 * MiB), 200);
}

} // namespace
} // namespace ingot::serve
