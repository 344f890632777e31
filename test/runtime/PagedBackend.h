#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/support/Error.h"
#include "test/runtime/FakeModel.h"

#include <algorithm>
#include <set>

namespace ingot::fake {

/// So often, they have nothing to do with the fake model's.
inline std::vector<float> logitsWithErrors(const std::vector<int32_t> &tokens,
                                           uint32_t wrongPercent) {
  std::vector<float> row = logitsAfter(tokens);
  if (scramble(tokens.size() + tokens.back()) % 100 < wrongPercent)
    std::ranges::rotate(row, row.begin() + 1 + std::ssize(tokens) % 40);
  return row;
}

/// The fake model, with pools. Each slot of its cache names its pool and the whole text up to its
/// position, and a row checks every slot that it may read. So a page that is lost, stale or wrongly
/// shared fails the step, even if its tokens are right. The same goes for recurrent states.
class PagedBackend : public Backend {
public:
  /// A page of any pool has this many bytes.
  static constexpr uint64_t PageBytes = 16;

  /// A window of 0 is a full pool. The first must reach the position before.
  static ModelShape shapeWith(const std::vector<uint32_t> &windows, uint32_t contextLength,
                              uint32_t maxRows) {
    ModelShape shape{VocabSize, contextLength, maxRows, BlockPositions, windows.size() * PageBytes,
                     {}};
    for (const uint32_t window : windows)
      shape.pools.push_back(
          {sizeof(IngotPool), window ? INGOT_POOL_SLIDING : INGOT_POOL_FULL, window});
    return shape;
  }

  explicit PagedBackend(ModelShape shape) : modelShape(std::move(shape)) {}

  /// Gives it a drafter of its own. The model's state at a position is the token there, plus one.
  PagedBackend &addHead(uint32_t maxRows) {
    ModelShape shape = shapeWith({0}, modelShape.contextLength, maxRows);
    const Port port{std::string(names::States), 1};
    modelShape.outputs.push_back(port);
    shape.outputs.push_back(port);
    shape.inputs.push_back(port);
    head = std::make_unique<PagedBackend>(shape);
    head->leastSeconds /= 20;
    head->rowSeconds /= 20;
    return *head;
  }

  /// A wanted row's is its token, plus one.
  void addHiddenStates() { modelShape.outputs.push_back({std::string(names::Hidden), 1}); }

  /// The text that is cached up to a row of another entry's batch, as far back as the next row
  /// reads.
  std::vector<int32_t> lend(const Batch &other, size_t row) {
    const int32_t last = other.positions[row];
    const Text *text = slot(other, 0, row, last).text;
    for (size_t pool = 0; pool < other.pools; ++pool) {
      const auto window = static_cast<int32_t>(modelShape.pools[pool].window);
      const Text *expected = text;
      for (int32_t position = last; position >= (window ? std::max(last - window + 2, 0) : 0);
           --position) {
        const Slot &found = slot(other, pool, row, position);
        if (!expected || found.text != expected || found.pool != pool)
          fail("pool ", pool, " has lost position ", position, ", which it is to lend");
        expected = expected->before;
      }
    }
    return tokensOf(text);
  }

  ModelShape shape() const override { return modelShape; }
  size_t invariantRows() const override { return invariant; }
  double now() const override { return *clock; }
  std::unique_ptr<Backend> openEntry(std::string_view name) override {
    if (name == names::Guess && assistant)
      return std::move(assistant);
    std::unique_ptr<PagedBackend> &entry = name == names::Guess ? head : draft;
    if (entry)
      entry->clock = clock;
    return std::move(entry);
  }
  void reserveCache(uint32_t blocks) override {
    cacheBlocks = blocks;
    slots.resize(size_t{blocks} * modelShape.pools.size() * BlockPositions);
  }

  void reserveStates(uint32_t count) override { states.resize(count); }

  void run(const Batch &given) override {
    given.verify(modelShape, cacheBlocks, states.size());
    batch = given;
    rowTexts.clear();
    // As in a layer, all rows are stored before any attends.
    for (size_t row = 0; row < batch.tokens.size(); ++row) {
      const int32_t position = batch.positions[row];
      const Text *before = position == 0 ? nullptr : slot(0, row, position - 1).text;
      rowTexts.push_back(&*texts.insert({before, batch.tokens[row]}).first);
      for (size_t pool = 0; pool < batch.pools; ++pool) {
        slot(pool, row, position) = {pool, rowTexts.back(), checkedState(row)};
        written.insert(pageOf(batch, pool, row, position));
      }
    }
    for (size_t row = 0; row < batch.tokens.size(); ++row)
      for (size_t pool = 0; pool < batch.pools; ++pool)
        attend(pool, row);
    if (modelShape.stateBytes != 0)
      advanceStates();
    rowsRun += batch.tokens.size();
    *clock += std::max(leastSeconds, rowSeconds * static_cast<double>(batch.tokens.size()));
  }

