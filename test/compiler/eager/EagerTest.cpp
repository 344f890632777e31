#include "compiler/eager/Eager.h"
#include "compiler/eager/CheckpointWeight.h"
#include "runtime/support/MappedFile.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <gtest/gtest.h>
#include <iterator>

namespace ingot {
namespace {

const std::filesystem::path Models = INGOT_FIXTURES "/models";

std::vector<int32_t> tokensOf(const std::string &model) {
  std::ifstream file(Models / model / "tokens.txt");
  return {std::istream_iterator<int32_t>(file), {}};
}

/// The last `count` values of the model's logits.npy, which are all of them.
std::vector<float> transformersLogits(const std::string &model, size_t count) {
  const MappedFile file(Models / model / "logits.npy");
  std::vector<float> logits(count);
  std::memcpy(logits.data(), file.bytes().end() - count * sizeof(float), count * sizeof(float));
  return logits;
}

std::unique_ptr<Backend> backendOf(const Checkpoint &checkpoint, const Recipe &recipe) {
  std::vector<std::string> notices;
  auto backend = eager::hostModel(checkpoint, recipe, "test", notices).makeBackend(2);
  backend->reserveCache(backend->shape().blocksFor(backend->shape().contextLength));
  return backend;
}

std::vector<float> logitsOf(Backend &backend, std::span<const int32_t> tokens, size_t batchSize) {
  std::vector<float> logits;
  for (size_t first = 0; first < tokens.size(); first += batchSize) {
    const auto part = tokens.subspan(first, std::min(batchSize, tokens.size() - first));
    backend.run(Batch::ofSequence(backend.shape(), part, first, tokens.first(first)));
    for (size_t row = 0; row < part.size(); ++row)
      std::ranges::copy(backend.logits(row), std::back_inserter(logits));
  }
  return logits;
}

/// NaN if any value is.
float largestDifference(const std::vector<float> &left, const std::vector<float> &right) {
  float largest = 0;
  for (size_t i = 0; i < left.size() && !std::isnan(largest); ++i)
    largest = std::max(std::abs(left[i] - right.at(i)), largest);
  return largest;
}

class EagerModel : public testing::TestWithParam<std::string> {};

TEST_P(EagerModel, MatchesTransformersInFp32) {
  const Checkpoint checkpoint = readCheckpoint({.path = Models / GetParam()});
  const std::vector<int32_t> tokens = tokensOf(GetParam());
  ASSERT_GT(tokens.size(), 16);
  const auto expected = transformersLogits(GetParam(), tokens.size() * checkpoint.config.vocabSize);
  // One backend serves all three, so each run also overwrites the cache of the one before.
  const auto backend =
      backendOf(checkpoint, parseRecipe(R"({"precision": {"activations": "float"}})", "fp32"));
  // The norm after a delta rule magnifies rounding: the order of BLAS's sums alone moves it by
  // 1e-4.
  const double bound = checkpoint.tensors.contains("layers.0.delta_rule") ? 4e-4 : 1e-4;
  for (const size_t batchSize : {512, 7, 1})
    EXPECT_LT(largestDifference(expected, logitsOf(*backend, tokens, batchSize)), bound)
        << batchSize;
}

/// Those without checksums, by which the quantized ones are checked.
std::vector<std::string> floatFixtures() {
  std::vector<std::string> names;
  for (const std::filesystem::path &folder : std::filesystem::directory_iterator(Models))
    if (!exists(folder / "checksums.txt"))
      names.push_back(folder.filename());
  std::ranges::sort(names);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Fixtures, EagerModel, testing::ValuesIn(floatFixtures()));

TEST(Eager, LosesMoreWithFewerBits) {
  const Checkpoint checkpoint = readCheckpoint({.path = Models / "llama"});
  const std::vector<int32_t> tokens = tokensOf("llama");
  const auto expected = transformersLogits("llama", tokens.size() * checkpoint.config.vocabSize);
  float previous = 0;
  for (const char *recipe :
       {R"({"precision": {"dtype": "fp32"}})", R"({"precision": {"dtype": "fp16"}})",
        R"({"linear:int8": {}})", R"({"linear:int4": {"groupsize": 32}})"}) {
    const auto backend = backendOf(checkpoint, parseRecipe(recipe, ""));
    const float loss = largestDifference(expected, logitsOf(*backend, tokens, 512));
    EXPECT_GT(loss, 2 * previous) << recipe;
    previous = loss;
  }
}

TEST(Eager, KeepsConvertedWeightsOnlyWithinItsBudget) {
  const Checkpoint checkpoint = readCheckpoint({.path = Models / "llama"});
  const Tensor &tensor = *checkpoint.tensors.at("head");
  for (const WeightFormat &format :
       {WeightFormat(QuantFormat{.bits = 4, .groupSize = 32}), WeightFormat(FloatType::F16)}) {
    std::atomic<int64_t> spareBytes = 10000;
    const eager::CheckpointWeight weight(tensor, "head", format, false, spareBytes);
    std::vector<float> first(tensor.rows * tensor.columns);
    std::vector<float> second(first.size());
    weight.read(0, tensor.rows, first);
    EXPECT_LT(spareBytes, 0) << "the test needs both kept slabs and others";
    weight.read(0, tensor.rows, second);
    EXPECT_EQ(first, second);
    for (int64_t row = 0; row < tensor.rows; ++row)
      weight.read(row, 1, std::span(second).subspan(row * tensor.columns, tensor.columns));
    EXPECT_EQ(first, second);
  }
}

TEST(Recipe, SurvivesItsOwnJson) {
  for (const char *text : {
           "{}",
           R"({"embedding": {"bitwidth": 4, "groupsize": 32}, "linear:a8w4dq": {}})",
           R"({"linear:int8": {"bitwidth": 4, "groupsize": -1, "node_type": "!output"}})",
           R"({"linear:int4": {"activations": "float"}, "executor": {"accelerator": "cuda"}})",
           R"({"linear:int4": {}, "precision": {"dtype": "fast16", "activations": "float"}})",
           R"({"embedding:wx": {"bitwidth": 3, "groupsize": 0}, "linear:table4": {}})",
           R"({"linear:a8wxdq": {"bitwidth": 6, "groupsize": 64, "has_weight_zeros": true}})",
           R"({"precision": {"params": "bf16", "compute": "half", "output": "fp32",
                             "kv_cache": "fp32", "except": ["norm", "layers.0.*"]},
               "overrides": [{"match": "*.q", "linear:int8": {}},
                             {"match": "head", "precision": {"activations": "int8"}}]})",
       }) {
    for (const char *dtype : {"", "half"}) {
      const Recipe recipe = parseRecipe(text, dtype);
      EXPECT_EQ(parseRecipe(toJson(recipe), ""), recipe) << text;
    }
  }
}

TEST(Recipe, TakesEverySpellingOfADtype) {
  const auto dtypeOf = [](const char *flag) {
    return parseRecipe(R"({"precision": {"dtype": "fp16"}})", flag).rules.precision.dtype;
  };
  for (const char *flag : {"fp32", "float", "float32", "FP32"})
    EXPECT_EQ(dtypeOf(flag), FloatType::F32) << flag;
  for (const char *flag : {"", "fp16", "half", "float16"})
    EXPECT_EQ(dtypeOf(flag), FloatType::F16) << flag;
  for (const char *flag : {"bf16", "bfloat16", "fast", "fast16"})
    EXPECT_EQ(dtypeOf(flag), FloatType::BF16) << flag;
}

} // namespace
} // namespace ingot
