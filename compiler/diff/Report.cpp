#include "compiler/diff/Report.h"

#include <algorithm>

namespace ingot::diff {

double RankingReport::totalKl() const {
  double total = 0;
  for (const OpLoss &loss : ops)
    total += loss.kl;
  return total;
}

bool Report::isPastLimit() const {
  return klLimit && cost && !cost->nonFinitePosition && cost->meanKl > *klLimit;
}

bool Report::isRight() const {
  return weights.faults.empty() && (!reference || reference->passed()) && (cost || taskCost) &&
         !(cost && cost->nonFinitePosition) && !(taskCost && taskCost->nonFiniteText) &&
         (!imageCost || std::isfinite(imageCost->meanCosine)) &&
         std::ranges::all_of(variants, [](const auto &variant) { return variant.faults.empty(); });
}

} // namespace ingot::diff
