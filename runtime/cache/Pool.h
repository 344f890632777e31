#pragma once

#include "runtime/cache/Sequence.h"

namespace ingot {

/// The nodes of the tree that have the start of a sequence's tokens.
struct Prefix {
  /// As far as the tokens agree. The last node may agree only in part.
  Path path;
  /// How many whole blocks agree, in positions. Other sequences may be reading those.
  size_t agreed = 0;
};

/// One kind of memory that a sequence needs in order to go on: the keys and values of some layers,
/// or a recurrent state. What outlives a sequence hangs on the nodes of the one PrefixTree.
class Pool {
public:
  virtual ~Pool() = default;

  /// The latest position, up to this one, that a sequence with this prefix can go on from.
  virtual size_t resumable(const Prefix &prefix, size_t position) const = 0;
  /// Gives a sequence that is being opened what it needs to go on from `sequence.cached`.
  virtual void fork(Sequence &sequence, const Prefix &prefix) = 0;
  /// After a step, once the filled blocks have their nodes: releases what the sequence has passed,
  /// and what belonged to a rejected draft.
  virtual void settle(Sequence &sequence) noexcept = 0;
};

} // namespace ingot
