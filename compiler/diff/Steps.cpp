#include "compiler/diff/Steps.h"

#include "compiler/diff/Memory.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

namespace ingot::diff {
namespace {

struct StepSize {
  uint32_t rows;
  uint32_t wanted;
};

/// Kernels choose their tiles by the number of rows, and of wanted rows; attention takes another
/// path for 16 rows or fewer.
constexpr std::array<StepSize, 10> ShortSteps = {
    {{17, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}, {6, 6}, {7, 7}, {9, 1}, {16, 16}}};
/// Past the first span of attention, at 256, with a prime number of rows after the first.
constexpr uint32_t LeastPrompt = 264;
/// Enough for the head to unpack its panels.
constexpr uint32_t WantedInPrompt = 29;
/// Bounds eager's memory.
constexpr size_t SweepRows = 640;

/// The lengths of the texts in some steps. Attention takes 32 queries at a time, in vectors of up
/// to 16, and its softmax goes on in spans of 128 keys.
constexpr std::array<std::array<uint32_t, 6>, 5> TextLengths = {
    {{1}, {2, 3}, {5, 1, 8, 9, 16, 17}, {33, 4, 32, 49}, {LeastPrompt}}};

void addInputs(Batch &step, const ModelShape &shape) {
  std::mt19937 random(step.positions.back());
  for (const auto &[name, width, limit] : shape.inputs) {
    PortValues &values = step.inputs.emplace_back();
    for (size_t count = step.tokens.size() * width; count > 0; --count) {
      if (limit != 0)
        values.ids.push_back(static_cast<int32_t>(random() % limit));
      else
        values.floats.push_back(static_cast<float>(random() % 2001) / 1000 - 1);
    }
  }
}

std::vector<Sweep> planWholeTexts(const ModelShape &shape, std::span<const int32_t> tokens) {
  std::vector<Sweep> sweeps;
  size_t sent = 0;
  for (const auto &lengths : TextLengths) {
    Batch step;
    for (uint32_t length : lengths) {
      if (length == LeastPrompt)
        length = std::max<size_t>(length, tokens.size());
      const int32_t sequence = step.sequences.empty() ? 0 : step.sequences.back() + 1;
      for (uint32_t position = 0; position < std::min(length, shape.contextLength); ++position) {
        if (position % 3 == 0)
          step.wanted.push_back(static_cast<int32_t>(step.tokens.size()));
        step.tokens.push_back(tokens[sent++ % tokens.size()]);
        step.positions.push_back(static_cast<int32_t>(position));
        step.sequences.push_back(sequence);
      }
    }
    addInputs(step, shape);
    sweeps.push_back({step});
  }
  return sweeps;
}

class Planner {
public:
  Planner(const ModelShape &shape, std::span<const int32_t> tokens, uint32_t positions)
      : shape(shape), tokens(tokens), table(shape.pools.size() * shape.blocksFor(positions)) {
    // Backwards, so that a kernel which ignores the table is found out.
    std::iota(table.rbegin(), table.rend(), 0);
  }

  void add(StepSize size) {
    const uint32_t rows = std::min({size.rows, shape.contextLength, shape.maxRows});
    if (position + rows > shape.contextLength)
      position = 0;
    const uint32_t wanted = std::min(size.wanted, rows);
    const int64_t logitsBytes = int64_t{sizeof(float)} * wanted * shape.vocabSize;
    if (position == 0 || sweepRows + rows > SweepRows ||
        sweepBytes + logitsBytes > SweepLogitsBytes) {
      sweeps.emplace_back();
      sweepRows = 0;
      sweepBytes = 0;
    }
    sweepBytes += logitsBytes;
    Batch &step = sweeps.back().emplace_back();
    for (uint32_t row = 0; row < rows; ++row, ++position, ++sweepRows) {
      step.tokens.push_back(tokens[sent++ % tokens.size()]);
      step.positions.push_back(static_cast<int32_t>(position));
    }
    for (uint32_t index = 1; index <= wanted; ++index)
      step.wanted.push_back(static_cast<int32_t>(index * rows / wanted - 1));
    step.sequences.assign(rows, 0);
    // For attention that looks ahead, all but the first and the last row are as one image.
    step.lastVisible = step.positions;
    if (rows > 2)
      std::fill_n(step.lastVisible.begin() + 1, rows - 2, step.positions[rows - 2]);
    addInputs(step, shape);
    step.blockTables = table;
    step.pools = shape.pools.size();
    step.blockTableStride = table.size() / step.pools;
    if (shape.stateBytes == 0)
      return;
    step.stateSources = {step.positions.front() == 0 ? NoSlot : slot};
    step.stateTargets.assign(rows, NoSlot);
    step.stateTargets.back() = slot = 1 - slot;
  }

  std::vector<Sweep> sweeps;
  uint32_t position = 0;

private:
  const ModelShape &shape;
  std::span<const int32_t> tokens;
  std::vector<int32_t> table;
  size_t sent = 0;
  int32_t slot = 0;
  size_t sweepRows = 0;
  int64_t sweepBytes = 0;
};

} // namespace

std::vector<Sweep> planSteps(const ModelShape &shape, std::span<const int32_t> tokens) {
  if (shape.takesWholeTexts)
    return planWholeTexts(shape, tokens);
  uint32_t shortRows = 0;
  for (const StepSize size : ShortSteps)
    shortRows += size.rows;
  // The short steps come last, where attention has the most to do, if the context has room.
  uint32_t prompt = shape.contextLength;
  if (shape.contextLength >= LeastPrompt + shortRows)
    prompt = std::clamp<size_t>(tokens.size(), LeastPrompt, shape.contextLength - shortRows);

  Planner planner(shape, tokens, std::min(prompt + shortRows, shape.contextLength));
  planner.add({1, 1});
  while (planner.position < prompt)
    planner.add({prompt - planner.position, WantedInPrompt});
  for (const StepSize size : ShortSteps)
    planner.add(size);
  return std::move(planner.sweeps);
}

Batch joined(const Sweep &sweep) {
  Batch whole;
  for (const Batch &step : sweep) {
    for (const int32_t row : step.wanted)
      whole.wanted.push_back(static_cast<int32_t>(whole.tokens.size()) + row);
    std::ranges::copy(step.tokens, std::back_inserter(whole.tokens));
    std::ranges::copy(step.positions, std::back_inserter(whole.positions));
    std::ranges::copy(step.lastVisible, std::back_inserter(whole.lastVisible));
    whole.inputs.resize(step.inputs.size());
    for (size_t port = 0; port < step.inputs.size(); ++port) {
      std::ranges::copy(step.inputs[port].ids, std::back_inserter(whole.inputs[port].ids));
      std::ranges::copy(step.inputs[port].floats, std::back_inserter(whole.inputs[port].floats));
    }
  }
  return whole;
}

} // namespace ingot::diff
