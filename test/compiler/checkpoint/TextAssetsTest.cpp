// Stops, templates and sampling defaults, as checkpoints store them.
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename T>
std::string bytesOf(T value) {
  return {reinterpret_cast<const char *>(&value), sizeof value};
}

/// A GGUF file that keys can be added to.
class Gguf : public Scratch {
public:
  Gguf() : Scratch("gguf-llama") {}

  Gguf &add(std::string_view key, float value) { return insert(key, bytesOf(6) + bytesOf(value)); }
  Gguf &add(std::string_view key, int32_t value) {
    return insert(key, bytesOf(5) + bytesOf(value));
  }
  Gguf &add(std::string_view key, std::string_view value) {
    return insert(key, bytesOf(8) + text(value));
  }

private:
  static std::string text(std::string_view value) { return concat(bytesOf(value.size()), value); }

  /// A second key makes up a multiple of the tensors' alignment.
  Gguf &insert(std::string_view key, const std::string &value) {
    std::string keys = text(key) + value + text(concat("padding.", key)) + bytesOf(8);
    keys += text(std::string(32 - (keys.size() + 8) % 32, ' '));
    std::string file = bytes("model.gguf");
    constexpr size_t KeyCount = 16;
    constexpr size_t FirstKey = 24;
    file[KeyCount] += 2;
    write("model.gguf", file.insert(FirstKey, keys));
    return *this;
  }
};

TEST(TextAssets, GgufBringsItsSamplingDefaults) {
  const Checkpoint checkpoint = Gguf()
                                    .add("general.sampling.temp", 0.5F)
                                    .add("general.sampling.top_k", 20)
                                    .add("general.sampling.top_p", 3.0F)
                                    .add("general.sampling.penalty_repeat", 1.25F)
                                    .add("general.sampling.penalty_last_n", -1)
                                    .add("general.sampling.mirostat", 2)
                                    .read();
  EXPECT_EQ(checkpoint.sampling,
            R"({"repeat_penalty":1.25,"repeat_window":0.0,"temperature":0.5,"top_k":20.0})");
  EXPECT_THAT(checkpoint.notices, ElementsAre(HasSubstr("top_p', which is not a number in its"),
                                              HasSubstr("mirostat', which is not implemented")));
}

TEST(TextAssets, GgufStopsWhereLlamaCppDoes) {
  const Checkpoint checkpoint =
      Gguf().add("tokenizer.ggml.eot_token_id", 7).add("tokenizer.ggml.fim_sep_token_id", 9).read();
  EXPECT_THAT(checkpoint.stopIds, ElementsAre(0, 2, 7, 9));
}

TEST(TextAssets, TheNameOfAFormatIsNoTemplate) {
  Gguf gguf;
  gguf.replace("model.gguf", "tokenizer.chat_template", "tokenizer.lost_template");
  const Checkpoint checkpoint = gguf.add("tokenizer.chat_template", "chatml").read();
  EXPECT_EQ(checkpoint.chatTemplate, "");
  EXPECT_THAT(checkpoint.notices, Contains(HasSubstr("'chatml', which is not Jinja")));
}

TEST(TextAssets, AGgufFileMayHaveATemplateForTools) {
  EXPECT_EQ(Gguf().add("tokenizer.chat_template.tool_use", "{{ 1 }}").read().toolTemplate,
            "{{ 1 }}");
}

TEST(TextAssets, AMultimodalFolderKeepsItsStopsAndTemplateElsewhere) {
  Scratch scratch("llama");
  fs::remove(scratch.folder / "chat_template.jinja");
  scratch.write("chat_template.json", R"({"chat_template": "{{ 1 }}"})");
  const Checkpoint checkpoint = scratch.set(R"("text_config": {"eos_token_id": 7})").read();
  EXPECT_EQ(checkpoint.chatTemplate, "{{ 1 }}");
  EXPECT_THAT(checkpoint.stopIds, Contains(7));
}

TEST(TextAssets, ARefusedTokenizerComesWithTheWayOut) {
  Scratch scratch("llama");
  scratch.replace("tokenizer.json", R"("BPE")", R"("WordLevel")");
  EXPECT_THAT(scratch.refusal(),
              ::testing::AllOf(HasSubstr("'WordLevel'"), HasSubstr("--tokenizer-path")));
}

std::vector<int32_t> closingOf(const Checkpoint &checkpoint) {
  std::vector<int32_t> ids;
  for (const FramePiece piece : checkpoint.task.frames.single)
    if (piece.id >= 0)
      ids.push_back(piece.id);
  return ids;
}

TEST(TextAssets, ATextToEmbedEndsAsItsTokenizerEndsIt) {
  EXPECT_THAT(closingOf(readFixture("llama")), ElementsAre());
  Scratch scratch("llama");
  // transformers passes over this key where there is a tokenizer.json.
  scratch.set(R"("add_eos_token": true)", "tokenizer_config.json");
  EXPECT_THAT(closingOf(scratch.read()), ElementsAre());
  scratch.set(R"("post_processor": {"type": "TemplateProcessing",
                   "single": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "end"}}],
                   "special_tokens": {"end": {"ids": [0, 2]}}})",
              "tokenizer.json");
  EXPECT_THAT(closingOf(scratch.read()), ElementsAre(0, 2));
  const CheckpointSource named{.path = fixture("gguf-llama"), .tokenizerPath = scratch.folder};
  EXPECT_THAT(closingOf(readCheckpoint(named)), ElementsAre(0, 2));

  Gguf gguf;
  gguf.replace("model.gguf", "tokenizer.ggml.eos_token_id", "tokenizer.lost.eos_token_id");
  EXPECT_THAT(gguf.add("tokenizer.ggml.add_eos_token", 1).refusal(), HasSubstr("names no token"));
  EXPECT_THAT(closingOf(gguf.add("tokenizer.ggml.eos_token_id", 7).read()), ElementsAre(7));
}

TEST(TextAssets, GgufNamesItsPooling) {
  const auto settingsOf = [](const char *name, const char *key, float type) {
    return Scratch(name).addGgufKey(key, type).read();
  };
  EXPECT_EQ(settingsOf("gguf-llama", "llama.pooling_type", 1).task.pooling, INGOT_POOLING_MEAN);
  EXPECT_EQ(settingsOf("gguf-llama", "llama.pooling_type", 2).task.pooling, INGOT_POOLING_FIRST);
  EXPECT_EQ(settingsOf("gguf-llama", "llama.pooling_type", 3).task.pooling, INGOT_POOLING_LAST);
  EXPECT_TRUE(settingsOf("gguf-llama", "llama.pooling_type", 3).config.hasLogits());
  EXPECT_FALSE(settingsOf("gguf-qwen3", "qwen3.pooling_type", 3).config.hasLogits());
  EXPECT_TRUE(settingsOf("gguf-qwen3", "qwen3.pooling_type", 0).config.hasLogits());
  EXPECT_THAT(Gguf().add("llama.pooling_type", 4).refusal(), HasSubstr("reranker"));
}

} // namespace
} // namespace ingot::testing
