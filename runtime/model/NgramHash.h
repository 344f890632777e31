#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ingot {

/// Gives an input port, for each token, a hash of the n-gram that ends with it.
struct NgramHash {
  /// `latest` has a token and then those before it, as far as the text has any.
  int32_t idOf(std::span<const int32_t> latest) const {
    uint64_t mixed = 0;
    bool hasEnded = false;
    for (size_t back = 0; back < multipliers.size(); ++back) {
      hasEnded = hasEnded || back >= latest.size() || (back != 0 && latest[back] == boundary);
      mixed ^= static_cast<uint64_t>(hasEnded ? boundary : latest[back]) * multipliers[back];
    }
    return static_cast<int32_t>(mixed % rows);
  }

  bool operator==(const NgramHash &) const = default;

  std::string port;
  /// One for each token of the n-gram, the latest first.
  std::vector<uint64_t> multipliers;
  /// Of the table.
  uint32_t rows = 1;
  /// No n-gram reaches back past this token, which also stands for those before a text's start.
  int32_t boundary = 0;
};

} // namespace ingot
