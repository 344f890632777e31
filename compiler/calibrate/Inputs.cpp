#include "compiler/calibrate/Inputs.h"

#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::calibration {
namespace {

using Block = Inputs::Block;

/// Samples in one call of BLAS.
constexpr int64_t Depth = 512;

double energyOf(std::span<const Block> input) {
  double energy = 0;
  for (const Block &block : input) {
    int32_t squares = 0;
    for (const int8_t code : block.codes)
      squares += code * code;
    energy += static_cast<double>(block.scale) * block.scale * squares;
  }
  return energy;
}

} // namespace

Inputs::Inputs(int64_t columns, Runs runs) : diagonal(blocksIn(columns) * Block::Length) {
  const size_t width = blocksIn(columns);
  double trace = 0;
  for (const std::span<const Block> run : runs) {
    for (size_t first = 0; first < run.size(); first += width) {
      const double energy = energyOf(run.subspan(first, width));
      if (energy == 0)
        continue;
      const double counted = std::sqrt(std::sqrt(energy));
      samples.push_back({&run[first], static_cast<float>(std::sqrt(counted / energy))});
      trace += counted;
    }
  }
  for (auto &[blocks, factor] : samples) {
    factor *= static_cast<float>(std::sqrt(columns / trace));
    for (size_t block = 0; block < width; ++block) {
      const Block own = blocks[block];
      for (int64_t i = 0; i < Block::Length; ++i) {
        const float value = own.scale * factor * static_cast<float>(own.codes[i]);
        diagonal[block * Block::Length + i] += value * value;
      }
    }
  }
  diagonal.resize(columns);
  if (samples.empty())
    std::ranges::fill(diagonal, 1);
}

void Inputs::blend(std::span<const float> other, float share) {
  const double mean = std::reduce(other.begin(), other.end(), 0.0) / other.size();
  if (mean == 0)
    return;
  for (size_t i = 0; i < diagonal.size(); ++i)
    diagonal[i] += share * (static_cast<float>(other[i] / mean) - diagonal[i]);
  for (Sample &sample : samples)
    sample.factor *= std::sqrt(1 - share);
}

std::vector<float> Inputs::products(std::span<const int32_t> columns) const {
  const int64_t size = std::ssize(columns);
  std::vector<float> sums(size * size);
  std::vector<float> values(Depth * size);
  for (int64_t first = 0; first < count(); first += Depth) {
    const int64_t depth = std::min(Depth, count() - first);
    float *value = values.data();
    for (const auto &[blocks, factor] : std::span(samples).subspan(first, depth)) {
      for (const uint32_t column : columns) {
        const Block &block = blocks[column / Block::Length];
        *value++ = block.scale * factor * static_cast<float>(block.codes[column % Block::Length]);
      }
    }
    eager::addOuterProducts(values.data(), depth, size, sums.data());
  }
  for (int64_t i = 0; i < size; ++i)
    sums[i * size + i] = diagonal[columns[i]];
  return sums;
}

} // namespace ingot::calibration
