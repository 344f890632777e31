// Guesses from the text so far: where its latest tokens occurred before, what followed them then
// may follow again.
//
// Every token shows whether the lookup would have guessed it, drafted or not. So the rate of
// success is learnt at no cost, for each length of match.
#pragma once

#include "runtime/engine/Drafter.h"

namespace ingot {

class PromptLookup final : public Drafter {
public:
  uint32_t kind() const override { return INGOT_SPECULATE_LOOKUP; }
  std::unique_ptr<Track> follow(const Sequence &text, const SamplingOptions &sampling) override;
  void guess(std::span<Track *const> tracks) override;
};

} // namespace ingot
