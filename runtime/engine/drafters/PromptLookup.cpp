#include "runtime/engine/drafters/PromptLookup.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ingot {
namespace {

/// The weight of the latest token in a rate of success.
constexpr float Learning = 0.1F;
/// Longer matches count as this long.
constexpr uint8_t LongMatch = 16;

size_t classOf(size_t matchLength) {
  return std::bit_width(std::min<size_t>(matchLength, LongMatch)) - 1;
}

class Matches final : public Track {
public:
  explicit Matches(std::span<const int32_t> text) {
    const std::span<const int32_t> tail = text.last(std::min<size_t>(text.size(), LongMatch));
    tokens.assign(text.begin(), tail.begin());
    matchLengths.resize(tokens.size());
    for (const int32_t token : tail)
      extend(token);
  }

  void update(std::span<const int32_t> text) override {
    guesses.clear();
    chances.clear();
    for (const int32_t token : text.subspan(tokens.size())) {
      if (bestLength != 0) {
        float &rate = successRates[classOf(bestLength)];
        rate += Learning * ((tokens[bestSequel] == token ? 1.0F : 0.0F) - rate);
      }
      extend(token);
    }
  }

  float prospect(size_t number) const override {
    return bestLength == 0 ? 0 : successRates[classOf(bestLength + number)];
  }

  void guess() {
    if (bestLength == 0)
      return;
    // A match that runs into the end of the text is a repeating pattern.
    const size_t source = bestSequel + guesses.size();
    const int32_t token = source < tokens.size() ? tokens[source] : guesses[source - tokens.size()];
    if (token < 0) // No model writes an image.
      return;
    chances.push_back(prospect(guesses.size()));
    guesses.push_back(token);
  }

private:
  void extend(int32_t token) {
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

} // namespace

std::unique_ptr<Track> PromptLookup::follow(const Sequence &text,
                                            const SamplingOptions & /*sampling*/) {
  return std::make_unique<Matches>(text.tokens);
}

void PromptLookup::guess(std::span<Track *const> tracks) {
  for (Track *track : tracks)
    static_cast<Matches *>(track)->guess();
}

} // namespace ingot
