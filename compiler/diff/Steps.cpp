#include "compiler/diff/Steps.h"

#include "compiler/diff/Memory.h"

#include <algorithm>
#include <array>
#include <numeric>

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
  }
  return whole;
}

} // namespace ingot::diff
