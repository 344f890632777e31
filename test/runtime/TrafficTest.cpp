#include "runtime/engine/Sampler.h"
#include "test/runtime/ApiFixture.h"
#include "test/runtime/FakeAssistant.h"

using namespace ingot;
using namespace ingot::test;

namespace {

/// The allocation of this thread that is to fail, counted from now; 0 is none.
thread_local size_t allocationsToFailure = 0;

/// Seeded requests that share, score, speculate, follow on from each other and are cancelled.
class Traffic : public Api {
protected:
  uint32_t below(uint32_t bound) { return static_cast<uint32_t>(random() % bound); }

  IngotEngineOptions drawOptions(size_t pools) {
    return {.threads = 1,
            .kv_cache_bytes = (6 + below(18)) * pools * 16,
            .batch_rows = 2 + below(15),
            .prefix_cache_bytes = below(3) * pools * 100};
  }

  IngotStatus startWithWindows() {
    std::vector<uint32_t> windows = {below(2) == 0 ? 0 : 2 + below(12)};
    for (uint32_t more = below(3); more > 0; --more)
      windows.push_back(below(11));
    return startPaged(windows, drawOptions(windows.size()), 128);
  }

  /// The draft has windows, a context, a batch and padding of its own.
  IngotStatus startWithDraft(uint32_t wrongPercent) {
    adjust = [this, wrongPercent](fake::PagedBackend &model) {
      ModelShape shape = fake::PagedBackend::shapeWith({below(2) == 0 ? 0 : 2 + below(12)},
                                                       below(3) == 0 ? 30 : 128, 2 + below(15));
      shape.vocabSize += below(7) - 3;
      shape.stateBytes = stateBytes != 0 && below(2) == 0 ? stateBytes : 0;
      model.draft = draftWith(shape, wrongPercent);
    };
    speculationKinds = 4;
    return startWithWindows();
  }

  /// With its own drafter, and sometimes with a recurrent state.
  IngotStatus startWithHead(uint32_t wrongPercent) {
    stateBytes = below(2) == 0 ? 0 : 1 + below(24);
    adjust = [this, wrongPercent](fake::PagedBackend &model) {
      model.addHead(2 + below(15)).wrongPercent = wrongPercent;
    };
    speculationKinds = 4;
    const std::vector<uint32_t> windows = {below(2) == 0 ? 0 : 2 + below(12)};
    IngotEngineOptions options = drawOptions(1);
    options.kv_cache_bytes *= 3;
    return startPaged(windows, options, 128);
  }

  IngotStatus startWithAssistant(uint32_t wrongPercent) {
    stateBytes = 0;
    adjust = [wrongPercent](fake::PagedBackend &model) {
      model.assistant = std::make_unique<fake::FakeAssistant>(model, wrongPercent);
    };
    speculationKinds = 4;
    return startWithWindows();
  }

  Ids drawPrompt() {
    Ids prompt = randomIds(1 + below(20), below(2));
    if (!prompts.empty() && below(3) == 0) {
      const auto &[id, earlier] = *std::next(prompts.begin(), below(prompts.size()));
      prompt = joined(earlier, results[id].tokens);
      prompt.resize(prompt.size() - below(std::min<size_t>(prompt.size(), 7)));
    }
    prompt = joined(prompt, randomIds(below(6), below(3)));
    prompt.resize(std::min<size_t>(prompt.size(), info().max_positions));
    return prompt;
  }

