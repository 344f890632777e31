#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ingot::grammar {

/// A set of Unicode's characters. Surrogates are none.
class Characters {
public:
  /// The first and the last.
  using Span = std::pair<char32_t, char32_t>;

  Characters() = default;
  /// In any order, and they may overlap.
  Characters(std::vector<Span> given);
  static Characters of(std::u32string_view each);
  static Characters between(char32_t first, char32_t last) {
    return std::vector{Span(first, last)};
  }
  static Characters all() { return ~Characters(); }

  Characters operator~() const;
  Characters operator|(const Characters &other) const;
  Characters operator&(const Characters &other) const { return ~(~*this | ~other); }
  bool has(char32_t code) const;

  /// Ascending, with gaps between them.
  const std::vector<Span> &spans() const { return sorted; }

private:
  std::vector<Span> sorted;
};

} // namespace ingot::grammar
