#include "compiler/diff/Cost.h"

#include "compiler/diff/Memory.h"

#include <algorithm>

namespace ingot::diff {
namespace {

using Tokens = std::span<const int32_t>;

/// Runs the last so many tokens of the prompt and what follows it.
void runLast(Backend &backend, size_t count, Tokens prompt, Tokens following = {}) {
  std::vector<int32_t> all(prompt.begin(), prompt.end());
  std::ranges::copy(following, std::back_inserter(all));
  const size_t first = all.size() - count;
  backend.run(
      Batch::ofSequence(backend.shape(), Tokens(all).last(count), first, Tokens(all).first(first)));
}

void extendText(Backend &backend, Tokens prompt, int64_t length, std::vector<int32_t> &text) {
  while (std::ssize(text) < length) {
    runLast(backend, 1, prompt, text);
    text.push_back(likeliest(backend.logits(0)));
  }
}

} // namespace

CostReport measureCost(Backend &exported, Backend &reference, std::span<const int32_t> tokens,
                       size_t greedyTokens, ReferenceLogits *given) {
  const ModelShape shape = exported.shape();
  // An entry that takes whole texts cannot go on from one.
  const size_t end = std::min<size_t>(tokens.size() + (shape.takesWholeTexts ? 0 : greedyTokens),
                                      shape.contextLength);
  exported.reserveCache(shape.blocksFor(end));
  reference.reserveCache(shape.blocksFor(end));
  CostReport report{.positions = std::ssize(tokens),
                    .greedyTokens = static_cast<int64_t>(end - tokens.size())};
  const auto checkFinite = [&](Logits logits, size_t position) {
    if (!report.nonFinitePosition && !isFinite(logits))
      report.nonFinitePosition = position;
    return logits;
  };

  std::vector<int32_t> &greedy = report.exportedText;
  const size_t chunk =
      shape.takesWholeTexts
          ? tokens.size()
          : std::clamp<size_t>(CostLogitsBytes / sizeof(float) / shape.vocabSize, 1,
                               std::min(shape.maxRows, reference.shape().maxRows));
  for (size_t first = 0; first < tokens.size(); first += chunk) {
    const size_t rows = std::min(chunk, tokens.size() - first);
    runLast(exported, rows, tokens.first(first + rows));
    runLast(reference, rows, tokens.first(first + rows));
    for (size_t row = 0; row < rows; ++row) {
      const Logits got = checkFinite(exported.logits(row), first + row);
      const Logits want = checkFinite(reference.logits(row), first + row);
      const double kl = divergence(want, got);
      if (given)
        given->compare(first + row, want, got);
      report.klByPosition.push_back(kl);
      report.meanKl += kl / report.positions;
      if (kl > report.maxKl) {
        report.maxKl = kl;
        report.maxKlPosition = static_cast<int64_t>(first + row);
      }
      const bool agree = likeliest(got) == likeliest(want);
      report.agreements += agree;
      if (first + row + 1 == tokens.size() && report.greedyTokens > 0) {
        greedy.push_back(likeliest(got));
        report.referenceText.push_back(likeliest(want));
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
    runLast(exported, 1, tokens, greedy);
    greedy.push_back(likeliest(checkFinite(exported.logits(0), position)));
  }
  runLast(reference, greedy.size() - 1, tokens, std::span(greedy).first(greedy.size() - 1));
  for (size_t next = 1; next < greedy.size() && !report.firstDivergence; ++next) {
    report.referenceText.push_back(likeliest(reference.logits(next - 1)));
    if (report.referenceText.back() != greedy[next])
      report.firstDivergence = next;
  }
  return report;
}

void completeTexts(Backend &exported, Backend &reference, std::span<const int32_t> tokens,
                   CostReport &report) {
  extendText(exported, tokens, report.greedyTokens, report.exportedText);
  extendText(reference, tokens, report.greedyTokens, report.referenceText);
}

} // namespace ingot::diff
