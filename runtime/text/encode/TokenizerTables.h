#pragma once

#include "runtime/text/encode/BlobFormat.h"
#include "runtime/text/encode/Splitter.h"

#include <bitset>
#include <optional>
#include <vector>

namespace ingot {

/// Reads a blob in place. Each access is checked, so that opening one need not touch its pages.
class TokenizerTables {
public:
  struct Added {
    std::string_view pattern;
    int32_t id;
    uint32_t options;
  };

  /// The added tokens that are matched in one pass, sorted by pattern.
  struct AddedSet {
    std::vector<Added> tokens;
    std::bitset<256> firstBytes;
  };

  explicit TokenizerTables(std::string_view bytes);

  bool has(blob::Option option) const { return (header.options & option) != 0; }
  int32_t size() const { return static_cast<int32_t>(header.tokens.size / sizeof(blob::Token)); }

  std::string_view text(int32_t id) const;
  blob::TokenKind kind(int32_t id) const;
  /// The Normal token with these bytes, or NoToken.
  int32_t find(std::string_view bytes) const;
  double score(int32_t id) const;
  std::string_view characterMap() const;
  int32_t byteToken(uint8_t byte) const;
  /// Nothing if `joined` cannot be made from `left` and what follows it.
  std::optional<uint32_t> mergeRank(int32_t left, int32_t joined) const;

  blob::Header header{};
  AddedSet rawAdded;
  AddedSet normalizedAdded;
  std::vector<Splitter> splitters;

private:
  template <typename T>
  T element(blob::Range section, size_t index) const;
  std::string_view string(blob::Range range) const;
  int32_t checkedId(int32_t id) const;

  std::string_view contents;
};

} // namespace ingot
