// What the folder of an embedding model, a classifier or a reranker may say, and what is refused.
#include "compiler/frontend/files/JsonValue.h"
#include "runtime/text/Tokenizer.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Encoder : Scratch {
  explicit Encoder(const std::string &name) : Scratch("../encoders/" + name) {}
};

TEST(Heads, LabelsAndTheKindOfProblemComeFromTheConfig) {
  const Task moods = Encoder("distilbert-classifier").read().task;
  EXPECT_THAT(moods.labels, ElementsAre("sad", R"(so "so")", "glad"));
  EXPECT_EQ(moods.activation, Task::Activation::Softmax);
  EXPECT_EQ(Encoder("gguf-distilbert-classifier").read().task.labels, moods.labels);
  EXPECT_EQ(Encoder("roberta-classifier").read().task.activation, Task::Activation::Sigmoid);
  EXPECT_EQ(Encoder("bert-reranker").read().task.activation, Task::Activation::Sigmoid);
  EXPECT_EQ(Encoder("llama-reward").read().task.activation, Task::Activation::None);
}

TEST(Heads, AGgufFileThatLacksAPartIsRefused) {
  EXPECT_THAT(Encoder("gguf-bert-reranker").refusal(), HasSubstr("lacks the pooler"));
  EXPECT_THAT(Encoder("gguf-embedding-gemma")
                  .replace("model.gguf", "dense_3.weight", "dense_9.weight")
                  .refusal(),
              HasSubstr("Dense modules"));
}

TEST(Heads, WhatWouldChangeTheResultIsRefused) {
  EXPECT_THAT(Encoder("bert").set(R"("position_embedding_type": "relative_key")").refusal(),
              HasSubstr("'relative_key'"));
  EXPECT_THAT(Encoder("bert").set(R"("is_decoder": true)").refusal(), HasSubstr("is_decoder"));
  EXPECT_THAT(Encoder("nomic").set(R"("prenorm": true)").refusal(), HasSubstr("prenorm"));
  EXPECT_THAT(
      Encoder("bert-reranker").set(R"("architectures": ["BertForTokenClassification"])").refusal(),
      HasSubstr("'BertForTokenClassification'"));
  EXPECT_THAT(Encoder("bert").replace("modules.json", "normalize.Normalize", "LayerNorm").refusal(),
              HasSubstr("LayerNorm"));
  EXPECT_THAT(Encoder("distilbert").set(R"("use_residual": true)", "2_Dense/config.json").refusal(),
              HasSubstr("use_residual"));
  EXPECT_THAT(
      Encoder("distilbert").set(R"("pooling_mode": "max")", "1_Pooling/config.json").refusal(),
      HasSubstr("Dense"));
  EXPECT_THAT(Encoder("distilbert").set(R"("out_features": 21)", "2_Dense/config.json").refusal(),
              HasSubstr("[21, 32]"));
}

TEST(Heads, AnEncoderThatNamesNoPoolingTakesTheMeanAndSaysSo) {
  const Encoder scratch("bert-plain");
  EXPECT_EQ(scratch.read().task.pooling, INGOT_POOLING_FIRST);
  fs::remove(scratch.folder / "modules.json");
  const Checkpoint checkpoint = scratch.read();
  EXPECT_EQ(checkpoint.task.pooling, INGOT_POOLING_MEAN);
  EXPECT_THAT(checkpoint.notices, ElementsAre(HasSubstr("does not say how to pool")));
}

TEST(Heads, VocabTxtGivesWhatTokenizerJsonDoes) {
  for (const char *name : {"bert", "distilbert", "mpnet"}) {
    Encoder scratch(name);
    const Checkpoint fromJson = scratch.read();
    const JsonValue vocab = JsonValue::read(scratch.folder / "tokenizer.json")["model"]["vocab"];
    std::vector<std::string> lines(vocab.keys().size());
    for (const std::string &token : vocab.keys())
      lines.at(vocab[token].integer(0, INT32_MAX)) = token;
    // As Notepad would save it.
    std::string text = "\xEF\xBB\xBF";
    for (const std::string &line : lines)
      text += line + "\r\n";
    fs::remove(scratch.folder / "tokenizer.json");
    const Checkpoint fromText = scratch.write("vocab.txt", text).read();
    const char *sample = "The Usér, [SEP] asked</s> 中文 stories";
    EXPECT_EQ(Tokenizer(fromText.tokenizer).encode(sample, {.parseSpecial = true}),
              Tokenizer(fromJson.tokenizer).encode(sample, {.parseSpecial = true}))
        << name;
    EXPECT_EQ(fromText.task.frames, fromJson.task.frames) << name;
  }
}

} // namespace
} // namespace ingot::testing
