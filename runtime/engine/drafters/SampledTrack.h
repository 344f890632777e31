#pragma once

#include "runtime/engine/Drafter.h"
#include "runtime/engine/drafters/HitRates.h"

namespace ingot {

/// The track of a drafter that draws its guesses from logits, and learns how far to trust them.
class SampledTrack : public Track {
public:
  /// Firmness means something else in each way to choose: greedy, plain and with Gumbel noise.
  using Rates = std::array<HitRates, 3>;

protected:
  SampledTrack(Rates &all, const SamplingOptions &sampling)
      : sampling(sampling),
        rates(all.at(sampling.isGreedy() ? 0 : 1 + size_t{sampling.usesGumbel})) {}

  /// The length of the text at the last call of `replaceGuesses`.
  size_t knownLength() const { return history.size() - guesses.size(); }

  /// Puts what the text has gained in the place of the guesses, and returns how many were right.
  size_t replaceGuesses(std::span<const int32_t> text) {
    const size_t known = knownLength();
    size_t right = 0;
    for (; right < guesses.size() && known + right < text.size(); ++right) {
      const bool hit = guesses[right] == text[known + right];
      rates.record(firmnesses[right], hit);
      if (!hit)
        break;
    }
    guesses.clear();
    chances.clear();
    firmnesses.clear();
    history.resize(known);
    std::ranges::copy(text.subspan(known), std::back_inserter(history));
    return right;
  }

  void addGuess(Sampler::Guess guess) {
    history.push_back(guess.token);
    guesses.push_back(guess.token);
    chances.push_back(rates.at(guess.firmness));
    firmnesses.push_back(guess.firmness);
  }

  const SamplingOptions &sampling;
  HitRates &rates;
  /// The whole text and the guesses, for the sampler.
  std::vector<int32_t> history;

private:
  std::vector<float> firmnesses;
};

} // namespace ingot
