#include "compiler/diff/Cost.h"

#include <algorithm>
#include <cmath>

namespace ingot::diff {
namespace {

using Logits = std::span<const float>;

constexpr size_t GreedyTokens = 32;

bool isFinite(Logits logits) {
  return std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); });
}

int32_t likeliest(Logits logits) {
  return static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
}

double logSumExp(Logits logits) {
  const double largest = std::ranges::max(logits);
  double sum = 0;
  for (const double logit : logits)
    sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

/// KL(reference || other), in nats.
double divergence(Logits reference, Logits other) {
  const double referenceTotal = logSumExp(reference);
  const double otherTotal = logSumExp(other);
  double sum = 0;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double logProbability = reference[i] - referenceTotal;
    sum += std::exp(logProbability) * (logProbability - (other[i] - otherTotal));
  }
  return std::max(sum, 0.0);
}

} // namespace

CostReport measureCost(Backend &exported, Backend &reference, std::span<const int32_t> tokens) {
  const ModelShape shape = exported.shape();
  const size_t end = std::min<size_t>(tokens.size() + GreedyTokens, shape.contextLength);
  exported.reserveCache(shape.blocksFor(end));
  reference.reserveCache(shape.blocksFor(end));
  CostReport report{.positions = std::ssize(tokens),
                    .greedyTokens = static_cast<int64_t>(end - tokens.size())};
  const auto checkFinite = [&](Logits logits, size_t position) {
    if (!report.nonFinitePosition && !isFinite(logits))
      report.nonFinitePosition = position;
    return logits;
  };

  std::vector<int32_t> greedy;
  const size_t chunk = std::min(shape.maxRows, reference.shape().maxRows);
  for (size_t first = 0; first < tokens.size(); first += chunk) {
    const Batch batch = Batch::ofSequence(
        shape, tokens.subspan(first, std::min(chunk, tokens.size() - first)), first);
    exported.run(batch);
    reference.run(batch);
    for (size_t row = 0; row < batch.tokens.size(); ++row) {
      const Logits got = checkFinite(exported.logits(row), first + row);
      const Logits want = checkFinite(reference.logits(row), first + row);
      const double kl = divergence(want, got);
      report.meanKl += kl / report.positions;
      if (kl > report.maxKl) {
        report.maxKl = kl;
        report.maxKlPosition = static_cast<int64_t>(first + row);
      }
      const bool agree = likeliest(got) == likeliest(want);
      report.agreements += agree;
      if (first + row + 1 == tokens.size() && report.greedyTokens > 0) {
        greedy.push_back(likeliest(got));
        if (!agree)
          report.firstDivergence = 0;
      }
    }
  }
  if (report.firstDivergence || report.greedyTokens < 2)
    return report;

  // Until the two texts part they are one, so the slow reference can score the export's in one
  // batch.
  for (size_t position = tokens.size(); position + 1 < end; ++position) {
    exported.run(Batch::ofSequence(shape, {&greedy.back(), 1}, position));
    greedy.push_back(likeliest(checkFinite(exported.logits(0), position)));
  }
  reference.run(
      Batch::ofSequence(shape, std::span(greedy).first(greedy.size() - 1), tokens.size()));
  for (size_t next = 1; next < greedy.size() && !report.firstDivergence; ++next)
    if (likeliest(reference.logits(next - 1)) != greedy[next])
      report.firstDivergence = next;
  return report;
}

} // namespace ingot::diff
