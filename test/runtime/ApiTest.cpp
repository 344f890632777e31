#include "runtime/cache/MemoryBudget.h"
#include "runtime/host/HostMemory.h"
#include "test/runtime/ApiFixture.h"

using namespace ingot;
using namespace ingot::test;

namespace {

TEST_F(Api, GeneratesAndScoresAlikeForAnyThreadsAndBatches) {
  const Ids prompt = randomIds(37, 1);
  for (const uint32_t threads : {1, 2, 3})
    for (const uint32_t rows : {1, 7, 512}) {
      EXPECT_OK(start({.logitsType = INGOT_F16}, {.threads = threads, .batch_rows = rows}));
      const Result made = run(prompt, {.flags = INGOT_REQUEST_TOKEN_LOGITS, .max_new_tokens = 9});
      EXPECT_EQ(made.tokens, greedyAfter(prompt, 9));
      EXPECT_EQ(made.logits.at(0), fake::logitsAfter(prompt));
      EXPECT_EQ(made.ending.finish_reason, INGOT_FINISH_LENGTH);
      const Result scored = run(prompt, {.flags = INGOT_REQUEST_SCORE});
      EXPECT_EQ(steps, 36 / std::min<size_t>(rows, fake::MaxRows) + 1);
      ASSERT_EQ(scored.logits.size(), prompt.size());
      for (size_t i = 0; i < prompt.size(); ++i)
        EXPECT_EQ(scored.logits[i], fake::logitsAfter(std::span(prompt).first(i + 1)));
    }
}

TEST_F(Api, StopsCleanlyAtTheEndOfTheContext) {
  EXPECT_OK(start({.contextLength = 16}));
  for (const size_t length : {15, 16}) {
    const Result result = run(randomIds(length, 1), {.speculate = INGOT_SPECULATE_LOOKUP});
    EXPECT_EQ(result.tokens, greedyAfter(randomIds(length, 1), 17 - length));
    EXPECT_EQ(result.ending.finish_reason, INGOT_FINISH_CONTEXT);
  }
  EXPECT_TRUE(refused(submit(randomIds(17, 1)), "17 tokens, but the model's context holds 16"));
}

TEST_F(Api, RefusesBadRequests) {
  EXPECT_OK(start());
  EXPECT_TRUE(refused(submit({}), "empty"));
  EXPECT_TRUE(refused(submit({1, 50}), "position 1 is 50, but the vocabulary has the ids 0 to 49"));
  EXPECT_TRUE(refused(submit({-1}), "is -1"));
  EXPECT_TRUE(refused(submit({1}, {.top_p = 2}), "top-p must be between 0 and 1"));
  EXPECT_TRUE(refused(submit({1}, {.flags = 1024}), "flags 1024"));
  EXPECT_TRUE(refused(submit({1}, {.speculate = 9}), "speculation 9"));
  EXPECT_TRUE(refused(ingot_engine_submit(engine, nullptr, 1, nullptr, &latest), "`prompt`"));
  EXPECT_TRUE(refused(ingot_engine_step(nullptr), "`engine` is null"));
  EXPECT_EQ(info().unfinished_requests, 0U);
}

TEST_F(Api, SizesTheCacheByItsBudget) {
  EXPECT_TRUE(refused(start({}, {.kv_cache_bytes = 15}), "4 positions x 4 bytes = 16 bytes"));
  EXPECT_OK(start({}, {.threads = 1, .kv_cache_bytes = 47}));
  EXPECT_EQ(info().max_positions, 8U);
  EXPECT_TRUE(refused(submit(randomIds(9, 1)), "the KV cache holds 8"));
  EXPECT_EQ(run({1}).tokens, greedyAfter({1}, 8));
}

TEST_F(Api, HonoursEveryStopId) {
  const Ids plain = greedyAfter({1, 2}, 3);
  EXPECT_OK(start({.stopIds = {fake::PoisonToken, plain[2]}}));
  const Result result = run({1, 2});
  EXPECT_EQ(result.tokens, Ids(plain.begin(), plain.end() - 1));
  EXPECT_EQ(result.ending.finish_reason, INGOT_FINISH_STOP);
  EXPECT_EQ(result.ending.token, plain[2]);
  EXPECT_TRUE(result.logits.empty());
  const Result shown = run({1, 2}, {.flags = INGOT_REQUEST_TOKEN_LOGITS});
  ASSERT_EQ(shown.logits.size(), 3U);
  EXPECT_EQ(shown.logits[2], fake::logitsAfter(joined({1, 2}, result.tokens)));
  EXPECT_EQ(run({1, 2}, {.flags = INGOT_REQUEST_IGNORE_STOP, .max_new_tokens = 3}).tokens, plain);
}

TEST_F(Api, EndsOnlyTheRequestWhoseLogitsAreNotFinite) {
  EXPECT_OK(start());
  EXPECT_OK(submit({1, fake::PoisonToken}, {.max_new_tokens = 4}));
  EXPECT_EQ(run({2}, {.max_new_tokens = 4}).tokens, greedyAfter({2}, 4));
  EXPECT_EQ(results[1].tokens, Ids());
  ASSERT_EQ(results[1].ending.finish_reason, INGOT_FINISH_ERROR);
  EXPECT_TRUE(std::strstr(results[1].ending.message, "not finite"));
  EXPECT_TRUE(std::strstr(results[1].ending.message, R"("kv_cache": "fp32")"));
}

TEST_F(Api, ReusesTheCachedPrefix) {
  EXPECT_OK(start());
  const Ids first = randomIds(10, 1);
  const Ids second = joined(joined(first, run(first, {.max_new_tokens = 5}).tokens), {7, 8});
  const Ids edited = joined(Ids(first.begin(), first.begin() + 6), {(first[6] + 1) % 40, 3});
  const std::vector<std::pair<Ids, uint32_t>> turns = {{second, 14}, {second, 16}, {edited, 6}};
  for (const auto &[prompt, reused] : turns) {
    const Result result = run(prompt, {.max_new_tokens = 5});
    EXPECT_EQ(result.ending.reused_tokens, reused);
    EXPECT_EQ(result.tokens, greedyAfter(prompt, 5));
  }
}

TEST_F(Api, SeedsReplayAndZeroIsOne) {
  EXPECT_OK(start());
  const auto sampled = [&](uint64_t seed) {
    return run({1}, {.seed = seed, .max_new_tokens = 20, .temperature = 2}).tokens;
  };
  EXPECT_EQ(sampled(0), sampled(0));
  EXPECT_NE(sampled(0), sampled(1));
  EXPECT_NE(sampled(0), sampled(uint64_t{1} << 32));
}

TEST_F(Api, SpeculationSavesStepsAndChangesNothing) {
  EXPECT_OK(start({.stopIds = {40}}));
  size_t savedSteps = 0;
  size_t rejected = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    IngotRequestOptions options{.seed = seed, .max_new_tokens = 60 + seed};
    options.temperature = seed % 2 ? 0.8F : 0;
    options.repeat_penalty = seed % 3 ? 1 : 1.2F;
    const Result plain = run(randomIds(8, seed), options);
    const size_t plainSteps = steps;
    options.speculate = INGOT_SPECULATE_LOOKUP;
    const Result drafted = run(randomIds(8, seed), options);
    EXPECT_EQ(drafted.tokens, plain.tokens);
    EXPECT_EQ(drafted.ending.finish_reason, plain.ending.finish_reason);
    EXPECT_EQ(plainSteps - steps, drafted.ending.accepted_tokens);
    savedSteps += plainSteps - steps;
    rejected += drafted.ending.drafted_tokens - drafted.ending.accepted_tokens;
  }
  EXPECT_GT(savedSteps, 100U);
  EXPECT_GT(rejected, 10U);
}

