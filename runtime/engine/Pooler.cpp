#include "runtime/engine/Pooler.h"

#include "runtime/support/Failures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {

void requireHiddenStates(const ModelShape &shape) {
  if (shape.hiddenSize == 0)
    failAs<Unsupported>("this model was exported without hidden states, and so gives no "
                        "embeddings; export it again with this version of Ingot");
}

void requireEmbeddings(const ModelShape &shape) {
  requireHiddenStates(shape);
  if (shape.embedding.pooling == INGOT_POOLING_NONE)
    failAs<Unsupported>("this model's checkpoint makes its embeddings in a way that Ingot lacks; "
                        "`ingot export` names it");
  if (shape.embedding.pooling > INGOT_POOLING_WEIGHTED_MEAN)
    failAs<Unsupported>("this model's embeddings need a newer version of Ingot");
}

Pooler::Pooler(const ModelShape &shape)
    : pooling(shape.embedding.pooling), normalizes(shape.embedding.normalizes) {
  requireEmbeddings(shape);
}

size_t Pooler::firstPosition(size_t length) const {
  return pooling == INGOT_POOLING_LAST ? length - 1 : 0;
}

void Pooler::add(std::span<const float> hidden) {
  isFinite &= std::ranges::all_of(hidden, [](float value) { return std::isfinite(value); });
  if (++count == 1 || pooling == INGOT_POOLING_LAST) {
    pooled.assign(hidden.begin(), hidden.end());
    return;
  }
  const double weight = pooling == INGOT_POOLING_WEIGHTED_MEAN ? static_cast<double>(count) : 1;
  for (size_t at = 0; at < hidden.size() && pooling != INGOT_POOLING_FIRST; ++at)
    pooled[at] = pooling == INGOT_POOLING_MAX ? std::max<double>(pooled[at], hidden[at])
                                              : pooled[at] + weight * hidden[at];
}

std::vector<float> Pooler::finish() const {
  if (!isFinite)
    return {};
  const auto positions = static_cast<double>(count);
  double divisor = 1;
  if (normalizes)
    divisor = std::max(
        std::sqrt(std::inner_product(pooled.begin(), pooled.end(), pooled.begin(), 0.0)), 1e-12);
  else if (pooling == INGOT_POOLING_MEAN)
    divisor = positions;
  else if (pooling == INGOT_POOLING_SQRT_MEAN)
    divisor = std::sqrt(positions);
  else if (pooling == INGOT_POOLING_WEIGHTED_MEAN)
    divisor = positions * (positions + 1) / 2;
  std::vector<float> embedding(pooled.size());
  std::ranges::transform(pooled, embedding.begin(),
                         [&](double value) { return static_cast<float>(value / divisor); });
  return embedding;
}

} // namespace ingot
