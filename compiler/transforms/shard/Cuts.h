// Where the columns of a value may be cut between ranks, and where they are.
#pragma once

#include <cstdint>
#include <vector>

namespace ingot::shard {

/// Rank r has the columns from cuts[r] up to cuts[r + 1].
using Cuts = std::vector<int64_t>;

struct Axis {
  /// Each cut is at a multiple of both of these: the size of a head, and of a quantized group.
  int64_t headDim = 1;
  int64_t groupLength = 1;
  /// The columns of the query heads that share a KV head; 0 where there is no attention. A rank has
  /// either whole runs of them, or a part of one run and its own copy of that KV head.
  int64_t runLength = 0;
  int64_t width = 0;
  /// Its columns are whole experts, so that no cut is better than another.
  bool isOfExperts = false;

  /// Every number of ranks up to this one fits.
  int64_t mostRanks() const;
  /// As even as the axis allows.
  Cuts cut(int64_t ranks) const;
};

} // namespace ingot::shard
