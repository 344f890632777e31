#include "compiler/calibrate/Inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::calibration {
namespace {

using Block = Inputs::Block;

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

Inputs::Inputs(int64_t columns, Runs runs)
    : diagonal(blocksIn(columns) * Block::Length), sums(diagonal.size()) {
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
        sums[block * Block::Length + i] += value;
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
  for (float &sum : sums)
    sum *= std::sqrt(1 - share);
}

bool Inputs::isFinite() const {
  return std::ranges::all_of(diagonal, [](float energy) { return std::isfinite(energy); });
}

std::vector<float> Inputs::variances() const {
  std::vector<float> left = diagonal;
  for (size_t i = 0; count() != 0 && i < left.size(); ++i)
    left[i] = std::max(left[i] - sums[i] * sums[i] / static_cast<float>(count()), 0.0F);
  return left;
}

void Inputs::read(int64_t number, std::span<const float> factors, std::span<float> values) const {
  const auto &[blocks, factor] = samples[number];
  for (size_t first = 0; first < values.size(); first += Block::Length) {
    const Block block = blocks[first / Block::Length];
    const size_t length = std::min<size_t>(Block::Length, values.size() - first);
    for (size_t i = 0; i < length; ++i)
      values[first + i] =
          block.scale * factor * static_cast<float>(block.codes[i]) * factors[first + i];
  }
}

} // namespace ingot::calibration