TEST_F(Api, ARequestGivesTheSameTokensAmongOthers) {
  // The cache holds only a few at once, so requests wait, and take blocks from ended ones.
  EXPECT_OK(start({}, {.threads = 2, .kv_cache_bytes = 24 * 16, .batch_rows = 5}));
  const auto promptOf = [](uint64_t i) { return randomIds(1 + i * 7 % 23, i % 3); };
  const auto optionsOf = [](uint32_t i) {
    return IngotRequestOptions{
        .seed = i, .max_new_tokens = 1 + i * 5 % 31, .speculate = i % 2, .temperature = 1};
  };
  for (uint32_t i = 1; i <= 40; ++i) {
    EXPECT_OK(submit(promptOf(i), optionsOf(i)));
    step();
    if (i % 7 == 3)
      EXPECT_OK(ingot_engine_cancel(engine, i - 2));
  }
  drain();
  const std::map<uint64_t, Result> together = results;
  for (const auto &[i, result] : together) {
    EXPECT_OK(start());
    Ids alone = run(promptOf(i), optionsOf(i)).tokens;
    if (i % 7 == 1)
      alone.resize(result.tokens.size());
    EXPECT_EQ(result.tokens, alone) << i;
  }
  EXPECT_GE(together.size(), 34U);
}

