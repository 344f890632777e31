// Guesses with the head that a checkpoint brings for that. Its row at position p takes the token at
// p and the model's `states` at p - 1, and gives the logits of the token at p + 1. Past the rows
// that the model has run, its own `states` stand in for the model's.
//
// It has a KV cache of its own. A row that was fed with such stand-ins is fed again once the model
// has given the true states, so the cache always equals that of a fresh prefill.
#pragma once

#include "runtime/cache/KvCache.h"
#include "runtime/engine/BatchBuilder.h"
#include "runtime/engine/drafters/SampledTrack.h"

namespace ingot {

class OwnDrafter final : public Drafter {
public:
  /// `entry` is the head. The sizes of the cache are as for KvCache.
  OwnDrafter(std::unique_ptr<Backend> entry, const ModelShape &modelShape, uint64_t cacheBytes,
             uint64_t prefixBytes);

  uint32_t kind() const override { return INGOT_SPECULATE_DRAFT; }
  std::unique_ptr<Track> follow(const Sequence &text, const SamplingOptions &sampling) override;
  bool readsSteps() const override { return true; }
  void read(Track &track, const Sequence &text, const StepRows &rows) override;
  void guess(std::span<Track *const> tracks) override;
  const StepTimes *times() const override { return &stepTimes; }

private:
  class Follower;

  /// Runs what the followers have yet to feed, or as much as fits. Returns the number of rows.
  size_t step(std::span<Track *const> tracks, bool wantsGuesses);

  std::unique_ptr<Backend> head;
  ModelShape shape;
  /// The ports of the states: the model's output, and the head's input and output.
  size_t modelPort;
  size_t inputPort;
  size_t outputPort;
  KvCache cache;
  BatchBuilder batch;
  /// Of the batch's rows.
  std::vector<float> states;
  Sampler sampler;
  StepTimes stepTimes;
  /// By the way to choose, as in DraftModel.
  SampledTrack::Rates hitRates;
};

} // namespace ingot
