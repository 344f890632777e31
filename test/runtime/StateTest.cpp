// What snapshots of recurrent states save. TrafficTest.cpp shows that they change no logit.
#include "test/runtime/ApiFixture.h"

using namespace ingot;
using namespace ingot::test;

namespace {

class State : public Api {
protected:
  void SetUp() override { stateBytes = 100; }

  /// The rows that a reply of one token costs.
  size_t rowsFor(const Ids &prompt) {
    const size_t before = paged->rowsRun;
    EXPECT_EQ(run(prompt, {.max_new_tokens = 1}).tokens, greedyAfter(prompt, 1));
    return paged->rowsRun - before;
  }
};

TEST_F(State, ASecondTurnComputesLittleMoreThanItself) {
  const Ids first = randomIds(2000, 1);
  for (const size_t keptOfReply : {30, 0}) {
    EXPECT_OK(startPaged({0}));
    Ids reply = run(first, {.max_new_tokens = 30}).tokens;
    // A template may leave out the reply's reasoning, and spell the prompt's end in another way.
    reply.resize(keptOfReply);
    const Ids earlier(first.begin(), first.end() - (keptOfReply == 0 ? 2 : 0));
    EXPECT_LE(rowsFor(joined(joined(earlier, reply), randomIds(10, 2))), 20U);
  }
}

TEST_F(State, RequestsComeToShareACommonStart) {
  EXPECT_OK(startPaged({0}, {.prefix_cache_bytes = 1 << 16}));
  const Ids common = randomIds(500, 1);
  rowsFor(joined(common, randomIds(50, 2)));
  rowsFor(joined(common, randomIds(50, 3)));
  EXPECT_LE(rowsFor(joined(common, randomIds(50, 4))), 60U);
}

TEST_F(State, OnlyRequestsOfOneScopeShare) {
  const Ids prompt = randomIds(203, 1);
  for (const uint64_t bytes : {0, 100}) {
    stateBytes = bytes;
    EXPECT_OK(startPaged({0, 8}, {.prefix_cache_bytes = 1 << 16}));
    const auto reused = [&](uint64_t scope, size_t length = 203) {
      const Ids start(prompt.begin(), prompt.begin() + static_cast<ptrdiff_t>(length));
      const Result result = run(start, {.max_new_tokens = 2, .cache_scope = scope});
      EXPECT_EQ(result.tokens, greedyAfter(start, 2));
      return result.ending.reused_tokens;
    };
    EXPECT_EQ(reused(1), 0U);
    EXPECT_EQ(reused(2), 0U);
    EXPECT_GT(reused(1), 190U);
    EXPECT_GT(reused(2), 190U);
    // Less than a block, which is found by its neighbours in the tree.
    EXPECT_EQ(reused(4, 3), 0U);
    EXPECT_EQ(reused(3, 3), 0U);
    EXPECT_EQ(reused(5, 3), 0U);

    // Nor does one wait for another's rows, which its time would show.
    EXPECT_OK(submit(prompt, {.max_new_tokens = 1, .cache_scope = 6}));
    EXPECT_OK(submit(prompt, {.max_new_tokens = 1, .cache_scope = 7}));
    step();
    EXPECT_EQ(info().waiting_requests, 0U);
    drain();
    EXPECT_EQ(results[latest].ending.reused_tokens, 0U);
  }
}

TEST_F(State, IsCountedInTheBudget) {
  constexpr uint64_t Page = fake::PagedBackend::PageBytes;
  EXPECT_OK(startPaged({0}, {.kv_cache_bytes = 1600}));
  EXPECT_EQ(info().state_slots, 8U);
  EXPECT_EQ(info().kv_blocks, 800 / Page);
  EXPECT_TRUE(refused(startPaged({0}, {.kv_cache_bytes = 200 + Page - 1}), "recurrent states"));
}

TEST_F(State, RequestsWaitForOne) {
  EXPECT_OK(startPaged({0}, {.kv_cache_bytes = 800}));
  for (int32_t token = 0; token < 5; ++token)
    EXPECT_OK(submit({token}, {.max_new_tokens = 4}));
  step();
  EXPECT_EQ(info().waiting_requests, 3U);
  drain();
  EXPECT_EQ(results[latest].tokens, greedyAfter({4}, 4));
}

} // namespace
