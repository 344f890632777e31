#include "runtime/engine/BatchBuilder.h"

#include "runtime/support/Limits.h"

#include <algorithm>

namespace ingot {

void BatchBuilder::clear() {
  for (auto *list :
       {&batch.tokens, &batch.positions, &batch.sequences, &batch.wanted, &batch.lastVisible,
        &batch.blockTables, &batch.stateSources, &batch.stateTargets, &types})
    list->clear();
  batch.earlier.clear();
  sequences.clear();
  longest = 0;
}

size_t BatchBuilder::add(const Sequence &sequence, std::span<const int32_t> draft, size_t begin,
                         size_t end, size_t firstLogits, size_t endOfWanted) {
  const size_t length = sequence.tokens.size();
  const size_t firstWanted = batch.wanted.size();
  const auto tokenAt = [&](size_t position) {
    return position < length ? sequence.tokens[position] : draft[position - length];
  };
  std::vector<int32_t> &earlier =
      batch.earlier.emplace_back(std::min(begin, limits::MaxNgramLength));
  for (size_t back = 0; back < earlier.size(); ++back)
    earlier[back] = tokenAt(begin - 1 - back);
  for (size_t position = begin; position < end; ++position) {
    if (position >= firstLogits && position < endOfWanted)
      batch.wanted.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.tokens.push_back(tokenAt(position));
    batch.positions.push_back(static_cast<int32_t>(position));
    batch.sequences.push_back(static_cast<int32_t>(sequences.size()));
  }
  if (!sequence.states.empty())
    addStates(sequence, begin, end);
  sequences.push_back(&sequence);
  longest = std::max(longest, end);
  return firstWanted;
}

void BatchBuilder::addTypes(std::span<const int32_t> tokenTypes, size_t begin, size_t end) {
  types.resize(batch.tokens.size() - (end - begin));
  std::ranges::copy(tokenTypes.subspan(begin, end - begin), std::back_inserter(types));
}

void BatchBuilder::addStates(const Sequence &sequence, size_t begin, size_t end) {
  batch.stateSources.push_back(NoSlot);
  batch.stateTargets.resize(batch.tokens.size(), NoSlot);
  const auto targets = std::span(batch.stateTargets).last(end - begin);
  for (const auto [position, slot] : sequence.states) {
    if (position == begin)
      batch.stateSources.back() = slot;
    else if (position > begin && position <= end)
      targets[position - begin - 1] = slot;
  }
}

Batch &BatchBuilder::finish(const ModelShape &shape) {
  const size_t stride = batch.blockTableStride = shape.blocksFor(longest);
  batch.pools = shape.pools.size();
  batch.blockTables.resize(batch.pools * sequences.size() * stride);
  std::span<int32_t> rest = batch.blockTables;
  for (size_t pool = 0; pool < batch.pools; ++pool)
    for (const Sequence *sequence : sequences) {
      const std::vector<int32_t> &pages = sequence->tables[pool].pages;
      std::copy_n(pages.begin(), std::min(pages.size(), stride), rest.begin());
      rest = rest.subspan(stride);
    }
  batch.inputs.clear();
  for (const Port &port : shape.inputs)
    batch.inputs.push_back(
        {.ids = port.name == names::TokenTypes ? types : std::vector<int32_t>()});
  batch.completeInputs(shape);
  return batch;
}

} // namespace ingot
