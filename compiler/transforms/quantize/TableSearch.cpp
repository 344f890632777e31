#include "compiler/transforms/quantize/TableSearch.h"

#include <algorithm>

namespace ingot::lanes {

TableSearch::TableSearch(std::span<const int8_t> levels)
    : lowest(levels.front()), highest(levels.back()) {
  std::ranges::copy(levels, table.begin());
  for (size_t code = 1; code < levels.size(); ++code)
    widestGap = std::max(widestGap, static_cast<float>(levels[code] - levels[code - 1]));
  size_t code = 0;
  for (int half = 0; half < std::ssize(nearestCodes); ++half) {
    if (code + 1 < levels.size() && half - 256 >= levels[code] + levels[code + 1])
      ++code;
    nearestCodes[half] = static_cast<float>(code);
    nearestLevels[half] = levels[code];
  }
}

Grid TableSearch::operator()(Group group, const ScaleStore &store) {
  const auto [low, high] = rangeOf(group);
  const Lanes largest = high > -low ? high : low;
  const Lanes plain = covering({low, high}, store).scale;

  findImportances(group, /*clips=*/true, importances);
  Fit best{plain, splat(-1)};
  const auto consider = [&](Lanes start) {
    const Fit fit = refit(group, start, store);
    const Mask better = fit.explained > best.explained;
    best = {better ? fit.scale : best.scale, better ? fit.explained : best.explained};
  };
  // The largest weight goes to either end of the table: a little short of it, or past it.
  for (const float end : {lowest, highest})
    for (const float reach : {0.9F, 0.95F, 1.0F, 1.05F, 1.1F, 1.17F})
      consider(largest / (end * reach));
  consider(best.scale);

  const Lanes fitted = store.nearest(best.scale);
  const Loss loss = lossOf(group, fitted);
  const Lanes halfGap = plain * (widestGap / 2);
  const Lanes allowed = halfGap * halfGap * static_cast<float>(group.size());
  // An overflow must stay visible, for the caller to refuse.
  const Mask fits = allowed <= std::numeric_limits<float>::max();
  const Mask gains = loss.weighted < lossOf(group, plain).weighted;
  return {(fits & gains & (loss.squares <= allowed)) ? fitted : plain, Lanes{}};
}

TableSearch::Fit TableSearch::refit(Group group, Lanes start, const ScaleStore &store) const {
  const Lanes inverse = inverseOf(store.coarse(start));
  Lanes squares{};
  Lanes products{};
  for (size_t i = 0; i < group.size(); ++i) {
    const Lanes level = lookUp(nearestLevels, group[i] * inverse);
    const Lanes weighted = importances[i] * level;
    squares += weighted * level;
    products += weighted * group[i];
  }
  const Lanes scale = store.coarse(products / squares);
  return {scale, scale * (2 * products - scale * squares)};
}

Loss TableSearch::lossOf(Group group, Lanes scale) const {
  const Lanes inverse = inverseOf(scale);
  Loss loss{};
  for (size_t i = 0; i < group.size(); ++i) {
    const Lanes miss = scale * lookUp(nearestLevels, group[i] * inverse) - group[i];
    loss.squares += miss * miss;
    loss.weighted += importances[i] * (miss * miss);
  }
  return loss;
}

} // namespace ingot::lanes
