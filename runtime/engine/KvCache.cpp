#include "runtime/engine/KvCache.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>

namespace ingot {
namespace {

uint32_t blocksWithin(const ModelShape &shape, uint64_t budgetBytes) {
  if (budgetBytes == 0)
    return shape.blocksFor(shape.contextLength);
  if (budgetBytes < shape.kvBlockBytes)
    fail("a KV cache of ", budgetBytes, " bytes is too small: one block needs ",
         shape.kvBlockPositions, " positions x ", shape.kvBlockBytes / shape.kvBlockPositions,
         " bytes = ", shape.kvBlockBytes, " bytes");
  return std::min<uint64_t>(budgetBytes / std::max<uint64_t>(shape.kvBlockBytes, 1),
                            limits::MaxIndex);
}

size_t cachedPrefix(const Sequence &sequence, std::span<const int32_t> tokens) {
  const auto cached = std::span(sequence.tokens).first(sequence.cached);
  return std::ranges::mismatch(cached, tokens).in1 - cached.begin();
}

} // namespace

KvCache::KvCache(const ModelShape &shape, uint64_t budgetBytes)
    : shape(shape), totalBlocks(blocksWithin(shape, budgetBytes)) {}

uint32_t KvCache::maxPositions() const {
  return std::min<uint64_t>(shape.contextLength, uint64_t{totalBlocks} * shape.kvBlockPositions);
}

std::optional<Sequence> KvCache::open(std::span<const int32_t> tokens, size_t positions,
                                      size_t reusable) {
  const uint32_t needed = shape.blocksFor(positions);
  if (needed > unpromisedBlocks())
    return std::nullopt;
  // Taking over a closed sequence even when nothing matches keeps the number of sequences, and so
  // the committed memory, to what was once in use at the same time.
  Sequence sequence;
  const auto shared = [&](const Sequence &old) {
    return cachedPrefix(old, tokens.first(reusable));
  };
  if (const auto best = std::ranges::max_element(closed, {}, shared); best != closed.end()) {
    sequence = std::move(*best);
    closed.erase(best);
    shrink(sequence, shared(sequence));
  }
  sequence.tokens.assign(tokens.begin(), tokens.end());
  sequence.promisedBlocks = needed;
  promisedBlocks += needed;
  return sequence;
}

void KvCache::grow(Sequence &sequence, size_t positions) {
  while (sequence.blocks.size() < shape.blocksFor(positions))
    sequence.blocks.push_back(takeBlock());
}

void KvCache::close(Sequence sequence) {
  promisedBlocks -= sequence.promisedBlocks;
  shrink(sequence, sequence.cached);
  if (!sequence.blocks.empty())
    closed.push_back(std::move(sequence));
}

int32_t KvCache::takeBlock() {
  if (released.empty() && firstUntouched < totalBlocks)
    return static_cast<int32_t>(firstUntouched++);
  if (released.empty()) {
    // The promises add up to no more than the cache, so a closed sequence has the block.
    Sequence &oldest = closed.front();
    shrink(oldest, (oldest.blocks.size() - 1) * shape.kvBlockPositions);
    if (oldest.blocks.empty())
      closed.pop_front();
  }
  const int32_t block = released.top();
  released.pop();
  return block;
}

void KvCache::shrink(Sequence &sequence, size_t positions) {
  sequence.cached = positions;
  for (; sequence.blocks.size() > shape.blocksFor(positions); sequence.blocks.pop_back())
    released.push(sequence.blocks.back());
}

} // namespace ingot
