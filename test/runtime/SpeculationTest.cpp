// What the drafters guess, and what `auto` makes of them. TrafficTest.cpp shows that no token
// changes.
#include "runtime/engine/drafters/PromptLookup.h"
#include "test/runtime/ApiFixture.h"

#include <numeric>

using namespace ingot;
using namespace ingot::test;

namespace {

Ids counting(int32_t first, size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

class Lookup : public testing::Test {
protected:
  Ids guessesAfter(const Ids &text, size_t count) {
    if (!track)
      track = drafter.follow({.tokens = text}, {});
    track->update(text);
    Track *const only = track.get();
    for (; count > 0; --count)
      drafter.guess({&only, 1});
    return track->guesses;
  }

  PromptLookup drafter;
  std::unique_ptr<Track> track;
};

TEST_F(Lookup, GuessesWhatFollowedTheLongestMatch) {
  const Ids prompt = joined(counting(0, 40), {19, 20, 77});
  EXPECT_EQ(guessesAfter(prompt, 3), Ids());
  EXPECT_EQ(guessesAfter(joined(prompt, counting(1, 20)), 3), counting(21, 3));
  EXPECT_GT(track->chances.back(), 0.8F);
}

TEST_F(Lookup, ContinuesARepeatingPattern) {
  EXPECT_EQ(guessesAfter({0, 1, 0, 1, 0, 1}, 3), (Ids{0, 1, 0}));
}

TEST(StepTimes, LearnsWhatRowsCostWhileTheLevelDrifts) {
  for (const double rowShare : {0.08, 0.5}) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> noise(0, 0.1);
    const auto shape = [&](double rows) { return std::hypot(1, rows * rowShare); };
    StepTimes times;
    for (int step = 0; step < 300; ++step) {
      const size_t rows = 1 + random() % 8;
      times.record(rows, (3 + step * 0.01) * shape(static_cast<double>(rows)) * noise(random));
    }
    EXPECT_NEAR(times.seconds(1) / (6 * shape(1)), 1, 0.15);
    EXPECT_NEAR(times.seconds(8) / times.seconds(1) / (shape(8) / shape(1)), 1, 0.1);
  }
}

/// Times are the fake model's own, in which a plain step takes 1.
class Speculating : public Api {
protected:
  void startWithDraft(uint32_t wrongPercent, double draftSeconds = 0.05, double rowSeconds = 0.2) {
    adjust = [=, this](fake::PagedBackend &model) {
      model.rowSeconds = rowSeconds;
      model.draft = draftWith(model.shape(), wrongPercent);
      model.draft->leastSeconds = draftSeconds;
      model.draft->rowSeconds = draftSeconds / 5;
      draft = model.draft.get();
    };
    EXPECT_OK(startPaged({0}));
  }

  /// A step of the head takes a tenth of the model's.
  void startWithHead(uint32_t wrongPercent) {
    adjust = [=, this](fake::PagedBackend &model) {
      model.rowSeconds = 0.2;
      fake::PagedBackend &head = model.addHead(model.shape().maxRows);
      head.wrongPercent = wrongPercent;
      head.leastSeconds = 0.1;
      head.rowSeconds = 0.005;
      draft = &head;
    };
    EXPECT_OK(startPaged({0}));
  }

  /// The temperature keeps the text from repeating itself, so that the lookup has nothing to find.
  static IngotRequestOptions fresh(uint32_t speculate, uint32_t tokens = 200) {
    return {.flags = INGOT_REQUEST_NO_REUSE,
            .max_new_tokens = tokens,
            .speculate = speculate,
            .temperature = 30,
            .logit_biases = &NoPoison,
            .logit_bias_count = 1};
  }

