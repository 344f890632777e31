#include "compiler/diff/Gradients.h"

#include "compiler/diff/Logits.h"
#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot::diff::gradient {
namespace {

void addScaled(std::span<float> target, float factor, const float *source) {
  for (size_t i = 0; i < target.size(); ++i)
    target[i] += factor * source[i];
}

} // namespace

Rows probe(const Rows &logits) {
  std::mt19937 random;
  Rows result(logits.count, logits.width);
  std::vector<float> roots(logits.width);
  for (int64_t row = 0; row < logits.count; ++row) {
    const auto total = static_cast<float>(logSumExp(logits[row]));
    float sum = 0;
    for (int64_t i = 0; i < logits.width; ++i) {
      // The floor keeps products clear of subnormal numbers, which are slow.
      roots[i] = std::exp(std::max(logits[row][i] - total, -40.0F) / 2);
      sum += result[row][i] = random() % 2 ? roots[i] : -roots[i];
    }
    for (int64_t i = 0; i < logits.width; ++i)
      result[row][i] -= roots[i] * roots[i] * sum;
  }
  return result;
}

Rows linear(const Rows &result, const eager::Weight &weight, eager::Workers &workers) {
  constexpr int64_t SlabRows = eager::Weight::SlabRows;
  constexpr int64_t BandRows = 16 * SlabRows;
  constexpr int64_t BlockColumns = 256;
  const int64_t columns = weight.columns;
  Rows input(result.count, columns);
  std::vector<float> band(std::min(BandRows, weight.rows) * columns);
  for (int64_t first = 0; first < weight.rows; first += BandRows) {
    const int64_t height = std::min(BandRows, weight.rows - first);
    workers.forEach((height + SlabRows - 1) / SlabRows, [&](int64_t slab) {
      const int64_t row = slab * SlabRows;
      const int64_t count = std::min(SlabRows, height - row);
      weight.read(first + row, count, std::span(band).subspan(row * columns, count * columns));
    });
    workers.forEach((columns + BlockColumns - 1) / BlockColumns, [&](int64_t block) {
      const int64_t column = block * BlockColumns;
      eager::addProduct({&result.values[first], result.width}, {&band[column], columns},
                        result.count, height, std::min(BlockColumns, columns - column),
                        &input.values[column], columns);
    });
  }
  return input;
}

Rows norm(Rows result, const Rows &input, const Rows &weight, float epsilon, bool isCentred) {
  const int64_t length = weight.width;
  for (size_t first = 0; first < result.values.size(); first += length) {
    const float *x = &input.values[first];
    float *slope = &result.values[first];
    double mean = 0;
    double meanSlope = 0;
    for (int64_t i = 0; i < length; ++i) {
      slope[i] *= weight.values[i];
      mean += isCentred ? x[i] / static_cast<double>(length) : 0;
      meanSlope += isCentred ? slope[i] / static_cast<double>(length) : 0;
    }
    double variance = epsilon;
    double along = 0;
    for (int64_t i = 0; i < length; ++i) {
      variance += (x[i] - mean) * (x[i] - mean) / length;
      along += slope[i] * (x[i] - mean) / length;
    }
    for (int64_t i = 0; i < length; ++i)
      slope[i] = static_cast<float>((slope[i] - meanSlope - (x[i] - mean) * along / variance) /
                                    std::sqrt(variance));
  }
  return result;
}

Rows activation(Rows result, const Rows &input, Activation function) {
  // A central difference serves every function, and an estimate needs no more than three digits.
  constexpr float Step = 1.0F / 32;
  const auto shifted = [&](float shift) {
    Rows rows = input;
    for (float &x : rows.values)
      x += shift;
    return eager::activation(std::move(rows), function);
  };
  const Rows above = shifted(Step);
  const Rows below = shifted(-Step);
  for (size_t i = 0; i < result.values.size(); ++i)
    result.values[i] *= (above.values[i] - below.values[i]) / (2 * Step);
  return result;
}

Rows rope(Rows result, Rows angles) {
  for (int64_t row = 0; row < angles.count; ++row)
    for (float &sine : angles[row].subspan(angles.width / 2))
      sine = -sine;
  return eager::rope(std::move(result), angles);
}

Rows permute(const Rows &result, eager::Integers order) {
  Rows input(result.count, result.width);
  for (int64_t row = 0; row < result.count; ++row)
    for (int64_t column = 0; column < result.width; ++column)
      input[row][order[column]] += result[row][column];
  return input;
}

Heads attention(const Rows &result, const Heads &inputs, const eager::Attention &op,
                eager::Workers &workers) {
  const int64_t count = result.count;
  const int64_t length = op.headDim;
  const int64_t width = inputs.key.width;
  Heads slopes{{count, result.width}, {count, width}, {count, width}};
  workers.forEach(width / length, [&](int64_t keyHead) {
    const int64_t own = keyHead * length;
    const int64_t sharers = result.width / width;
    std::vector<float> weights(count);
    std::vector<float> pulls(count);
    for (int64_t head = own * sharers; head < (own + length) * sharers; head += length) {
      for (int64_t row = 0; row < count; ++row) {
        const int64_t begin = op.window == 0 ? 0 : std::max<int64_t>(row + 1 - op.window, 0);
        const float *query = &inputs.query[row][head];
        const float *slope = &result[row][head];
        for (int64_t position = begin; position <= row; ++position) {
          weights[position] = pulls[position] = 0;
          for (int64_t i = 0; i < length; ++i) {
            weights[position] += op.scale * query[i] * inputs.key[position][own + i];
            pulls[position] += slope[i] * inputs.value[position][own + i];
          }
        }
        const double total = logSumExp(std::span(weights).subspan(begin, row + 1 - begin));
        float meanPull = 0;
        for (int64_t position = begin; position <= row; ++position) {
          weights[position] =
              static_cast<float>(std::exp(std::max(weights[position] - total, -40.0)));
          meanPull += weights[position] * pulls[position];
        }
        for (int64_t position = begin; position <= row; ++position) {
          const float score = op.scale * weights[position] * (pulls[position] - meanPull);
          addScaled(slopes.query[row].subspan(head, length), score, &inputs.key[position][own]);
          addScaled(slopes.key[position].subspan(own, length), score, query);
          addScaled(slopes.value[position].subspan(own, length), weights[position], slope);
        }
      }
    }
  });
  return slopes;
}

void addEffects(const Rows &gradient, const Rows &rounded, const Rows &exact,
                std::span<double> effects) {
  for (int64_t row = 0; row < gradient.count; ++row)
    for (int64_t i = 0; i < gradient.width; ++i)
      effects[row] += static_cast<double>(gradient[row][i]) * (rounded[row][i] - exact[row][i]);
}

} // namespace ingot::diff::gradient
