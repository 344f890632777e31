#pragma once

#include "compiler/eager/Ops.h"

namespace ingot::eager {

/// One `llm.index`, with the keys of one sequence.
class Index {
public:
  /// It chooses `most` groups of `group` positions.
  Index(int64_t most, int64_t group) : most(most), group(group) {}

  /// The rows are at consecutive positions from `firstPosition`; any later ones are forgotten.
  Rows operator()(const Rows &query, const Rows &key, int64_t firstPosition, Workers &workers);

  /// Whether a kernel might rightly choose so for this query, since scores that differ by less than
  /// their rounding may come in either order.
  bool allows(std::span<const float> query, int64_t position, std::span<const float> chosen) const;

private:
  std::span<const float> keyOf(int64_t number) const { return keys[(number + 1) * group - 1]; }
  double scoreOf(std::span<const float> query, int64_t number) const;

  int64_t most;
  int64_t group;
  /// By position.
  Rows keys;
};

} // namespace ingot::eager
