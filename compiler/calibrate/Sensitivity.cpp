#include "compiler/calibrate/Sensitivity.h"

#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::calibration {
namespace {

using eager::Rows;

constexpr int64_t Tile = 256;

double energyOf(std::span<const float> values) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double x) { return x * x; });
}

} // namespace

Sensitivity::Sensitivity(int64_t rows, int64_t columns)
    : columns(columns), products(columns * columns), rowCosts(rows) {}

void Sensitivity::addLinear(const Rows &inputs, const Rows &slopes, eager::Workers &workers) {
  std::vector<double> energies(inputs.count);
  for (int64_t token = 0; token < inputs.count; ++token) {
    energies[token] = energyOf(slopes[token]);
    const double inputEnergy = energyOf(inputs[token]);
    const std::span slope = slopes[token];
    for (size_t row = 0; row < slope.size(); ++row)
      rowCosts[row] += inputEnergy * slope[row] * slope[row];
  }
  add(inputs, energies, workers);
}

void Sensitivity::addLookup(eager::Integers ids, const Rows &slopes, eager::Workers &workers) {
  for (int64_t token = 0; token < slopes.count; ++token)
    rowCosts[ids[token]] += energyOf(slopes[token]);
  add(slopes, std::vector<double>(slopes.count, 1), workers);
}

void Sensitivity::add(Rows vectors, std::span<const double> energies, eager::Workers &workers) {
  for (int64_t token = 0; token < vectors.count; ++token) {
    const double energy = energyOf(vectors[token]);
    const double cost = energy * energies[token];
    // One probe measures a token's cost roughly, so the root keeps a few from drowning the rest.
    const double counted = std::sqrt(cost);
    total += cost;
    trace += counted;
    const auto factor = static_cast<float>(cost > 0 ? std::sqrt(counted / energy) : 0);
    for (float &x : vectors[token])
      x *= factor;
  }
  samples += vectors.count;

  const int64_t tiles = (columns + Tile - 1) / Tile;
  workers.forEach(tiles * tiles, [&](int64_t index) {
    const int64_t i = index / tiles * Tile;
    const int64_t j = index % tiles * Tile;
    if (i <= j)
      eager::addProduct({&vectors.values[i], columns, true}, {&vectors.values[j], columns},
                        std::min(Tile, columns - i), vectors.count, std::min(Tile, columns - j),
                        &products[i * columns + j], columns);
  });
}

bool Sensitivity::isFinite() const { return std::isfinite(total); }

std::vector<int64_t> Sensitivity::typicalRows(int64_t count) const {
  std::vector<double> sums(rowCosts.size());
  std::partial_sum(rowCosts.begin(), rowCosts.end(), sums.begin());
  std::vector<int64_t> rows(count);
  for (int64_t i = 0; i < count; ++i)
    rows[i] = std::ranges::lower_bound(sums, sums.back() * (i + 0.5) / count) - sums.begin();
  return rows;
}

} // namespace ingot::calibration