  std::span<const float> outputIn(size_t port, size_t index, RowBuffer &buffer) override {
    std::vector<float> &row = buffer.widened;
    if (modelShape.outputs[port].name == names::Hidden)
      index = batch.wanted.at(index);
    if (port != 0)
      return row = {isHead() ? Guessed : static_cast<float>(batch.tokens.at(index) + 1)};
    row = logitsWithErrors(tokensOf(rowTexts[batch.wanted[index]]), wrongPercent);
    row.resize(modelShape.vocabSize, -100);
    return row;
  }

  size_t invariant = SIZE_MAX;
  /// How often its logits have nothing to do with the fake model's.
  uint32_t wrongPercent = 0;
  std::unique_ptr<PagedBackend> draft;
  std::unique_ptr<PagedBackend> head;
  std::unique_ptr<Backend> assistant;
  /// A head's rows after the first that had the model's state, and that had none.
  size_t rowsWithState = 0;
  size_t rowsWithout = 0;
  /// Time passes only in steps, so that what depends on it is the same in every run.
  std::shared_ptr<double> clock = std::make_shared<double>(0);
  double leastSeconds = 1;
  double rowSeconds = 0.2;

  Batch batch;
  size_t rowsRun = 0;
  /// The pages whose memory a CPU would have committed.
  std::set<int32_t> written;

private:
  struct Text {
    const Text *before;
    int32_t token;
    auto operator<=>(const Text &) const = default;
  };
  struct Slot {
    size_t pool = 0;
    const Text *text = nullptr;
    float state = 0;
  };

  static constexpr float Guessed = -1;

  bool isHead() const { return !modelShape.inputs.empty(); }

  /// A head's row must have the model's state at the position before, the head's own, or none.
  float checkedState(size_t row) {
    if (!isHead())
      return 0;
    const float state = batch.inputs.front().floats.at(row);
    const Text *before = rowTexts[row]->before;
    if (state > 0 && (!before || state != static_cast<float>(before->token + 1)))
      fail("position ", batch.positions[row], " has the state of another row");
    rowsWithState += state > 0 ? 1 : 0;
    rowsWithout += state == 0 && before ? 1 : 0;
    return state;
  }

  static std::vector<int32_t> tokensOf(const Text *text) {
    std::vector<int32_t> tokens;
    for (; text; text = text->before)
      tokens.push_back(text->token);
    std::ranges::reverse(tokens);
    return tokens;
  }

  static int32_t pageOf(const Batch &of, size_t pool, size_t row, int32_t position) {
    return of.tablesOf(pool)[of.sequences[row] * of.blockTableStride + position / BlockPositions];
  }
  Slot &slot(const Batch &of, size_t pool, size_t row, int32_t position) {
    return slots[pageOf(of, pool, row, position) * BlockPositions + position % BlockPositions];
  }
  Slot &slot(size_t pool, size_t row, int32_t position) { return slot(batch, pool, row, position); }

  void attend(size_t pool, size_t row) {
    const auto window = static_cast<int32_t>(modelShape.pools[pool].window);
    const int32_t last = batch.positions[row];
    const Text *expected = rowTexts[row];
    for (int32_t position = last; position >= (window ? std::max(last - window + 1, 0) : 0);
         --position) {
      const Slot &found = slot(pool, row, position);
      if (!expected || found.text != expected || found.pool != pool)
        fail("pool ", pool, " has lost position ", position, ", which ", last, " reads");
      if (found.state == Guessed && slot(pool, row, last).state != Guessed)
        fail("position ", position, " still has a guessed state when ", last, " reads it");
      expected = expected->before;
    }
  }

  /// Sequences run in any order, so all states are written before any is read.
  void advanceStates() {
    for (size_t row = 0; row < batch.tokens.size(); ++row)
      if (batch.stateTargets[row] != NoSlot)
        states[batch.stateTargets[row]] = rowTexts[row];
    for (size_t row = 0; row < batch.tokens.size(); ++row) {
      if (row != 0 && batch.sequences[row] == batch.sequences[row - 1])
        continue;
      const int32_t source = batch.stateSources[batch.sequences[row]];
      if ((source == NoSlot ? nullptr : states[source]) != rowTexts[row]->before)
        fail("position ", batch.positions[row], " goes on from the state of another text");
    }
  }

  ModelShape modelShape;
  uint32_t cacheBlocks = 0;
  std::set<Text> texts;
  std::vector<Slot> slots;
  std::vector<const Text *> states;
  std::vector<const Text *> rowTexts;
};

} // namespace ingot::fake
