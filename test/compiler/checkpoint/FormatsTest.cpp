// Every format delivers the weights that its reference does.
#include "compiler/frontend/checkpoint/FileChoice.h"
#include "compiler/frontend/files/Tensors.h"
#include "test/compiler/checkpoint/Scratch.h"

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string formatOf(const std::string &fixtureName, const std::string &tensor) {
  const WeightFormat format = readFixture(fixtureName).tensors.at(tensor)->format;
  return concat(describe(format), ", ", spelling(std::get<QuantFormat>(format).scaleType));
}

TEST(Formats, OneModelIsTheSameInEveryFloatFormat) {
  const Checkpoint expected = readFixture("llama");
  for (const char *name : {"pytorch-sharded", "meta-llama2", "meta-llama3", "gpt-fast",
                           "llama2c-pt", "llama2c-v0", "llama2c-v1", "gguf-llama"}) {
    SCOPED_TRACE(name);
    const Checkpoint actual = readFixture(name);
    expectSameWeights(actual, expected);
    EXPECT_EQ(actual.config.heads, 8);
    EXPECT_EQ(actual.config.kvHeads, 2);
    EXPECT_EQ(actual.config.vocabSize, 320);
    EXPECT_EQ(actual.config.normEpsilon, 1e-5F);
  }
  expectSameWeights(readFixture("gguf-qwen3"), readFixture("qwen3"));
}

TEST(Formats, QuantizedWeightsEqualTheReferences) {
  for (const char *name :
       {"llama2c-v2", "gguf-small-blocks", "gguf-large-blocks", "gguf-narrow-blocks",
        "gguf-codebook-blocks", "gptq-v1", "gptq-v2", "gptq-asymmetric", "gptq-8bit", "awq"})
    expectChecksums(name);
}

TEST(Formats, EachTypeLandsInItsSmallestExactForm) {
  EXPECT_EQ(formatOf("gguf-small-blocks", "layers.0.o"), "int4/32, fp16");
  EXPECT_EQ(formatOf("gguf-small-blocks", "layers.0.q"), "int4/32, offset, fp16");
  EXPECT_EQ(formatOf("gguf-small-blocks", "head"), "int5/32, fp16");
  EXPECT_EQ(formatOf("gguf-small-blocks", "layers.0.k"), "int5/32, offset, fp16");
  EXPECT_EQ(formatOf("gguf-small-blocks", "embedding"), "int8/32, fp16");
  EXPECT_EQ(formatOf("gguf-small-blocks", "layers.0.up"), "table4/32, fp16");
  EXPECT_EQ(formatOf("gguf-large-blocks", "layers.0.q"), "int4/32, offset, 6-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-large-blocks", "layers.0.k"), "int5/32, offset, 6-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-large-blocks", "layers.0.v"), "int6/16, 8-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-large-blocks", "layers.0.o"), "table4/32, 6-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-narrow-blocks", "layers.0.q"), "int2/16, offset, 4-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-narrow-blocks", "layers.0.down"), "int3/16, 6-bit scales, fp16");
  EXPECT_EQ(formatOf("gguf-codebook-blocks", "layers.0.q"), "table4/16, 6-bit scales, fp32");
  EXPECT_EQ(formatOf("gguf-codebook-blocks", "layers.0.gate"),
            "int2/32, zero point, 6-bit scales, fp16");
  EXPECT_EQ(formatOf("llama2c-v2", "layers.0.down"), "int8/32, fp32");
  EXPECT_EQ(formatOf("gptq-v1", "layers.0.q"), "int4/32, fp16");
  EXPECT_EQ(formatOf("gptq-asymmetric", "layers.0.down"), "int4/64, zero point, fp16");
  EXPECT_EQ(formatOf("gptq-8bit", "layers.0.q"), "int8/row, zero point, fp16");
  EXPECT_EQ(formatOf("awq", "layers.0.q"), "int4/32, zero point, fp16");
}

TEST(Formats, AnyRangeOfRowsAgreesWithTheWhole) {
  constexpr int64_t First = 3;
  constexpr int64_t Count = 5;
  for (const fs::directory_entry &entry : fs::directory_iterator(fixture(""))) {
    for (const auto &[name, tensor] : readCheckpoint({entry}).tensors) {
      if (tensor->rows < First + Count)
        continue;
      SCOPED_TRACE(concat(entry.path(), " ", name));
      const int64_t columns = tensor->columns;
      const std::vector<float> whole = readAll(*tensor);
      std::vector<float> part(Count * columns);
      tensor->readFloats(First, Count, part);
      ASSERT_TRUE(std::equal(part.begin(), part.end(), whole.begin() + First * columns));
      if (std::holds_alternative<FloatType>(tensor->format))
        continue;
      tensor->readQuantized(First, Count).dequantize(part);
      for (int64_t i = 0; i < Count * columns; ++i) {
        const int64_t input =
            tensor->inputOrder.empty() ? i % columns : tensor->inputOrder[i % columns];
        ASSERT_EQ(part[i], whole[(First + i / columns) * columns + input]);
      }
    }
  }
}

