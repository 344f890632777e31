#pragma once

#include "runtime/include/ingot.h"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ingot {

/// IngotRequestOptions in ingot.h describes the fields.
struct SamplingOptions {
  float temperature = 0;
  uint32_t topK = 0;
  float topP = 0;
  float minP = 0;
  float repeatPenalty = 0;
  uint32_t repeatWindow = 0;
  uint64_t seed = 0;
  float presencePenalty = 0;
  float frequencyPenalty = 0;
  /// So many tokens of a history were given, and those two penalties pass over them.
  size_t promptLength = 0;
  std::vector<IngotLogitBias> biases;
  bool usesGumbel = false;

  bool isGreedy() const;
  bool changesLogits() const;
  bool takesLargestLogit() const { return isGreedy() && !changesLogits(); }
  /// Fails, naming the option, if one is out of range.
  void verify() const;
};

/// Chooses tokens. It keeps only working memory: a draw depends on the seed and the position alone,
/// so neither batching nor speculation can change it.
class Sampler {
public:
  /// The token to follow `history`, or nothing if a logit is not finite. Unless `mask` is empty,
  /// only the tokens whose bits it sets are considered, and there must be one.
  std::optional<int32_t> sample(std::span<const float> logits, std::span<const int32_t> history,
                                const SamplingOptions &options,
                                std::span<const uint32_t> mask = {});

  struct Guess {
    int32_t token;
    /// From 0 to 1: the higher, the more the logits must change for another token to come out.
    float firmness;
  };
  /// As `sample`, for a draft model's logits.
  std::optional<Guess> guess(std::span<const float> logits, std::span<const int32_t> history,
                             const SamplingOptions &options);

private:
  class Random;

  std::span<const float> penalize(std::span<const float> logits, std::span<const int32_t> history,
                                  const SamplingOptions &options);
  std::span<const float> keepAllowed(std::span<const float> logits, std::span<const uint32_t> mask);
  std::optional<int32_t> choose(std::span<const float> logits, const SamplingOptions &options,
                                size_t position, std::span<const uint32_t> mask);
  std::optional<float> scan(std::span<const float> logits);
  void keepLikeliest(std::span<const float> logits, size_t count);
  void weigh(std::span<const float> logits, float top, float sharpness);
  template <typename Pick>
  size_t draw(const SamplingOptions &options, Pick pick);
  template <typename Noise>
  size_t race(float floor, Noise noise);
  double massAbove(float floor);
  size_t indexAt(double mass, float floor, double total);

  std::vector<float> penalized;
  std::vector<bool> isPresent;
  std::vector<float> allowedLogits;
  /// The largest logit of each block, by which later passes skip most blocks.
  std::vector<float> blockMaxima;
  /// What top-k keeps, in the order of the ids.
  std::vector<int32_t> keptIds;
  std::vector<float> keptLogits;
  /// Probabilities relative to the likeliest token's, with zeros up to a whole block.
  std::vector<float> weights;
  std::vector<float> blockMasses;
  /// Of the latest draw.
  float firmness = 0;
};

} // namespace ingot
