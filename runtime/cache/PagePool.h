#pragma once

#include "runtime/cache/Pages.h"
#include "runtime/cache/Pool.h"
#include "runtime/include/ingot_abi.h"

namespace ingot {

/// Which blocks a pool's layers read: all so far, or those of a window. Nothing else in the engine
/// tells full pools and sliding ones apart.
class Window {
public:
  Window(const IngotPool &pool, size_t blockPositions);

  /// How many positions the row at `position` reads, its own included.
  size_t positionsRead(size_t position) const { return std::min(position + 1, positions); }
  /// The first block that it reads.
  size_t firstBlock(size_t position) const {
    return (position + 1 - positionsRead(position)) / blockPositions;
  }
  size_t blocksFor(size_t length) const { return (length + blockPositions - 1) / blockPositions; }
  /// The most blocks that one row reads, in a sequence of this length.
  size_t mostBlocks(size_t length) const {
    return std::min(blocksFor(length), blocksFor(positions - 1) + 1);
  }

  size_t blockPositions;

private:
  size_t positions;
};

/// The keys and values of the layers that have one kind of window. Chunked prompts, speculation,
/// shared prefixes and preemption are all made of these few operations.
class PagePool final : public Pool {
public:
  PagePool(size_t index, Window window, Pages &pages)
      : window(window), index(index), pages(pages) {}

  // Starting from what the tree holds along a path.

  size_t resumable(const Prefix &prefix, size_t position) const override;
  /// The free pages that `fork` at that position, and then `reserve` up to `dueBlocks`, would use.
  size_t pagesToFork(const Path &path, size_t position, size_t length) const;
  void fork(Sequence &sequence, const Prefix &prefix) override;
  /// Gives up, before any other, the idle pages of the path that lie behind the sequence.
  void demoteBehind(const Sequence &sequence) noexcept;

  // Running.

  /// The blocks that a sequence has between steps end here: they are all that its tokens need, as
  /// far as one row may read so many. So a long prompt claims its room when it starts.
  size_t dueBlocks(size_t cached, size_t length) const;
  /// Takes pages up to this block, and returns whether there were enough.
  bool reserve(Sequence &sequence, size_t endBlock);
  /// Offers the page of a filled block to other sequences, or swaps it for the node's own.
  void share(Sequence &sequence, size_t block, PrefixTree::Node &node) noexcept;
  void settle(Sequence &sequence) noexcept override;
  /// Releases the pages from this block on.
  void rollBack(Sequence &sequence, size_t endBlock) noexcept;

  const Window window;

private:
  bool isMarked(const Sequence &sequence, size_t block) const;

  size_t index;
  Pages &pages;
};

} // namespace ingot
