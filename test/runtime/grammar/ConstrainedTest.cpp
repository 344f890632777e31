// Grammars in the engine, through the C API.
#include "runtime/api/HostedModel.h"
#include "runtime/engine/Sampler.h"
#include "test/runtime/text/Fixtures.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

namespace ingot::testing {
namespace {

/// Its logits depend on the latest token alone, so it repeats itself and drafts succeed.
class Bigrams : public Backend {
public:
  explicit Bigrams(ModelShape shape) : modelShape(std::move(shape)) {}
  ModelShape shape() const override { return modelShape; }
  void reserveCache(uint32_t) override {}
  void run(const Batch &given) override { batch = given; }
  std::span<const float> outputIn(size_t, size_t index, RowBuffer &) override {
    std::minstd_rand random(batch.tokens[batch.wanted[index]] + 1);
    row.resize(modelShape.vocabSize);
    std::ranges::generate(row, [&] { return static_cast<float>(random() % 1000) / 100; });
    return row;
  }

private:
  ModelShape modelShape;
  Batch batch;
  std::vector<float> row;
};

template <typename Object>
using Handle = std::unique_ptr<Object, void (*)(Object *)>;

class Constrained : public ::testing::Test {
protected:
  Handle<IngotModel> openModel(std::vector<int32_t> stopIds) const {
    const ModelShape shape{static_cast<uint32_t>(tokenizer.vocabSize() + 5), 1024, 64, 16, 16};
    return {
        openHostedModel({.name = "bigrams",
                         .shape = shape,
                         .makeBackend = [=](unsigned) { return std::make_unique<Bigrams>(shape); },
                         .tokenizer = blob,
                         .stopIds = std::move(stopIds)},
                        nullptr),
        ingot_model_close};
  }

  /// The text of the reply; `ending` gets its last event.
  std::string reply(const char *schema, IngotRequestOptions options,
                    std::string_view prompt = "a") {
    IngotEngine *engine = nullptr;
    IngotGrammar *grammar = nullptr;
    EXPECT_EQ(ingot_engine_create(model.get(), nullptr, &engine), INGOT_OK);
    EXPECT_EQ(ingot_grammar_from_schema(model.get(), schema, std::strlen(schema), &grammar),
              INGOT_OK);
    options.size = sizeof options;
    options.grammar = grammar;
    const Ids ids = tokenizer.encode(prompt);
    uint64_t request = 0;
    EXPECT_EQ(ingot_engine_submit(engine, ids.data(), ids.size(), &options, &request), INGOT_OK);
    ingot_grammar_destroy(grammar);
    Ids tokens;
    for (ending = {.size = sizeof ending}; ending.kind != INGOT_EVENT_FINISHED && !HasFailure();) {
      if (ending.kind == INGOT_EVENT_NONE)
        ingot_engine_step(engine);
      EXPECT_EQ(ingot_engine_next_event(engine, &ending), INGOT_OK);
      if (ending.kind == INGOT_EVENT_TOKEN)
        tokens.push_back(ending.token);
    }
    IngotEvent later{.size = sizeof later};
    ingot_engine_next_event(engine, &later);
    EXPECT_EQ(later.kind, INGOT_EVENT_NONE);
    ingot_engine_destroy(engine);
    return tokenizer.decode(tokens);
  }

