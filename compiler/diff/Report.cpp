#include "compiler/diff/Report.h"

#include <algorithm>
#include <charconv>

namespace ingot::diff {

std::optional<int64_t> layerOf(std::string_view name) {
  constexpr std::string_view Prefix = "layers.";
  int64_t layer = 0;
  if (!name.starts_with(Prefix) ||
      std::from_chars(name.begin() + Prefix.size(), name.end(), layer).ec != std::errc())
    return std::nullopt;
  return layer;
}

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
  return weights.faults.empty() && (!reference || reference->passed()) && cost &&
         !cost->nonFinitePosition &&
         std::ranges::all_of(variants, [](const auto &variant) { return variant.faults.empty(); });
}

} // namespace ingot::diff