TEST_F(Api, RunningRequestsShareTheBlocksOfAPrefix) {
  EXPECT_OK(start({}, {.threads = 1, .batch_rows = 8}));
  const Ids common = randomIds(40, 1);
  for (int32_t i = 0; i < 4; ++i)
    EXPECT_OK(submit(joined(common, {i}), {.max_new_tokens = 4}));
  for (int i = 0; i < 6; ++i)
    step();
  EXPECT_EQ(info().waiting_requests, 0U);
  EXPECT_EQ(info().kv_blocks - info().free_kv_blocks, 10U + 4);
  drain();
  for (int32_t i = 0; i < 4; ++i) {
    EXPECT_EQ(results[i + 1].tokens, greedyAfter(joined(common, {i}), 4));
    EXPECT_EQ(results[i + 1].ending.reused_tokens, i == 0 ? 0U : 40U);
  }
  EXPECT_EQ(run(common, {.flags = INGOT_REQUEST_NO_REUSE}).ending.reused_tokens, 0U);
}

TEST_F(Api, KeepsTheLatestPrefixesUpToTheirLimit) {
  EXPECT_OK(start({}, {.threads = 1, .prefix_cache_bytes = 10 * 16}));
  const auto reusedBy = [&](int32_t chat) {
    return run(joined({1, 2, 3, 4, 5, chat}, randomIds(10, 1)), {.max_new_tokens = 1})
        .ending.reused_tokens;
  };
  // They part within the second block, and none may take that from another.
  for (const int32_t chat : {0, 1, 2})
    EXPECT_EQ(reusedBy(chat), chat == 0 ? 0U : 4U);
  for (const int32_t chat : {1, 0, 2})
    EXPECT_EQ(reusedBy(chat), 15U);
  for (int32_t chat = 3; chat < 20; ++chat)
    reusedBy(chat);
  EXPECT_LE(info().reusable_kv_blocks, 10U + 4);
  EXPECT_EQ(reusedBy(18), 15U);
  EXPECT_LE(reusedBy(0), 5U);
}

TEST_F(Api, PreemptsTheYoungestAndRecomputesIt) {
  EXPECT_OK(start({}, {.threads = 1, .kv_cache_bytes = 6 * 16}));
  for (const int32_t token : {1, 2})
    EXPECT_OK(submit({token}, {.max_new_tokens = 24}));
  while (steps < 24)
    step();
  EXPECT_EQ(results[1].tokens, greedyAfter({1}, 24));
  EXPECT_EQ(results[2].tokens, greedyAfter({2}, 12));
  EXPECT_EQ(info().waiting_requests, 1U);
  drain();
  EXPECT_EQ(results[2].tokens, greedyAfter({2}, 24));
  EXPECT_EQ(info().preemptions, 1U);
}

TEST_F(Api, PenalisesGeneratedTokensAndAddsBiases) {
  EXPECT_OK(start());
  const IngotLogitBias biases[] = {{7, 5}, {9, -20}};
  Ids tokens = {7, 7, 7, 9, 3};
  const Result result = run(tokens, {.max_new_tokens = 60,
                                     .presence_penalty = 1.5,
                                     .frequency_penalty = 0.75,
                                     .logit_biases = biases,
                                     .logit_bias_count = 2});
  std::map<int32_t, float> counts;
  for (const int32_t token : result.tokens) {
    std::vector<float> logits = fake::logitsAfter(tokens);
    for (const auto [id, count] : counts)
      logits[id] -= 1.5F + 0.75F * count;
    for (const auto [id, bias] : biases)
      logits[id] += bias;
    ASSERT_EQ(token, std::ranges::max_element(logits) - logits.begin());
    tokens.push_back(token);
    ++counts[token];
  }
  const IngotLogitBias stray{50, 1};
  EXPECT_TRUE(refused(submit({1}, {.logit_biases = &stray, .logit_bias_count = 1}), "50 has a"));
  EXPECT_TRUE(refused(submit({1}, {.logit_bias_count = 1}), "`logit_biases` is null"));
  EXPECT_TRUE(refused(submit({1}, {.presence_penalty = NAN}), "must be finite"));
}

TEST_F(Api, SizesTheCacheByAShareOfMemory) {
  const ModelShape shape{.kvBlockPositions = 4, .kvBlockBytes = 16};
  EXPECT_EQ(cacheBudget(shape, {"host", 1000, 484}, 0.5, 0), 16U);
  EXPECT_EQ(cacheBudget(shape, {"host", 1000, 400}, 0.5, 64), 64U);
  EXPECT_TRUE(refused(start({}, {.memory_utilization = 1e-12}), "raise --memory-utilization"));
  EXPECT_TRUE(refused(start({}, {.memory_utilization = 1.5}), "at most 1, not 1.5"));
  EXPECT_TRUE(refused(start({}, {.kv_cache_bytes = hostMemory(), .memory_utilization = 1}),
                      "lower --kv-memory"));
}

