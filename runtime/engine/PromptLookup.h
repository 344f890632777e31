// Drafts tokens for speculation: where the text's latest tokens occurred before, what followed them
// then may follow again.
//
// Every token shows whether the lookup would have guessed it, drafted or not. So the rate of
// success is learnt at no cost, for each length of match, and a draft goes on only while its next
// token is likely enough to pay for its row.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

class PromptLookup {
public:
  explicit PromptLookup(std::span<const int32_t> prompt);

  void append(int32_t token);

  /// Up to `limit` tokens to try after those so far.
  std::vector<int32_t> draft(size_t limit) const;

private:
  /// Longer matches count as this long.
  static constexpr uint8_t LongMatch = 16;
  static size_t classOf(size_t matchLength);

  void extend(int32_t token);

  std::vector<int32_t> tokens;
  /// For each position but the last, how many tokens up to it equal those up to the last.
  std::vector<uint8_t> matchLengths;
  std::vector<uint8_t> nextLengths;
  /// The longest match, the latest among equals, and the position after it.
  uint8_t bestLength = 0;
  size_t bestSequel = 0;
  /// For matches of 1, 2-3, 4-7, 8-15 and more tokens.
  std::array<float, 5> successRates = {0.1F, 0.25F, 0.5F, 0.7F, 0.85F};
};

} // namespace ingot