  /// With `starving`, one allocation fails in many of the calls.
  void play(bool starving) {
    const auto call = [&](auto function) {
      allocationsToFailure = starving && below(4) == 0 ? 1 + below(1U << below(7)) : 0;
      const IngotStatus status = function();
      allocationsToFailure = 0;
      return status;
    };
    results.clear();
    prompts.clear();
    for (int i = 0; i < 30 && !HasFailure(); ++i) {
      const Ids prompt = drawPrompt();
      const uint32_t flags = (below(4) == 0 ? INGOT_REQUEST_SCORE : INGOT_REQUEST_TOKEN_LOGITS) |
                             (below(5) == 0 ? INGOT_REQUEST_NO_REUSE : 0) |
                             (below(3) == 0 ? INGOT_REQUEST_GUMBEL : 0);
      const IngotRequestOptions options{.flags = flags,
                                        .seed = below(2),
                                        .max_new_tokens = 1 + below(30),
                                        .speculate = below(speculationKinds),
                                        .temperature = below(3) == 0 ? 0 : 1.0F,
                                        .top_p = below(2) == 0 ? 0 : 0.8F,
                                        .group = below(3)};
      const uint32_t before = info().unfinished_requests;
      if (const IngotStatus status = call([&] { return submit(prompt, options); });
          status == INGOT_OK) {
        prompts[latest] = prompt;
        samplings[latest] = {.temperature = options.temperature,
                             .topP = options.top_p,
                             .seed = options.seed,
                             .usesGumbel = (flags & INGOT_REQUEST_GUMBEL) != 0};
      } else {
        ASSERT_TRUE(starving && status == INGOT_OUT_OF_MEMORY) << ingot_last_error();
        ASSERT_EQ(info().unfinished_requests, before);
      }
      for (uint32_t count = below(5); count > 0; --count) {
        ASSERT_EQ(call([&] { return ingot_engine_step(engine); }), INGOT_OK) << ingot_last_error();
        readEvents();
      }
      if (below(6) == 0 && !prompts.empty()) {
        const uint64_t id = 1 + below(latest);
        EXPECT_OK(call([&] { return ingot_engine_cancel(engine, id); }));
        cancelled.insert(id);
      }
    }
    drain();
    preemptions += info().preemptions;
    checkResults();
  }

  void checkResults() {
    for (const auto &[id, prompt] : prompts) {
      const Result &result = results[id];
      const Ids all = joined(prompt, result.tokens);
      const size_t first = result.tokens.empty() ? 1 : prompt.size();
      for (size_t i = 0; i < result.logits.size(); ++i)
        ASSERT_EQ(result.logits[i], fake::logitsAfter(std::span(all).first(first + i)));
      for (size_t i = 0; i < result.tokens.size(); ++i)
        ASSERT_EQ(
            result.tokens[i],
            Sampler().sample(result.logits[i], std::span(all).first(first + i), samplings[id]));
      EXPECT_TRUE(result.ending.kind != 0 || cancelled.contains(id));
      if (result.ending.finish_reason == INGOT_FINISH_ERROR) {
        EXPECT_TRUE(std::strstr(result.ending.message, "out of memory"));
        ++failed;
      } else if (result.ending.kind != 0) {
        EXPECT_EQ(result.logits.size(), result.tokens.empty() ? all.size() : result.tokens.size());
        ++completed;
      }
      reused += result.ending.reused_tokens;
      accepted += result.ending.accepted_tokens;
      rejected += result.ending.drafted_tokens - result.ending.accepted_tokens;
      filledContexts += result.ending.finish_reason == INGOT_FINISH_CONTEXT ? 1 : 0;
    }
    cancelled.clear();
  }

  void forSeeds(unsigned count, const std::function<void()> &body) {
    for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      random.seed(seed);
      body();
    }
  }

  std::mt19937 random;
  std::map<uint64_t, Ids> prompts;
  std::map<uint64_t, SamplingOptions> samplings;
  std::set<uint64_t> cancelled;
  uint32_t speculationKinds = 2;
  uint64_t preemptions = 0;
  size_t reused = 0;
  size_t accepted = 0;
  size_t rejected = 0;
  size_t filledContexts = 0;
  size_t completed = 0;
  size_t failed = 0;
};

/// The fake model's logits depend on every token in the cache, so a block that is lost, stale or
/// wrongly shared shows.
TEST_F(Traffic, ChangesNoLogitAndLosesNoBlock) {
  forSeeds(24, [&] {
    EXPECT_OK(start({}, drawOptions(1)));
    play(false);
  });
  EXPECT_GT(preemptions, 50U);
  EXPECT_GT(reused, 1000U);
  EXPECT_EQ(failed, 0U);
}

