// Guesses with a small model that has the same tokens. It draws with the request's own settings and
// random numbers, so the nearer its logits are to the large model's, the more often both agree.
#pragma once

#include "runtime/cache/KvCache.h"
#include "runtime/engine/BatchBuilder.h"
#include "runtime/engine/drafters/SampledTrack.h"

namespace ingot {

class DraftModel final : public Drafter {
public:
  /// `vocabSize` is the large model's. The sizes of the cache are as for KvCache.
  DraftModel(std::unique_ptr<Backend> backend, uint32_t vocabSize, uint64_t cacheBytes,
             uint64_t prefixBytes);

  uint32_t kind() const override { return INGOT_SPECULATE_DRAFT; }
  std::unique_ptr<Track> follow(const Sequence &text, const SamplingOptions &sampling) override;
  void guess(std::span<Track *const> tracks) override;
  const StepTimes *times() const override { return &stepTimes; }

private:
  class Follower;

  std::span<const float> logits(size_t index);

  std::unique_ptr<Backend> model;
  ModelShape shape;
  uint32_t vocabSize;
  KvCache cache;
  BatchBuilder batch;
  Sampler sampler;
  StepTimes stepTimes;
  SampledTrack::Rates hitRates;
  std::vector<float> paddedLogits;
};

} // namespace ingot
