#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace ingot::grammar {

/// How many there may be: of characters, items or repeats.
struct Count {
  int64_t least = 0;
  std::optional<int64_t> most;

  /// To what both allow.
  void narrow(const Count &other) {
    least = std::max(least, other.least);
    if (other.most)
      most = std::min(most.value_or(*other.most), *other.most);
  }
  bool isEmpty() const { return most && *most < least; }
  bool has(int64_t count) const { return count >= least && (!most || count <= *most); }
};

} // namespace ingot::grammar
