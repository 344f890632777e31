// A fault in a drafter would only lose speed, so its logits are compared with a reference.
#include "compiler/eager/Eager.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "runtime/engine/drafters/OwnDrafter.h"
#include "runtime/support/MappedFile.h"

#include <cstring>
#include <fstream>
#include <gtest/gtest.h>
#include <iterator>

namespace ingot {
namespace {

class OwnHead : public testing::TestWithParam<const char *> {
protected:
  OwnHead() {
    std::ifstream file(folder / "tokens.txt");
    tokens.assign(std::istream_iterator<int32_t>(file), {});
    const MappedFile saved(folder / "guesses.npy");
    expected.resize(tokens.size() * vocabSize);
    const size_t bytes = expected.size() * sizeof(float);
    std::memcpy(expected.data(), saved.bytes().end() - bytes, bytes);

    std::vector<std::string> notices;
    const Recipe recipe = parseRecipe(R"({"precision": {"dtype": "fp32"}})", "fp32");
    model = eager::hostModel(checkpoint, recipe, "test", notices).makeBackend(2);
    model->reserveCache(model->shape().blocksFor(tokens.size()));
  }

  const std::filesystem::path folder = std::filesystem::path(INGOT_FIXTURES "/models") / GetParam();
  const Checkpoint checkpoint = readCheckpoint({.path = folder});
  const size_t vocabSize = checkpoint.config.vocabSize;
  std::vector<int32_t> tokens;
  std::vector<float> expected;
  std::unique_ptr<Backend> model;
};

TEST_P(OwnHead, HasTheLogitsOfTheReference) {
  EXPECT_EQ(checkpoint.notices, std::vector<std::string>());
  const std::unique_ptr<Backend> head = model->openEntry(names::Guess);
  ASSERT_NE(head, nullptr);
  head->reserveCache(head->shape().blocksFor(tokens.size()));
  model->run(Batch::ofSequence(model->shape(), tokens, 0));
  Batch batch = Batch::ofSequence(head->shape(), tokens, 0);
  const size_t port = model->shape().findOutput(names::States).value_or(0);
  for (size_t row = 1; row < tokens.size(); ++row)
    std::ranges::copy(model->output(port, row - 1),
                      &batch.inputs[0].floats[row * head->shape().inputs[0].width]);
  head->run(batch);
  for (size_t i = 0; i < expected.size(); ++i)
    ASSERT_NEAR(head->logits(i / vocabSize)[i % vocabSize], expected[i], 1e-3) << i;
}

/// The text goes on with other tokens than those guessed, whose rows must leave no trace.
TEST_P(OwnHead, GuessesAlikeAfterStepsOfAnySize) {
  for (const size_t size : {1, 7, 70}) {
    OwnDrafter drafter(model->openEntry(names::Guess), model->shape(), 0, 0);
    const SamplingOptions greedy{.temperature = 0};
    Sequence text;
    const std::unique_ptr<Track> owned = drafter.follow(text, greedy);
    Track *const track = owned.get();
    for (size_t first = 0; first + size < tokens.size(); first += size) {
      const size_t next = first + size;
      model->run(Batch::ofSequence(model->shape(), std::span(tokens).subspan(first, size), first,
                                   std::span(tokens).first(first)));
      text.tokens.assign(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(next) + 1);
      drafter.read(*track, text, {*model, 0, size, first});
      for (int number = 0; number < 3; ++number)
        drafter.guess({&track, 1});
      const std::span row = std::span(expected).subspan(next * vocabSize, vocabSize);
      ASSERT_EQ(track->guesses.size(), 3U);
      ASSERT_EQ(track->guesses.front(), std::ranges::max_element(row) - row.begin()) << next;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, OwnHead,
                         testing::Values("qwen35-drafter", "gguf-qwen35-drafter", "glm-drafter",
                                         "gguf-glm-drafter", "qwen4-exp-drafter",
                                         "gguf-qwen4-exp"));

} // namespace
} // namespace ingot