  const std::string blob = compileTokenizer(tokenizerFile("qwen.json"), "qwen.json");
  const Tokenizer tokenizer{blob};
  const int32_t stop = tokenizer.findAddedToken("<|im_end|>").value();
  Handle<IngotModel> model = openModel({stop});
  IngotEvent ending{};
};

TEST_F(Constrained, AReplyStopsWhereItIsComplete) {
  for (const uint32_t flags : {0U, uint32_t{INGOT_REQUEST_IGNORE_STOP}}) {
    EXPECT_EQ(reply(R"({"const": "yes"})", {.flags = flags, .temperature = 1e38F}), R"("yes")");
    EXPECT_EQ(ending.finish_reason, INGOT_FINISH_STOP);
    EXPECT_EQ(ending.token, stop);
  }
  model = openModel({});
  EXPECT_EQ(reply(R"({"const": "yes"})", {}), R"("yes")");
  EXPECT_EQ(ending.finish_reason, INGOT_FINISH_STOP);
  EXPECT_EQ(ending.token, -1);
}

TEST_F(Constrained, AModelThatPrefersSpacesStillEnds) {
  std::vector<IngotLogitBias> biases;
  for (int32_t id = 0; id < tokenizer.vocabSize(); ++id)
    if (tokenizer.piece(id).find_first_not_of(" \n\t") == std::string_view::npos)
      biases.push_back({id, 100});
  std::string text = reply(
      R"({"properties": {"a": {"const": true}}, "required": ["a"]})",
      {.max_new_tokens = 80, .logit_biases = biases.data(), .logit_bias_count = biases.size()});
  EXPECT_EQ(ending.finish_reason, INGOT_FINISH_STOP);
  EXPECT_GT(std::erase_if(text, [](char c) { return c <= ' '; }), 0U);
  EXPECT_EQ(text, R"({"a":true})");
}

TEST_F(Constrained, SpeculationChangesNoToken) {
  const char *schema = R"({"items": {"enum": ["alpha", "beta"]}, "minItems": 30, "maxItems": 30})";
  for (const float temperature : {0.0F, 0.3F}) {
    const std::string plain = reply(schema, {.seed = 1, .temperature = temperature});
    EXPECT_EQ(
        reply(schema, {.seed = 1, .speculate = INGOT_SPECULATE_LOOKUP, .temperature = temperature}),
        plain);
    EXPECT_GT(ending.accepted_tokens, 20U);
    EXPECT_GT(ending.drafted_tokens, ending.accepted_tokens);
    EXPECT_EQ(ending.finish_reason, INGOT_FINISH_STOP);
  }
}

TEST_F(Constrained, ADraftMayRunPastTheEnd) {
  const char *schema = R"({"const": 1234567})";
  EXPECT_EQ(reply(schema, {.speculate = INGOT_SPECULATE_LOOKUP}, repeat("1234567", 20)), "1234567");
  EXPECT_GT(ending.drafted_tokens, ending.accepted_tokens);
  EXPECT_GT(ending.accepted_tokens, 0U);
  EXPECT_EQ(ending.finish_reason, INGOT_FINISH_STOP);
}

TEST_F(Constrained, AGrammarBelongsToItsModel) {
  IngotGrammar *grammar = nullptr;
  IngotEngine *engine = nullptr;
  ASSERT_EQ(ingot_grammar_from_schema(openModel({}).get(), nullptr, 0, &grammar), INGOT_OK);
  ASSERT_EQ(ingot_engine_create(model.get(), nullptr, &engine), INGOT_OK);
  const IngotRequestOptions options{.size = sizeof options, .grammar = grammar};
  uint64_t request = 0;
  EXPECT_NE(ingot_engine_submit(engine, &stop, 1, &options, &request), INGOT_OK);
  EXPECT_TRUE(std::strstr(ingot_last_error(), "another model"));
  ingot_grammar_destroy(grammar);
  ingot_engine_destroy(engine);
}

TEST(Mask, AppliesBeforeTopKAndAtAnyTemperature) {
  std::vector<float> logits(70);
  for (size_t id = 0; id < logits.size(); ++id)
    logits[id] = static_cast<float>(id);
  // Tokens 3, 32 to 63 and 65. The bits past the vocabulary mean nothing.
  const std::vector<uint32_t> mask = {8, UINT32_MAX, 0xFFFFFFC2};
  Sampler sampler;
  const auto drawn = [&](SamplingOptions options) {
    std::set<int32_t> ids;
    for (options.seed = 0; options.seed < 500; ++options.seed)
      ids.insert(sampler.sample(logits, {}, options, mask).value());
    return ids;
  };
  EXPECT_EQ(drawn({}), std::set{65});
  EXPECT_EQ(drawn({.temperature = 100, .topK = 3}), (std::set{62, 63, 65}));
  const std::set<int32_t> all = drawn({.temperature = 1e38F});
  EXPECT_EQ(all.size(), 34U);
  EXPECT_EQ(std::pair(*all.begin(), *std::next(all.begin())), std::pair(3, 32));
}

} // namespace
} // namespace ingot::testing