TEST(Formats, GgufBringsItsTokenizerAndTemplate) {
  const Checkpoint expected = readFixture("llama");
  const Checkpoint actual = readFixture("gguf-llama/model.gguf");
  EXPECT_FALSE(actual.tokenizer.empty());
  EXPECT_THAT(actual.chatTemplate, AllOf(HasSubstr("<|im_start|>"), expected.chatTemplate));
  EXPECT_EQ(actual.stopIds, expected.stopIds);
}

TEST(Formats, AreRecognisedByContentAndFoundFromAnyOfTheirFiles) {
  const Scratch gguf("gguf-llama");
  fs::rename(gguf.folder / "model.gguf", gguf.folder / "Weights.PTH");
  expectSameWeights(gguf.read(), readFixture("llama"));
  for (const char *file : {"meta-llama2/consolidated.01.pth", "meta-llama2/params.json",
                           "pytorch-sharded/pytorch_model-00002-of-00002.bin",
                           "pytorch-sharded/pytorch_model.bin.index.json", "llama/config.json"})
    expectSameWeights(readFixture(file), readFixture("llama"));
  fs::copy(fixture("llama2c-v0/model.bin"), gguf.folder);
  EXPECT_THAT(gguf.refusal(), AllOf(HasSubstr("several"), HasSubstr("model.bin")));
}

TEST(Formats, AMissingPartIsNoticed) {
  const Scratch gguf("gguf-qwen2");
  fs::remove(gguf.folder / "model-00002-of-00002.gguf");
  EXPECT_THAT(gguf.refusal(), HasSubstr("model-00002-of-00002.gguf is missing"));
  fs::rename(gguf.folder / "model-00001-of-00002.gguf", gguf.folder / "model.gguf");
  EXPECT_THAT(gguf.refusal(), HasSubstr("'split.count' is 2"));
  const Scratch meta("meta-llama3");
  fs::remove(meta.folder / "consolidated.01.pth");
  EXPECT_THAT(meta.refusal(), HasSubstr("is a shard missing?"));
}

TEST(Formats, ATiedMatrixMayBeStoredUnderEitherName) {
  Scratch scratch("qwen3");
  scratch.replace("model.safetensors", R"("model.embed_tokens.weight")",
                  R"("lm_head.weight"           )");
  expectSameWeights(scratch.read(), readFixture("qwen3"));
  EXPECT_FALSE(scratch.read().tensors.contains("head"));
  EXPECT_THAT(Scratch("qwen3").set(R"("tie_word_embeddings": false)").refusal(),
              HasSubstr("'lm_head.weight' is missing"));
  EXPECT_THAT(Scratch("llama").set(R"("tie_word_embeddings": true)").read().notices,
              ElementsAre(HasSubstr("differ")));
}

TEST(Formats, GptqVersionsAreCheckedAgainstTheZeroPoints) {
  expectSameWeights(readFixture("gptq-v1"), readFixture("gptq-v2"));
  EXPECT_FALSE(readFixture("gptq-v1").tensors.at("layers.0.q")->inputOrder.empty());
  EXPECT_THAT(readFixture("awq").tensors.at("layers.0.q")->inputOrder, IsEmpty());
  EXPECT_THAT(Scratch("gptq-v2").replace("config.json", "gptq_v2", "gptq").refusal(),
              HasSubstr("checkpoint_format' should be 'gptq_v2'"));
}

TEST(Formats, GptqStoresAZeroPointOfZeroAsAllOnes) {
  const auto zerosOf = [](const char *name, const char *settings, uint32_t firstWord) {
    Scratch scratch(name);
    std::string bytes = scratch.set(settings).bytes("model.safetensors");
    const size_t entry = bytes.find("model.layers.0.self_attn.q_proj.qzeros");
    const size_t offset = std::stoul(bytes.substr(bytes.find("offsets\":[", entry) + 10, 20));
    std::memcpy(&bytes[8 + load<uint64_t>(bytes.data()) + offset], &firstWord, sizeof firstWord);
    const Checkpoint checkpoint = scratch.write("model.safetensors", bytes).read();
    return checkpoint.tensors.at("layers.0.q")->readQuantized(0, 3).offsets;
  };
  const char *autoGptq = R"("quantization_config": {"bits": 4, "group_size": 64})";
  const char *gptqModel = R"("quantization_config": {"bits": 4, "group_size": 64,
                                                     "meta": {"quantizer": ["gptqmodel:2.2.0"]}})";
  EXPECT_THAT(zerosOf("gptq-asymmetric", autoGptq, 0x777774f2), ElementsAre(3, 0, 5));
  EXPECT_THAT(zerosOf("gptq-asymmetric", gptqModel, 0x88888503 - 0x11111111), ElementsAre(3, 0, 5));
  EXPECT_THAT(zerosOf("gptq-8bit", R"("quantization_config": {"bits": 8})", 0x7f04ff02),
              ElementsAre(3, 0, 5));
}

TEST(Formats, ShardsMayCountFromZero) {
  const std::vector<std::string> names = {"m-00000-of-00001.safetensors",
                                          "m-00001-of-00001.safetensors"};
  EXPECT_EQ(withSiblingShards(names[0], names, "here"), names);
  EXPECT_EQ(chooseWeights(names, "here"), names);
}

} // namespace
} // namespace ingot::testing
