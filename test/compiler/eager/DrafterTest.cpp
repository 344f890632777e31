// A fault in a drafter would only lose speed, so its logits are compared with a reference.
#include "compiler/eager/Eager.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "runtime/engine/drafters/Assistant.h"
#include "runtime/engine/drafters/OwnDrafter.h"
#include "runtime/support/MappedFile.h"

#include <cstring>
#include <fstream>
#include <gtest/gtest.h>
#include <iterator>

namespace ingot {
namespace {

namespace fs = std::filesystem;

const fs::path Fixtures = INGOT_FIXTURES;

class Drafting : public testing::TestWithParam<const char *> {
protected:
  Drafting(const CheckpointSource &source, const fs::path &guesses)
      : checkpoint(readCheckpoint(source)) {
    std::ifstream file(source.path / "tokens.txt");
    tokens.assign(std::istream_iterator<int32_t>(file), {});
    // The header of a .npy file ends with its first line.
    const MappedFile saved(guesses);
    const std::string_view bytes = saved.bytes().substr(saved.bytes().find('\n') + 1);
    expected.resize(bytes.size() / sizeof(float));
    std::memcpy(expected.data(), bytes.data(), bytes.size());

    std::vector<std::string> notices;
    const Recipe recipe = parseRecipe(R"({"precision": {"dtype": "fp32"}})", "fp32");
    model = eager::hostModel(checkpoint, recipe, "test", notices).makeBackend(2);
    model->reserveCache(model->shape().blocksFor(tokens.size()));
  }

  void runModel(size_t first, size_t count) {
    const std::span all(tokens);
    model->run(
        Batch::ofSequence(model->shape(), all.subspan(first, count), first, all.first(first)));
  }

  int32_t likeliestIn(size_t row) const {
    const std::span logits = std::span(expected).subspan(row * vocabSize, vocabSize);
    return static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
  }

  const Checkpoint checkpoint;
  const size_t vocabSize = checkpoint.config.vocabSize;
  std::vector<int32_t> tokens;
  std::vector<float> expected;
  std::unique_ptr<Backend> model;
};

class OwnHead : public Drafting {
protected:
  OwnHead()
      : Drafting({.path = Fixtures / "models" / GetParam()},
                 Fixtures / "models" / GetParam() / "guesses.npy") {}
};

TEST_P(OwnHead, HasTheLogitsOfTheReference) {
  EXPECT_EQ(checkpoint.notices, std::vector<std::string>());
  const std::unique_ptr<Backend> head = model->openEntry(names::Guess);
  ASSERT_NE(head, nullptr);
  head->reserveCache(head->shape().blocksFor(tokens.size()));
  runModel(0, tokens.size());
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
      runModel(first, size);
      text.tokens.assign(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(next) + 1);
      drafter.read(*track, text, {*model, 0, size, first});
      for (int number = 0; number < 3; ++number)
        drafter.guess({&track, 1});
      ASSERT_EQ(track->guesses.size(), 3U);
      ASSERT_EQ(track->guesses.front(), likeliestIn(next)) << next;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, OwnHead,
                         testing::Values("qwen35-drafter", "gguf-qwen35-drafter", "glm-drafter",
                                         "gguf-glm-drafter", "qwen4-exp-drafter",
                                         "gguf-qwen4-exp"));

/// `expected` has two guesses for each position from 1 on. The second follows the true token.
class GemmaAssistant : public Drafting {
protected:
  GemmaAssistant()
      : Drafting({.path = Fixtures / "models/gemma4",
                  .assistantPath = Fixtures / "assistants" / GetParam()},
                 Fixtures / "assistants/guesses.npy") {}

  size_t positions() const { return expected.size() / vocabSize / 2; }
};

TEST_P(GemmaAssistant, HasTheLogitsOfTransformers) {
  EXPECT_EQ(checkpoint.notices, std::vector<std::string>());
  const std::unique_ptr<Backend> head = model->openEntry(names::Guess);
  ASSERT_NE(head, nullptr);
  ASSERT_GT(positions(), 64U);
  runModel(0, tokens.size());
  for (size_t last = 0; last < positions(); ++last) {
    std::span states = model->output(model->shape().findOutput(names::Hidden).value_or(0), last);
    for (const size_t guess : {0, 1}) {
      Batch batch = Batch::ofSequence(head->shape(), {&tokens[last + 1 + guess], 1}, last);
      batch.inputs = {{.floats = {states.begin(), states.end()}},
                      {.ids = {static_cast<int32_t>(last + 1)}}};
      head->run(batch);
      for (size_t i = 0; i < vocabSize; ++i)
        ASSERT_NEAR(head->logits(0)[i], expected[(2 * last + guess) * vocabSize + i], 1e-3) << last;
      states = head->output(1, 0);
    }
  }
}

TEST_P(GemmaAssistant, GuessesAlikeAfterStepsOfAnySize) {
  for (const size_t size : {1, 7, 30}) {
    Assistant drafter(model->openEntry(names::Guess), model->shape());
    const SamplingOptions greedy{.temperature = 0};
    Sequence text{.tables = {{}}};
    const std::unique_ptr<Track> owned = drafter.follow(text, greedy);
    Track *const track = owned.get();
    for (size_t first = 0; first + size <= positions(); first += size) {
      const size_t next = first + size;
      runModel(first, size);
      text.tokens.assign(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(next) + 1);
      drafter.read(*track, text, {*model, 0, size, first, size - 1});
      for (int number = 0; number < 3; ++number)
        drafter.guess({&track, 1});
      ASSERT_EQ(track->guesses.size(), 3U);
      ASSERT_EQ(track->guesses.front(), likeliestIn(2 * (next - 1))) << next;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, GemmaAssistant, testing::Values("gemma4", "gemma4.gguf"));

} // namespace
} // namespace ingot