  /// Over plain decoding, which must give the same tokens.
  double gainOf(IngotRequestOptions options, size_t promptLength = 10) {
    const auto timed = [&] {
      const double start = paged->now();
      const Ids tokens = run(randomIds(promptLength, 1), options).tokens;
      EXPECT_EQ(tokens.size(), options.max_new_tokens);
      return std::pair(paged->now() - start, tokens);
    };
    const auto [seconds, tokens] = timed();
    options.speculate = INGOT_SPECULATE_OFF;
    const auto [plainSeconds, plainTokens] = timed();
    EXPECT_EQ(tokens, plainTokens);
    return plainSeconds / seconds;
  }

  static constexpr IngotLogitBias NoPoison{fake::PoisonToken, -1e6F};
  const fake::PagedBackend *draft = nullptr;
};

TEST_F(Speculating, TheModelAsItsOwnDraftIsAlwaysRight) {
  startWithDraft(0);
  for (const uint32_t flags : {0U, uint32_t{INGOT_REQUEST_GUMBEL}}) {
    IngotRequestOptions options = fresh(INGOT_SPECULATE_DRAFT);
    options.flags |= flags;
    options.top_p = 0.9F;
    options.frequency_penalty = 2;
    const IngotEvent ending = run(randomIds(10, 1), options).ending;
    EXPECT_EQ(ending.accepted_tokens, ending.drafted_tokens);
    EXPECT_GT(ending.accepted_tokens, 130U);
    EXPECT_EQ(steps, 200 - ending.accepted_tokens);
  }
}

TEST_F(Speculating, AutoUsesAGoodDraft) {
  startWithDraft(0);
  EXPECT_GT(gainOf(fresh(INGOT_SPECULATE_AUTO)), 2.5);
}

TEST_F(Speculating, AutoUsesTheLookupWhereTheDraftIsUseless) {
  startWithDraft(100);
  EXPECT_GT(gainOf({.max_new_tokens = 200, .speculate = INGOT_SPECULATE_AUTO}), 1.3);
}

TEST_F(Speculating, AutoLosesLittleToAUselessDraft) {
  startWithDraft(100);
  IngotRequestOptions options = fresh(INGOT_SPECULATE_AUTO);
  options.temperature = 0;
  options.frequency_penalty = 20;
  EXPECT_GT(gainOf(options), 0.97);
}

TEST_F(Speculating, AutoLosesLittleToASlowDraftOrToDearRows) {
  startWithDraft(0, /*draftSeconds=*/1.2);
  EXPECT_GT(gainOf(fresh(INGOT_SPECULATE_AUTO, 400)), 0.97);
  startWithDraft(30, 0.05, /*rowSeconds=*/1);
  EXPECT_GT(gainOf(fresh(INGOT_SPECULATE_AUTO, 400)), 0.95);
}

TEST_F(Speculating, AShortReplyToALongPromptDoesWithoutTheDraft) {
  startWithDraft(0);
  run(randomIds(1000, 1), fresh(INGOT_SPECULATE_AUTO, 5));
  EXPECT_EQ(draft->rowsRun, 0U);
  run(randomIds(1000, 1), fresh(INGOT_SPECULATE_AUTO, 150));
  EXPECT_GT(draft->rowsRun, 1000U);
}

TEST_F(Speculating, TheDraftKeepsAChatsEarlierTurns) {
  startWithDraft(0);
  IngotRequestOptions options = fresh(INGOT_SPECULATE_DRAFT, 20);
  options.flags = 0;
  const Ids first = randomIds(100, 1);
  const Ids reply = run(first, options).tokens;
  const size_t before = draft->rowsRun;
  run(joined(joined(first, reply), randomIds(5, 2)), options);
  EXPECT_LT(draft->rowsRun - before, 40U);
}

TEST_F(Speculating, AutoUsesAGoodHeadAndLosesLittleToAUselessOne) {
  startWithHead(0);
  EXPECT_GT(gainOf(fresh(INGOT_SPECULATE_AUTO)), 2.5);
  EXPECT_EQ(draft->rowsWithout, 0U);
  startWithHead(100);
  IngotRequestOptions options = fresh(INGOT_SPECULATE_AUTO, 400);
  options.temperature = 0;
  options.frequency_penalty = 20;
  EXPECT_GT(gainOf(options), 0.97);
}

TEST_F(Speculating, AHeadCostsNoReuseAndKeepsEarlierTurns) {
  IngotRequestOptions options = fresh(INGOT_SPECULATE_DRAFT, 20);
  options.flags = 0;
  for (const uint64_t bytes : {0, 8}) {
    stateBytes = bytes;
    for (size_t length = 31; length <= 65; ++length) {
      const auto reusedOfSecond = [&](uint32_t speculate) {
        startWithHead(0);
        options.speculate = speculate;
        run(randomIds(length, 1), options);
        return run(randomIds(length, 1), options).ending.reused_tokens;
      };
      const uint32_t plain = reusedOfSecond(INGOT_SPECULATE_OFF);
      EXPECT_GE(reusedOfSecond(INGOT_SPECULATE_DRAFT), plain);
      EXPECT_GT(plain, 0U);
      EXPECT_LE(draft->rowsWithout, 1U);
    }
  }
}

TEST_F(Speculating, AHeadThatMissedALongPrefixStartsAfterIt) {
  startWithHead(0);
  run(randomIds(1000, 1), {.max_new_tokens = 1});
  IngotRequestOptions options = fresh(INGOT_SPECULATE_DRAFT, 20);
  options.flags = 0;
  EXPECT_GT(run(joined(randomIds(1000, 1), {1, 2, 3}), options).ending.drafted_tokens, 0U);
  EXPECT_LT(draft->rowsRun, 150U);
}

TEST_F(Speculating, AutoIsOffWhereBatchesChangeLogits) {
  adjust = [](fake::PagedBackend &model) { model.invariant = 0; };
  EXPECT_OK(startPaged({0}));
  const auto drafted = [&](uint32_t kind) {
    return run(randomIds(10, 1), {.max_new_tokens = 100, .speculate = kind}).ending.drafted_tokens;
  };
  EXPECT_EQ(drafted(INGOT_SPECULATE_AUTO), 0U);
  EXPECT_GT(drafted(INGOT_SPECULATE_LOOKUP), 0U);
}

TEST_F(Speculating, DraftsKeepAStepWithinTheRowsThatGiveEqualBits) {
  const auto drafted = [&](size_t rows) {
    adjust = [=](fake::PagedBackend &model) { model.invariant = rows; };
    EXPECT_OK(startPaged({0}));
    return run(randomIds(10, 1), {.max_new_tokens = 100, .speculate = INGOT_SPECULATE_LOOKUP})
        .ending.drafted_tokens;
  };
  EXPECT_EQ(drafted(1), 0U);
  EXPECT_GT(drafted(2), 0U);
}

TEST_F(Speculating, TheLookupHardlyDraftsWhereMatchesMislead) {
  EXPECT_OK(startPaged({0}));
  EXPECT_LT(run(randomIds(10, 1), fresh(INGOT_SPECULATE_LOOKUP, 1000)).ending.drafted_tokens, 120U);
}

TEST_F(Speculating, ADraftThatIsNotThereIsRefused) {
  EXPECT_OK(startPaged({0}));
  EXPECT_EQ(submit({1}, {.speculate = INGOT_SPECULATE_DRAFT}), INGOT_UNSUPPORTED);
}

TEST_F(Speculating, BothCachesShareTheBudget) {
  startWithDraft(0);
  EXPECT_OK(startPaged({0}, {.kv_cache_bytes = 20 * fake::PagedBackend::PageBytes}));
  EXPECT_EQ(info().kv_blocks, 10U);
  EXPECT_TRUE(refused(startPaged({0}, {.kv_cache_bytes = fake::PagedBackend::PageBytes}),
                      "for the draft model"));
}

} // namespace
