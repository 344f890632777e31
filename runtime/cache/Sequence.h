#pragma once

#include "runtime/cache/PrefixTree.h"

#include <array>

namespace ingot {

/// A sequence's block table in one pool.
struct Table {
  /// By block. The sequence holds those from `first` on; the others are 0, and never read.
  std::vector<int32_t> pages;
  size_t first = 0;
};

/// Tokens, and the pages that hold the state of the first `cached` of them.
struct Sequence {
  size_t pending() const { return tokens.size() - cached; }
  size_t heldPages() const {
    size_t count = 0;
    for (const Table &table : tables)
      count += table.pages.size() - table.first;
    return count;
  }

  std::vector<int32_t> tokens;
  /// Whether it uses the pages of other sequences, and offers its own.
  bool shares = true;
  /// It shares only with sequences of the same scope.
  uint64_t scope = 0;
  /// Positions near which a later prompt may well part from this one, so that it needs the window
  /// there: the end of this prompt, and where this prompt parted from an earlier one. 0 is none.
  std::array<size_t, 2> marks = {};
  size_t cached = 0;
  /// For each pool, while it is open.
  std::vector<Table> tables;
  /// These blocks are in the tree, and are never written again.
  Path path;
  /// By position: its recurrent state at `cached`, unless that is 0, and those that the next step
  /// is to write.
  std::vector<Snapshot> states;
};

} // namespace ingot
