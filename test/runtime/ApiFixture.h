// Drives an engine through the C API, on a model whose logits the tests can work out.
#pragma once

#include "runtime/api/HostedModel.h"
#include "test/runtime/FakeModel.h"
#include "test/runtime/PagedBackend.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace ingot::test {

using Ids = std::vector<int32_t>;

#define EXPECT_OK(call) EXPECT_EQ((call), INGOT_OK) << ingot_last_error()

inline testing::AssertionResult refused(IngotStatus status, const char *reason) {
  if (status != INGOT_OK && std::strstr(ingot_last_error(), reason))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << status << ": " << ingot_last_error();
}

inline Ids randomIds(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Ids ids(count);
  for (int32_t &id : ids)
    id = static_cast<int32_t>(random() % fake::PoisonToken);
  return ids;
}

inline Ids joined(Ids first, const Ids &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Ids greedyAfter(Ids tokens, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const std::vector<float> logits = fake::logitsAfter(tokens);
    tokens.push_back(static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin()));
  }
  return {tokens.end() - static_cast<ptrdiff_t>(count), tokens.end()};
}

/// A draft that takes a twentieth of the usual model's time.
inline std::unique_ptr<fake::PagedBackend> draftWith(ModelShape shape, uint32_t wrongPercent) {
  auto draft = std::make_unique<fake::PagedBackend>(std::move(shape));
  draft->wrongPercent = wrongPercent;
  draft->leastSeconds /= 20;
  draft->rowSeconds /= 20;
  return draft;
}

struct Result {
  Ids tokens;
  std::vector<std::vector<float>> logits;
  IngotEvent ending{};
};

class Api : public testing::Test {
protected:
  void TearDown() override { ingot_engine_destroy(engine); }

  IngotStatus adopt(IngotModel *model, IngotEngineOptions options) {
    ingot_engine_destroy(std::exchange(engine, nullptr));
    options.size = sizeof options;
    const IngotStatus status = ingot_engine_create(model, &options, &engine);
    ingot_model_close(model); // The engine keeps what it needs.
    return status;
  }

  IngotStatus start(const fake::Model &fake = {}, IngotEngineOptions options = {.threads = 1}) {
    IngotModel *model = nullptr;
    EXPECT_OK(ingot_model_open(folder.write("model.so", fake.bytes()).c_str(), nullptr, &model));
    return adopt(model, options);
  }

  /// With a pool for each of the `windows`, where 0 is a full one.
  IngotStatus startPaged(const std::vector<uint32_t> &windows, IngotEngineOptions options = {},
                         uint32_t contextLength = 4096, uint32_t maxRows = fake::MaxRows) {
    ModelShape shape = fake::PagedBackend::shapeWith(windows, contextLength, maxRows);
    shape.stateBytes = stateBytes;
    const auto make = [this, shape](unsigned) {
      auto made = std::make_unique<fake::PagedBackend>(shape);
      adjust(*made);
      paged = made.get();
      return made;
    };
    results.clear();
    return adopt(openHostedModel({.name = "paged", .shape = shape, .makeBackend = make}, nullptr),
                 options);
  }

  IngotStatus submit(const Ids &prompt, IngotRequestOptions options = {}) {
    options.size = sizeof options;
    const IngotStatus status =
        ingot_engine_submit(engine, prompt.data(), prompt.size(), &options, &latest);
    results.erase(status == INGOT_OK ? latest : 0);
    return status;
  }

  IngotEngineInfo info() {
    IngotEngineInfo info{.size = sizeof info};
    EXPECT_OK(ingot_engine_info(engine, &info));
    return info;
  }

  void step() {
    ++steps;
    ASSERT_EQ(ingot_engine_step(engine), INGOT_OK) << ingot_last_error();
    readEvents();
  }

  void readEvents() {
    IngotEvent event{.size = sizeof event};
    while (ingot_engine_next_event(engine, &event) == INGOT_OK && event.kind != INGOT_EVENT_NONE) {
      Result &result = results[event.request];
      EXPECT_EQ(result.ending.kind, 0U);
      if (event.kind == INGOT_EVENT_TOKEN)
        result.tokens.push_back(event.token);
      if (event.logits)
        result.logits.emplace_back(event.logits, event.logits + fake::VocabSize);
      if (event.kind == INGOT_EVENT_FINISHED)
        result.ending = event;
    }
  }

  void drain() {
    while (info().unfinished_requests != 0 && !HasFatalFailure())
      step();
    EXPECT_EQ(info().free_kv_blocks, info().kv_blocks);
  }

  Result run(const Ids &prompt, IngotRequestOptions options = {}) {
    EXPECT_OK(submit(prompt, options));
    steps = 0;
    drain();
    return results[latest];
  }

  fake::Folder folder;
  IngotEngine *engine = nullptr;
  const fake::PagedBackend *paged = nullptr;
  /// Applied to the back end of `startPaged`.
  std::function<void(fake::PagedBackend &)> adjust = [](fake::PagedBackend &) {};
  /// Of that back end's recurrent state.
  uint64_t stateBytes = 0;
  uint64_t latest = 0;
  size_t steps = 0;
  std::map<uint64_t, Result> results;
};

} // namespace ingot::test
