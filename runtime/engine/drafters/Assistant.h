// Guesses with Gemma 4's assistant, which has no cache of its own and attends to the model's. A row
// takes a token and the model's hidden states before it. It gives the logits of the next token, and
// `states` that stand in for the model's in the next guess.
//
// All guesses of a draft see the same positions: a row's own is the last that the model has cached,
// and RoPE turns its query by the one after that, which comes at the port `query_position`.
#pragma once

#include "runtime/engine/BatchBuilder.h"
#include "runtime/engine/drafters/SampledTrack.h"

namespace ingot {

class Assistant final : public Drafter {
public:
  /// `entry` must borrow the cache of the model.
  Assistant(std::unique_ptr<Backend> entry, const ModelShape &modelShape);

  uint32_t kind() const override { return INGOT_SPECULATE_DRAFT; }
  std::unique_ptr<Track> follow(const Sequence &text, const SamplingOptions &sampling) override;
  bool readsSteps() const override { return true; }
  void read(Track &track, const Sequence &text, const StepRows &rows) override;
  void guess(std::span<Track *const> tracks) override;
  const StepTimes *times() const override { return &stepTimes; }

private:
  class Follower;

  std::unique_ptr<Backend> head;
  ModelShape shape;
  size_t modelPort;
  size_t inputPort;
  size_t positionPort;
  size_t outputPort;
  BatchBuilder batch;
  Sampler sampler;
  StepTimes stepTimes;
  SampledTrack::Rates hitRates;
};

} // namespace ingot
