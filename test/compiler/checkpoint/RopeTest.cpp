// RoPE tables and the context that goes with them, however a file spells its settings.
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

/// As in rope.txt: the amplitude, then the frequencies.
std::vector<float> tableOf(const Checkpoint &checkpoint) {
  std::vector<float> values = checkpoint.config.rope.frequencies;
  values.insert(values.begin(), checkpoint.config.rope.amplitude);
  return values;
}

/// The settings of the fixture "rope-yarn", and more.
Checkpoint yarnWith(std::string_view inner, std::string_view outer = R"("a": 0)") {
  return Scratch("llama")
      .set(concat(R"("rope_scaling": {"type": "yarn", "rope_theta": 20, "factor": 4,
                      "original_max_position_embeddings": 16, )",
                  inner, "}, ", outer))
      .read();
}

TEST(Rope, EqualsThatOfTransformers) {
  int checked = 0;
  for (const fs::directory_entry &entry : fs::directory_iterator(fixture(""))) {
    if (std::ifstream file(entry.path() / "rope.txt"); file) {
      const std::vector<float> expected(std::istream_iterator<float>(file), {});
      EXPECT_THAT(tableOf(readCheckpoint({entry})),
                  ::testing::Pointwise(::testing::FloatEq(), expected))
          << entry.path();
      ++checked;
    }
  }
  EXPECT_GT(checked, 25);
}

TEST(Rope, OldAndNewSpellingsAgree) {
  const auto table = [](const char *members) {
    return tableOf(Scratch("llama").set(members).read());
  };
  const auto expected = table(R"("rope_parameters": {"rope_theta": 500000})");
  EXPECT_NE(expected, tableOf(readFixture("llama")));
  EXPECT_EQ(expected, table(R"("rope_parameters": null, "rope_theta": 5e5)"));
  EXPECT_EQ(expected, table(R"("rope_parameters": {"rope_theta": 5e5},
                               "rope_scaling": {"type": "linear", "factor": 1})"));
}

TEST(Rope, AnOriginalContextAtTheTopBeatsTheInnerOne) {
  const char *outer = R"("original_max_position_embeddings": 16)";
  const char *inner = R"("original_max_position_embeddings": 512)";
  EXPECT_NE(tableOf(yarnWith(inner)), tableOf(readFixture("rope-yarn")));
  EXPECT_EQ(tableOf(yarnWith(inner, outer)), tableOf(readFixture("rope-yarn")));
  EXPECT_EQ(
      tableOf(Scratch("rope-llama3-8").replace("config.json", outer, inner).set(outer).read()),
      tableOf(readFixture("rope-llama3-8")));
}

TEST(Rope, KeysThatTransformersPassesOverGetANotice) {
  for (const char *key : {"attn_factor", "extrapolation_factor", "low_freq_factor"}) {
    const Checkpoint checkpoint = yarnWith(concat('"', key, R"(": 0.87)"));
    EXPECT_EQ(tableOf(checkpoint), tableOf(readFixture("rope-yarn")));
    EXPECT_THAT(checkpoint.notices, ElementsAre(HasSubstr(key)));
  }
  EXPECT_EQ(yarnWith(R"("attention_factor": 0.87)").config.rope.amplitude, 0.87F);
}

TEST(Rope, GgufAmplitudesAreThoseOfLlamaCpp) {
  const float usual = readFixture("gguf-rope-yarn").config.rope.amplitude;
  const auto with = [](const char *key, float value) {
    return Scratch("gguf-rope-yarn").addGgufKey(key, value).read();
  };
  const Checkpoint ignored = with("llama.rope.scaling.yarn_attn_factor", 0.87F);
  EXPECT_EQ(ignored.config.rope.amplitude, usual);
  EXPECT_THAT(ignored.notices, ElementsAre(HasSubstr("yarn_attn_factor")));
  EXPECT_THAT(with("llama.rope.scaling.yarn_attn_factor", usual).notices, IsEmpty());
  EXPECT_EQ(with("llama.rope.scaling.attn_factor", 0.5F).config.rope.amplitude, usual / 2);
}

TEST(Rope, YarnGivesTheScaledContext) {
  EXPECT_EQ(yarnWith(R"("factor": 16)").config.contextLength, 256);
  EXPECT_EQ(yarnWith(R"("factor": 2)").config.contextLength, 64);
  Scratch gguf("gguf-rope-yarn");
  gguf.replace("model.gguf", "llama.rope.scaling.factor", "other.rope.scaling.factor");
  EXPECT_EQ(gguf.addGgufKey("llama.rope.scaling.factor", 16).read().config.contextLength, 256);
}

TEST(Rope, LinearScalingReachesFurtherOnRequest) {
  ModelConfig config = readFixture("rope-linear-biases").config;
  EXPECT_EQ(extendContext(config, 64), std::nullopt);
  EXPECT_EQ(extendContext(config, 129), std::nullopt);
  EXPECT_EQ(config.contextLength, 64);
  EXPECT_THAT(extendContext(config, 128), Optional(HasSubstr("beyond")));
  EXPECT_EQ(config.contextLength, 128);
}

TEST(Rope, DynamicScalingIsPlainWithinTheStatedContext) {
  Checkpoint checkpoint =
      Scratch("llama").set(R"("rope_scaling": {"type": "dynamic", "factor": 2})").read();
  EXPECT_EQ(tableOf(checkpoint), tableOf(readFixture("llama")));
  EXPECT_EQ(extendContext(checkpoint.config, 65), std::nullopt);
}

TEST(Rope, TheContextEndsWhereDualChunksSetIn) {
  const auto with = [](const char *name, const char *chunks) {
    return Scratch(name)
        .set(concat(
            R"("max_position_embeddings": 64, "rope_scaling": {"type": "linear", "factor": 4},
                       "dual_chunk_attention_config": )",
            chunks))
        .read();
  };
  for (const char *name : {"qwen2", "qwen3", "qwen3-moe"}) {
    Checkpoint cut = with(name, R"({"chunk_size": 48, "original_max_position_embeddings": 40})");
    EXPECT_EQ(cut.config.contextLength, 40);
    EXPECT_THAT(cut.notices, ElementsAre(HasSubstr("dual_chunk_attention_config")));
    EXPECT_EQ(extendContext(cut.config, 41), std::nullopt);
  }
  EXPECT_THAT(with("qwen2", R"({"chunk_size": 64})").notices, IsEmpty());
}

} // namespace
} // namespace ingot::testing
