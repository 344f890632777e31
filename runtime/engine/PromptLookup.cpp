#include "runtime/engine/PromptLookup.h"

#include <algorithm>
#include <bit>

namespace ingot {
namespace {

/// With the token that is fed anyway, these fill two tiles of four rows.
constexpr size_t MaxDraft = 7;
/// The weight of the latest token in a rate of success.
constexpr float Learning = 0.1F;

/// The time that the `count`-th drafted row adds, in steps of one row. A few rows ride along on
/// the reading of the weights; then a step turns compute-bound.
float costOfRow(size_t count) { return count <= 3 ? 0.2F : 0.25F; }

} // namespace

PromptLookup::PromptLookup(std::span<const int32_t> prompt) {
  const std::span<const int32_t> tail = prompt.last(std::min<size_t>(prompt.size(), LongMatch));
  tokens.assign(prompt.begin(), tail.begin());
  matchLengths.resize(tokens.size());
  for (const int32_t token : tail)
    extend(token);
}

size_t PromptLookup::classOf(size_t matchLength) {
  return std::bit_width(std::min<size_t>(matchLength, LongMatch)) - 1;
}

void PromptLookup::append(int32_t token) {
  if (bestLength != 0) {
    float &rate = successRates[classOf(bestLength)];
    rate += Learning * ((tokens[bestSequel] == token ? 1.0F : 0.0F) - rate);
  }
  extend(token);
}

void PromptLookup::extend(int32_t token) {
  nextLengths.assign(tokens.size(), 0);
  bestLength = 0;
  for (auto at = std::ranges::find(tokens, token); at != tokens.end();
       at = std::find(at + 1, tokens.end(), token)) {
    const size_t position = at - tokens.begin();
    const int before = position == 0 ? 0 : matchLengths[position - 1];
    nextLengths[position] = std::min<int>(before + 1, LongMatch);
    if (nextLengths[position] >= bestLength) {
      bestLength = nextLengths[position];
      bestSequel = position + 1;
    }
  }
  matchLengths.swap(nextLengths);
  tokens.push_back(token);
}

std::vector<int32_t> PromptLookup::draft(size_t limit) const {
  std::vector<int32_t> drafted;
  float survival = 1;
  float expectedTokens = 1;
  float cost = 1;
  while (bestLength != 0 && drafted.size() < std::min(limit, MaxDraft)) {
    survival *= successRates[classOf(bestLength + drafted.size())];
    const float rowCost = costOfRow(drafted.size() + 1);
    // The rates are noisy and a lost draft slows plain text, so a row must pay with a margin.
    constexpr float Margin = 1.25F;
    if (survival / rowCost < std::max(Margin, expectedTokens / cost))
      break;
    expectedTokens += survival;
    cost += rowCost;
    // A match that runs into the end of the text is a repeating pattern.
    const size_t source = bestSequel + drafted.size();
    drafted.push_back(source < tokens.size() ? tokens[source] : drafted[source - tokens.size()]);
  }
  return drafted;
}

} // namespace ingot
