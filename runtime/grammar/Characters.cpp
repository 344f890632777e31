#include "runtime/grammar/Characters.h"

#include <algorithm>

namespace ingot::grammar {
namespace {

constexpr Characters::Span Scalars[] = {{0, 0xD7FF}, {0xE000, 0x10FFFF}};

} // namespace

Characters::Characters(std::vector<Span> given) {
  std::ranges::sort(given);
  for (const auto &[lowest, highest] : Scalars)
    for (auto [first, last] : given) {
      first = std::max(first, lowest);
      last = std::min(last, highest);
      if (first > last)
        continue;
      if (!sorted.empty() && first <= sorted.back().second + 1)
        sorted.back().second = std::max(sorted.back().second, last);
      else
        sorted.emplace_back(first, last);
    }
}

Characters Characters::of(std::u32string_view each) {
  std::vector<Span> spans;
  for (const char32_t code : each)
    spans.emplace_back(code, code);
  return spans;
}

Characters Characters::operator~() const {
  std::vector<Span> gaps;
  char32_t next = 0;
  for (const auto &[first, last] : sorted) {
    if (first > next)
      gaps.emplace_back(next, first - 1);
    next = last + 1;
  }
  gaps.emplace_back(next, Scalars[1].second);
  return gaps;
}

Characters Characters::operator|(const Characters &other) const {
  std::vector<Span> both = sorted;
  both.insert(both.end(), other.sorted.begin(), other.sorted.end());
  return both;
}

bool Characters::has(char32_t code) const {
  const auto span = std::ranges::lower_bound(sorted, code, {}, &Span::second);
  return span != sorted.end() && span->first <= code;
}

} // namespace ingot::grammar
