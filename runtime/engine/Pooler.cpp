#include "runtime/engine/Pooler.h"

#include "runtime/support/Failures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

size_t requireEmbeddings(const ModelShape &shape) {
  if (shape.task.purpose == Task::Purpose::Classify)
    failAs<Unsupported>("this model gives no embeddings: it is a classifier or a reranker");
  const std::optional<size_t> projected = shape.findOutput(names::Embedding);
  const size_t port = projected ? *projected : requireHiddenStates(shape);
  if (shape.task.pooling == INGOT_POOLING_NONE)
    failAs<Unsupported>("this model's checkpoint makes its embeddings in a way that Ingot lacks; "
                        "`ingot export` names it");
  if (shape.task.pooling > INGOT_POOLING_WEIGHTED_MEAN)
    failAs<Unsupported>("this model's embeddings need a newer version of Ingot");
  return port;
}

void activate(std::vector<double> &scores, Task::Activation activation) {
  if (activation == Task::Activation::Sigmoid)
    for (double &score : scores)
      score = 1 / (1 + std::exp(-score));
  if (activation != Task::Activation::Softmax)
    return;
  const double largest = std::ranges::max(scores);
  double total = 0;
  for (double &score : scores)
    total += score = std::exp(score - largest);
  for (double &score : scores)
    score /= total;
}

} // namespace

size_t requireHiddenStates(const ModelShape &shape) {
  if (const std::optional<size_t> port = shape.findOutput(names::Hidden))
    return *port;
  if (shape.task.purpose != Task::Purpose::Generate)
    failAs<Unsupported>("this model gives only what its head makes of the hidden states");
  failAs<Unsupported>("this model was exported without hidden states, and so gives no "
                      "embeddings; export it again with this version of Ingot");
}

size_t requirePooledPort(const ModelShape &shape, uint32_t flags) {
  if ((flags & INGOT_REQUEST_EMBED) != 0)
    return requireEmbeddings(shape);
  const bool ranks = (flags & INGOT_REQUEST_RANK) != 0;
  const std::optional<size_t> port = shape.findOutput(names::Scores);
  if (!port)
    failAs<Unsupported>("this model is no ", ranks ? "reranker" : "classifier",
                        ": its checkpoint has no head for scores");
  if (ranks && shape.outputs[*port].width != 1)
    failAs<Unsupported>("this model is no reranker: it has ", shape.outputs[*port].width,
                        " labels, and a reranker has one score");
  return *port;
}

uint32_t embeddingSizeOf(const ModelShape &shape) {
  return std::max(shape.widthOf(names::Embedding), shape.widthOf(names::Hidden));
}

Pooler::Pooler(const ModelShape &shape, uint32_t flags, std::span<const int32_t> ids,
               size_t unpooled)
    : port(requirePooledPort(shape, flags)), first(unpooled), end(ids.size()),
      pooling(shape.task.pooling) {
  if (first >= end)
    fail("the text has no token beyond its prompt");
  if ((flags & INGOT_REQUEST_EMBED) != 0)
    normalizes = shape.task.normalizes;
  else if ((flags & INGOT_REQUEST_RAW_SCORES) == 0)
    activation =
        (flags & INGOT_REQUEST_RANK) != 0 ? Task::Activation::Sigmoid : shape.task.activation;
  while (!shape.takesWholeTexts && end > first + 1 && ids[end - 1] == shape.task.paddingId)
    --end;
  if (pooling == INGOT_POOLING_LAST)
    first = end - 1;
  else if (pooling == INGOT_POOLING_FIRST)
    end = first + 1;
}

void Pooler::add(std::span<const float> row) {
  const double weight =
      pooling == INGOT_POOLING_WEIGHTED_MEAN ? static_cast<double>(first + count + 1) : 1;
  totalWeight += weight;
  if (count++ == 0)
    pooled.assign(row.size(), pooling == INGOT_POOLING_MAX ? -INFINITY : 0);
  if (pooling != INGOT_POOLING_MAX) {
    // What is not finite stays so in a sum.
    for (size_t at = 0; at < row.size(); ++at)
      pooled[at] += weight * row[at];
    return;
  }
  for (size_t at = 0; at < row.size(); ++at) {
    isFinite &= std::isfinite(row[at]);
    pooled[at] = std::max<double>(pooled[at], row[at]);
  }
}

std::vector<float> Pooler::finish() const {
  if (!isFinite || !std::ranges::all_of(pooled, [](double value) { return std::isfinite(value); }))
    return {};
  double divisor = pooling == INGOT_POOLING_MAX ? 1 : totalWeight;
  if (normalizes)
    divisor = std::max(
        std::sqrt(std::inner_product(pooled.begin(), pooled.end(), pooled.begin(), 0.0)), 1e-12);
  else if (pooling == INGOT_POOLING_SQRT_MEAN)
    divisor = std::sqrt(totalWeight);
  std::vector<double> result = pooled;
  for (double &value : result)
    value /= divisor;
  activate(result, activation);
  return {result.begin(), result.end()};
}

} // namespace ingot