TEST(HostMemory, IsTheTightestLimitOfEitherVersionOfCgroups) {
  const fake::Folder root;
  root.write("proc/self/cgroup", "4:memory:/docker/1f\n0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "max\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(hostMemory(root.path), uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE));
  root.write("sys/fs/cgroup/a/memory.max", "5000\n");
  EXPECT_EQ(hostMemory(root.path), 5000U);
  root.write("sys/fs/cgroup/memory/docker/1f/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(hostMemory(root.path), 4000U);
}

TEST(HostMemory, CountsThePageCacheAsAvailable) {
  const fake::Folder root;
  EXPECT_EQ(availableHostMemory(root.path), std::nullopt);
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemFree: 10 kB\nMemAvailable:    700 kB\n");
  EXPECT_EQ(availableHostMemory(root.path), 700U * 1024);
}

TEST_F(Api, CancelEndsARequestAtOnce) {
  EXPECT_OK(start());
  EXPECT_OK(submit({1}));
  EXPECT_OK(ingot_engine_step(engine));
  EXPECT_OK(ingot_engine_cancel(engine, latest));
  IngotEvent event{.size = sizeof event};
  EXPECT_OK(ingot_engine_next_event(engine, &event));
  EXPECT_EQ(event.kind, INGOT_EVENT_NONE);
  EXPECT_EQ(info().unfinished_requests, 0U);
  EXPECT_EQ(info().free_kv_blocks, 32U);
}

TEST_F(Api, ProfilesEachKindOfStage) {
  EXPECT_OK(start({}, {.threads = 2, .profile = 1}));
  run({1, 2, 3, 4}, {.max_new_tokens = 3});
  std::ostringstream table;
  IngotProfileRow row{.size = sizeof row};
  for (size_t i = 0; ingot_engine_profile(engine, i, &row) == INGOT_OK && row.phase; ++i) {
    EXPECT_GT(row.seconds, 0);
    table << row.phase << ' ' << row.stage << ' ' << row.calls << ' ' << row.bytes << ' '
          << row.macs << '\n';
  }
  // Two layers, with a window of 3: the prompt's rows attend to 1 + 2 + 3 + 3 positions.
  EXPECT_EQ(table.str(), "prefill store 2 24 180\nprefill head 1 1000 500\n"
                         "decode store 4 48 120\ndecode head 2 2000 1000\n");
}

TEST_F(Api, TakesStructsOfOtherVersions) {
  EXPECT_OK(start());
  IngotEngineInfo older{.size = offsetof(IngotEngineInfo, kv_blocks), .kv_blocks = 77};
  EXPECT_OK(ingot_engine_info(engine, &older));
  EXPECT_EQ(older.max_positions, 128U);
  EXPECT_EQ(older.kv_blocks, 77U);

  struct {
    IngotRequestOptions known;
    uint64_t added;
  } newer = {{.size = sizeof newer}, 0};
  const int32_t token = 1;
  EXPECT_OK(ingot_engine_submit(engine, &token, 1, &newer.known, &latest));
  newer.added = 1;
  EXPECT_TRUE(refused(ingot_engine_submit(engine, &token, 1, &newer.known, &latest), "not have"));
  newer.known.size = 0;
  EXPECT_TRUE(refused(ingot_engine_submit(engine, &token, 1, &newer.known, &latest), "sizeof"));
}

/// Ignores block tables, as a backend for one request at a time may.
class PlainBackend : public Backend {
public:
  ModelShape shape() const override { return {fake::VocabSize, 64, 8, 1, 1}; }
  void reserveCache(uint32_t) override {}
  void run(const Batch &batch) override {
    tokens.resize(batch.positions[0]);
    tokens = joined(tokens, batch.tokens);
    last = batch;
  }
  std::span<const float> outputIn(size_t, size_t index, RowBuffer &) override {
    row = fake::logitsAfter(std::span(tokens).first(last.positions[last.wanted[index]] + 1));
    return row;
  }

private:
  Ids tokens;
  Batch last;
  std::vector<float> row;
};

TEST_F(Api, ServesAHostedModel) {
  IngotModel *model =
      openHostedModel({.name = "plain",
                       .shape = PlainBackend().shape(),
                       .makeBackend = [](unsigned) { return std::make_unique<PlainBackend>(); }},
                      nullptr);
  IngotTokens *tokens = nullptr;
  EXPECT_TRUE(refused(ingot_tokenize(model, "a", 1, 0, &tokens), "plain has no tokenizer"));
  EXPECT_OK(adopt(model, {}));
  for (const size_t length : {20, 11})
    EXPECT_EQ(run(randomIds(length, 1), {.max_new_tokens = 30, .speculate = 1}).tokens,
              greedyAfter(randomIds(length, 1), 30));
  // Only the latest request's cache is there to reuse.
  for (const unsigned seed : {2, 1, 2})
    EXPECT_EQ(run(randomIds(9, seed), {.max_new_tokens = 3}).tokens,
              greedyAfter(randomIds(9, seed), 3));
}

} // namespace
