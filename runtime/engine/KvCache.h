#pragma once

#include "runtime/engine/Backend.h"

#include <deque>
#include <functional>
#include <optional>
#include <queue>

namespace ingot {

/// Tokens, and the blocks that hold the keys and values of the first `cached` of them.
struct Sequence {
  std::vector<int32_t> tokens;
  size_t cached = 0;
  std::vector<int32_t> blocks;
  /// The most blocks that it may come to hold.
  uint32_t promisedBlocks = 0;
};

/// Decides which blocks of a backend's cache belong to which sequence. An open sequence is promised
/// all the blocks that it may need but takes them one by one, lowest first, so that the memory in
/// use stays compact. A closed one keeps its blocks, for a later prompt that begins alike, until
/// they are needed.
class KvCache {
public:
  /// With a `budgetBytes` of 0, there is room for one whole context.
  KvCache(const ModelShape &shape, uint64_t budgetBytes);

  uint32_t blockCount() const { return totalBlocks; }
  uint32_t unpromisedBlocks() const { return totalBlocks - promisedBlocks; }
  /// Of one sequence.
  uint32_t maxPositions() const;

  /// A sequence of `tokens` that may grow to `positions`, or nothing while there is no room. Up to
  /// `reusable` of its tokens may already be cached.
  std::optional<Sequence> open(std::span<const int32_t> tokens, size_t positions, size_t reusable);
  /// Gives an open sequence the blocks for `positions`.
  void grow(Sequence &sequence, size_t positions);
  void close(Sequence sequence);

private:
  int32_t takeBlock();
  void shrink(Sequence &sequence, size_t positions);

  ModelShape shape;
  uint32_t totalBlocks;
  uint32_t promisedBlocks = 0;
  uint32_t firstUntouched = 0;
  std::priority_queue<int32_t, std::vector<int32_t>, std::greater<>> released;
  /// Oldest first; each holds a block.
  std::deque<Sequence> closed;
};

} // namespace ingot
