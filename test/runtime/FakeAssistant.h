#pragma once

#include "test/runtime/PagedBackend.h"

namespace ingot::fake {

/// A drafter that borrows a model's cache. It fails unless every page that it may read holds one
/// text, and its states are the model's for the end of that text, or its own.
class FakeAssistant final : public Backend {
public:
  FakeAssistant(PagedBackend &model, uint32_t wrongPercent)
      : model(model), wrongPercent(wrongPercent) {
    model.addHiddenStates();
  }

  ModelShape shape() const override {
    ModelShape own = model.shape();
    const Port states{std::string(names::States), 1};
    own.borrowsCache = true;
    own.inputs = {states, {std::string(names::QueryPosition), 1, own.contextLength}};
    own.outputs = {own.outputs.front(), states};
    return own;
  }
  double now() const override { return model.now(); }
  void reserveCache(uint32_t /*blocks*/) override { fail("a borrower has no cache to reserve"); }

  void run(const Batch &batch) override {
    texts.clear();
    for (size_t row = 0; row < batch.tokens.size(); ++row) {
      const std::vector<int32_t> cached = model.lend(batch, row);
      const float state = batch.inputs[0].floats[row];
      if (batch.inputs[1].ids[row] != std::ssize(cached) ||
          (state > 0 && state != static_cast<float>(cached.back() + 1)))
        fail("position ", batch.positions[row], " has the inputs of another row");
      // Its own state is minus the number of the text that it has guessed so far.
      texts.push_back(state > 0 ? cached : guessed.at(static_cast<size_t>(-state)));
      if (!std::equal(cached.begin(), cached.end(), texts.back().begin()))
        fail("position ", batch.positions[row], " goes on from the guesses for another text");
      texts.back().push_back(batch.tokens[row]);
    }
    *model.clock += 0.05;
  }

  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) override {
    if (port == 0)
      return buffer.widened = logitsWithErrors(texts[index], wrongPercent);
    guessed.push_back(texts[index]);
    return buffer.widened = {1 - static_cast<float>(guessed.size())};
  }

private:
  PagedBackend &model;
  uint32_t wrongPercent;
  /// Of the latest batch's rows.
  std::vector<std::vector<int32_t>> texts;
  std::vector<std::vector<int32_t>> guessed;
};

} // namespace ingot::fake