TEST_F(Traffic, DoesNeitherWithWindows) {
  forSeeds(150, [&] {
    EXPECT_OK(startWithWindows());
    play(false);
  });
  EXPECT_GT(preemptions, 250U);
  EXPECT_GT(reused, 5000U);
  EXPECT_GT(accepted, 500U);
  EXPECT_EQ(failed, 0U);
}

/// The model as its own draft, one that is often wrong, and a random one.
TEST_F(Traffic, NoDraftChangesAToken) {
  for (const uint32_t wrongPercent : {0, 30, 100})
    forSeeds(60, [&] {
      EXPECT_OK(startWithDraft(wrongPercent));
      play(false);
    });
  EXPECT_GT(preemptions, 250U);
  EXPECT_GT(accepted, 2000U);
  EXPECT_GT(rejected, 1000U);
  EXPECT_GT(filledContexts, 100U);
  EXPECT_EQ(failed, 0U);
}

/// The fake head fails if it is fed another row's state, or still reads one that it guessed.
TEST_F(Traffic, NoHeadChangesAToken) {
  for (const uint32_t wrongPercent : {0, 30, 100})
    forSeeds(60, [&] {
      EXPECT_OK(startWithHead(wrongPercent));
      play(false);
    });
  EXPECT_GT(preemptions, 50U);
  EXPECT_GT(reused, 2000U);
  EXPECT_GT(accepted, 2000U);
  EXPECT_GT(rejected, 1000U);
  EXPECT_EQ(failed, 0U);
}

TEST_F(Traffic, NoAssistantChangesATokenOrReadsALostPage) {
  for (const uint32_t wrongPercent : {0, 30, 100})
    forSeeds(60, [&] {
      EXPECT_OK(startWithAssistant(wrongPercent));
      play(false);
    });
  EXPECT_GT(preemptions, 250U);
  EXPECT_GT(reused, 2000U);
  EXPECT_GT(accepted, 2000U);
  EXPECT_GT(rejected, 1000U);
  EXPECT_EQ(failed, 0U);
}

TEST_F(Traffic, GivesNoRequestTheStateOfAnother) {
  forSeeds(150, [&] {
    stateBytes = 1 + below(24);
    EXPECT_OK(below(2) == 0 ? startWithWindows() : startWithDraft(30));
    play(false);
  });
  EXPECT_GT(preemptions, 100U);
  EXPECT_GT(reused, 2000U);
  EXPECT_GT(accepted, 500U);
  EXPECT_GT(rejected, 200U);
  EXPECT_EQ(failed, 0U);
}

TEST_F(Traffic, AFailedAllocationCostsOneCallOrRequest) {
  forSeeds(75, [&] {
    EXPECT_OK(startWithWindows());
    play(true);
  });
  forSeeds(75, [&] {
    EXPECT_OK(startWithDraft(30));
    play(true);
  });
  forSeeds(75, [&] {
    stateBytes = 1 + below(24);
    EXPECT_OK(startWithDraft(30));
    play(true);
  });
  forSeeds(75, [&] {
    EXPECT_OK(startWithHead(30));
    play(true);
  });
  forSeeds(75, [&] {
    EXPECT_OK(startWithAssistant(30));
    play(true);
  });
  EXPECT_GT(failed, 250U);
  EXPECT_GT(completed, 1500U);
}

} // namespace

// The linker sends this program's calls of `operator new` here. Replacing the operator itself would
// collide with the sanitizers' own.
void *realNew(size_t size) __asm__("__real__Znwm");
void *failingNew(size_t size) __asm__("__wrap__Znwm"); // NOLINT(misc-use-internal-linkage)

void *failingNew(size_t size) {
  if (allocationsToFailure == 0)
    return realNew(size);
  if (--allocationsToFailure == 0)
    throw std::bad_alloc();
  return realNew(size);
}
