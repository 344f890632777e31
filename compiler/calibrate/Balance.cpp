#include "compiler/calibrate/Balance.h"

#include "compiler/calibrate/Curvature.h"
#include "compiler/frontend/files/Hadamard.h"
#include "compiler/transforms/quantize/Weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ingot::calibration {
namespace {

/// Of each matrix, for the sizes of its columns.
constexpr int64_t SampledRows = 256;

/// Every row counts alike, since each has scales of its own.
std::vector<float> energiesOfWeights(const Checkpoint &checkpoint,
                                     std::span<const std::string> names, int64_t columns) {
  std::vector<float> energies(columns);
  std::vector<float> row(columns);
  for (const std::string &name : names) {
    const Tensor &matrix = *checkpoint.tensors.at(name);
    const int64_t count = std::min(matrix.rows, SampledRows);
    for (int64_t number = 0; number < count; ++number) {
      floatRows(matrix, name, FloatType::F32, number * matrix.rows / count, 1, row);
      const double sum = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
      for (int64_t column = 0; sum > 0 && column < columns; ++column)
        energies[column] += static_cast<float>(row[column] * row[column] / sum);
    }
  }
  return energies;
}

} // namespace

std::vector<float> balancingScales(const Inputs &inputs, const Checkpoint &checkpoint,
                                   std::span<const std::string> matrices) {
  const std::vector<float> ofInputs = evenedOut(inputs.variances(), 0.75F);
  const std::vector<float> ofWeights =
      evenedOut(energiesOfWeights(checkpoint, matrices, std::ssize(ofInputs)), 0.02F);
  std::vector<float> scales(ofInputs.size());
  std::mt19937 random;
  for (size_t first = 0; first < scales.size(); first += HadamardRun) {
    double before = 0;
    double after = 0;
    for (size_t column = first; column < first + HadamardRun; ++column) {
      scales[column] = std::sqrt(std::sqrt(ofWeights[column] / ofInputs[column]));
      before += ofWeights[column];
      after += ofWeights[column] / (scales[column] * scales[column]);
    }
    // The run's weights keep their size, which suits scales that share a unit. Without random
    // signs, values that are alike would add up in one column.
    const auto factor = static_cast<float>(std::sqrt(after / before));
    for (float &scale : std::span(scales).subspan(first, HadamardRun))
      scale *= random() % 2 == 0 ? factor : -factor;
  }
  return scales;
}

} // namespace ingot::calibration
