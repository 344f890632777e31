#pragma once

#include "runtime/cache/Pool.h"

#include <list>

namespace ingot {

/// Hands out the slots for recurrent states. With no slots, all of it does nothing.
///
/// A state cannot be rolled back, so a step writes one for every position that a sequence may go on
/// from: the end of its own rows, each token of a draft, and its marks. A written state never
/// changes, so sequences may share one. Snapshots are kept on the node of their last token, until
/// their slot is needed. Only `plan` allocates.
class StatePool final : public Pool {
public:
  /// A running sequence reads one and writes another.
  static constexpr uint32_t SlotsOfSequence = 2;

  StatePool(uint32_t slots, size_t mostKept, size_t blockPositions, PrefixTree &tree);
  StatePool(const StatePool &) = delete;
  StatePool &operator=(const StatePool &) = delete;

  uint32_t slotCount() const { return holders.size(); }
  bool canOpen() const { return holders.empty() || claimed + SlotsOfSequence <= holders.size(); }

  size_t resumable(const Prefix &prefix, size_t position) const override;
  /// Of the snapshot after so many of the path's tokens, or NoSlot.
  int32_t find(const Path &path, size_t position) const;
  /// Whether the sequence has a state at this position, or needs none.
  bool hasStateAt(const Sequence &sequence, size_t position) const;

  /// Claims its slots, which there must be room for, and gives it the snapshot at `cached` if there
  /// is one. `sequence.states` must have room for that.
  void fork(Sequence &sequence, const Prefix &prefix) noexcept override;
  /// Gives it slots for the rows from `from` to `end`, and returns how far there were any. Its own
  /// tokens always get one, if it has been settled since it last fed some.
  size_t plan(Sequence &sequence, size_t from, size_t end);
  /// Keeps snapshots of its marks, and leaves it only the state at `cached`.
  void settle(Sequence &sequence) noexcept override;
  void close(Sequence &sequence) noexcept;

private:
  struct Kept {
    PrefixTree::Node *node;
    int32_t slot;
  };

  std::array<size_t, 2> markedPositions(const Sequence &sequence) const;
  bool add(Sequence &sequence, size_t position) noexcept;
  void drop(Sequence &sequence, size_t index) noexcept;
  void keep(const Sequence &sequence, Snapshot state) noexcept;
  void forget(int32_t slot) noexcept;
  void release(int32_t slot) noexcept;

  size_t mostKept;
  size_t blockPositions;
  /// For each slot: its sequences, and its snapshot.
  std::vector<uint32_t> holders;
  /// The latest to be released comes last, so that the memory in use stays compact.
  std::vector<int32_t> unused;
  /// Two for each open sequence, and one for each further state that it holds.
  size_t claimed = 0;
  /// The least recently used comes first.
  std::list<Kept> kept;
};

} // namespace ingot
