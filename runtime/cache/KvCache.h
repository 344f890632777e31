#pragma once

#include "runtime/backend/Backend.h"
#include "runtime/cache/PagePool.h"
#include "runtime/cache/StatePool.h"

namespace ingot {

/// Decides which pages and recurrent states of a backend's cache belong to which sequences, by
/// asking the same of every pool. A call that runs out of memory leaves everything in order.
class KvCache {
public:
  /// With a `budgetBytes` of 0, there is room for one sequence as long as the context. Idle pages
  /// beyond `prefixBytes` are given up before more memory is touched. With a `prefixBytes` of 0, a
  /// new sequence replaces an idle branch instead, so one sequence after another leaves one path.
  KvCache(const ModelShape &shape, uint64_t budgetBytes, uint64_t prefixBytes);
  KvCache(const KvCache &) = delete;
  KvCache &operator=(const KvCache &) = delete;

  /// A block is as many pages as there are pools.
  uint32_t blockCount() const { return totalBlocks; }
  uint32_t stateCount() const { return states.slotCount(); }
  size_t poolCount() const { return pools.size(); }
  /// Those that no sequence holds, the idle ones included.
  uint32_t freePages() const { return pages.freeCount(); }
  uint32_t idlePages() const { return pages.idleCount(); }
  /// Of one sequence.
  uint32_t maxPositions() const { return longest; }
  /// The pages that an open sequence may yet need, on its way to this length.
  size_t growthOf(const Sequence &sequence, size_t length) const;
  /// How many positions the row at `position` reads, on average over the layers.
  size_t positionsRead(size_t position) const;

  // Up to `reusable` of a closed sequence's tokens may turn out to be cached.

  /// The free pages that `open` would use now.
  size_t pagesToOpen(const Sequence &sequence, size_t reusable);
  /// Whether there is room for one more sequence's recurrent states.
  bool hasSpareStates() const { return states.canOpen(); }
  /// Forks it from what is cached, and reserves its pages. There must be enough of both.
  void open(Sequence &sequence, size_t reusable);
  /// Whether the `open` sequence is about to fill a block that the closed one could then share.
  bool isAboutToShare(const Sequence &open, const Sequence &closed, size_t reusable) const;

  /// Gives it the pages for its next row, and returns whether there were enough.
  bool reserve(Sequence &sequence);
  /// Adds pages and states for up to `positions`, and returns for how many of them there is room.
  /// The rows before `from` have been fed or planned already.
  size_t grow(Sequence &sequence, size_t from, size_t positions);
  /// Whether `sequence.cached` may be set to this position, which has been fed.
  bool canGoOnFrom(const Sequence &sequence, size_t position) const {
    return states.hasStateAt(sequence, position);
  }
  /// After a step: offers the blocks that it has filled, and releases those that its windows have
  /// passed and those of a rejected draft.
  void settle(Sequence &sequence) noexcept;
  /// Leaves it only its tokens. It may be opened again.
  void close(Sequence &sequence) noexcept;

  // Saving and restoring.

  /// All that a sequence needs to go on from a position.
  struct Contents {
    size_t position = 0;
    /// Of each pool in turn.
    std::vector<int32_t> pages;
    int32_t state = NoSlot;
  };
  /// What a request with this prompt would start from. It is valid until the next change.
  Contents find(std::span<const int32_t> prompt);
  /// Opens a sequence with room for the state after all of its tokens, or gives nothing if that is
  /// not free. Once that is filled, set `cached` to offer it, and close the sequence.
  std::optional<Contents> openToFill(Sequence &sequence);

private:
  /// Where a sequence meets the tree.
  struct Match : Prefix {
    /// The idle node at which the two part, if it is to be given up.
    PrefixTree::Node *branch = nullptr;
    /// How far every pool has what the sequence needs.
    size_t position = 0;
  };

  Match match(const Sequence &sequence, size_t reusable);
  void fork(Sequence &sequence, const Match &from);
  void publish(Sequence &sequence, size_t endBlock) noexcept;

  ModelShape shape;
  uint32_t totalBlocks;
  uint32_t longest;
  bool keepsPrefixes;
  PrefixTree tree;
  Pages pages;
  std::vector<PagePool> pools;
  StatePool states;
  /// The states, and then those of pages.
  std::vector<Pool *> allPools;
};

} // namespace ingot
