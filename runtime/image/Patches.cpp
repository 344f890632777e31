#include "runtime/image/Patches.h"

#include <algorithm>

namespace ingot::image {
namespace {

std::vector<Taps> tapsBetweenCorners(int64_t sourceLength, int64_t length) {
  std::vector<Taps> all;
  for (int64_t index = 0; index < length; ++index) {
    const double place = static_cast<double>(index * (sourceLength - 1)) /
                         static_cast<double>(std::max<int64_t>(length - 1, 1));
    const auto first = static_cast<int64_t>(place);
    const double beyond = place - static_cast<double>(first);
    all.push_back({first, beyond == 0 ? std::vector{1.0} : std::vector{1 - beyond, beyond}});
  }
  return all;
}

} // namespace

Patches::Patches(const View &view, const Settings &settings) : view(view), settings(settings) {
  const int64_t merge = settings.merge;
  for (int64_t token = 0; token < view.tokens.area(); ++token) {
    for (int64_t within = 0; within < merge * merge; ++within) {
      rows.push_back(static_cast<int32_t>(token / view.tokens.width * merge + within / merge));
      columns.push_back(static_cast<int32_t>(token % view.tokens.width * merge + within % merge));
    }
  }
}

std::vector<float> Patches::pixels() const {
  const int64_t side = settings.patch;
  std::vector<float> values;
  values.reserve(rows.size() * side * side * Pixels::Channels);
  for (size_t patch = 0; patch < rows.size(); ++patch) {
    for (int64_t y = 0; y < side; ++y) {
      const uint8_t *levels = view.pixels.at(columns[patch] * side, rows[patch] * side + y);
      for (int64_t x = 0; x < side; ++x)
        for (size_t colour = 0; colour < Pixels::Channels; ++colour)
          values.push_back((static_cast<float>(*levels++) - settings.mean[colour]) /
                           settings.deviation[colour]);
    }
  }
  return values;
}

std::vector<int32_t> Patches::indices() const {
  const auto width = static_cast<int32_t>(view.tokens.width * settings.merge);
  std::vector<int32_t> places(rows.size());
  std::ranges::transform(rows, columns, places.begin(),
                         [&](int32_t row, int32_t column) { return row * width + column; });
  return places;
}

std::vector<float> Patches::positionWeights() const {
  const int64_t side = settings.positionSide;
  if (side == 0)
    return {};
  const auto along = [&](int64_t tokens) {
    return settings.alignsCorners ? tapsBetweenCorners(side, tokens * settings.merge)
                                  : tapsFor(Filter::Bilinear, side, tokens * settings.merge);
  };
  const std::vector<Taps> down = along(view.tokens.height);
  const std::vector<Taps> across = along(view.tokens.width);
  std::vector<float> weights(rows.size() * side * side);
  for (size_t patch = 0; patch < rows.size(); ++patch) {
    const Taps &ys = down[rows[patch]];
    const Taps &xs = across[columns[patch]];
    for (size_t y = 0; y < ys.weights.size(); ++y)
      for (size_t x = 0; x < xs.weights.size(); ++x)
        weights[(patch * side + ys.first + y) * side + xs.first + x] =
            static_cast<float>(ys.weights[y] * xs.weights[x]);
  }
  return weights;
}

} // namespace ingot::image
