#include "compiler/eager/Gradients.h"

#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ingot::eager::gradient {
namespace {

/// In place. The floor keeps later products clear of subnormal numbers, which are slow.
void softmax(std::span<float> scores, float sink = -std::numeric_limits<float>::infinity()) {
  const float largest = std::max(std::ranges::max(scores), sink);
  double total = std::exp(sink - largest);
  for (float &score : scores)
    total += score = std::exp(std::max(score - largest, -40.0F));
  const auto inverse = static_cast<float>(1 / total);
  for (float &score : scores)
    score *= inverse;
}

/// A central difference serves every function, and an estimate needs no more than three digits.
float slopeAt(const Curve &curve, double x) {
  constexpr double Step = 1.0 / 32;
  return static_cast<float>((curve.at(x + Step) - curve.at(x - Step)) / (2 * Step));
}

void hideUnchosen(std::span<float> scores, const Choice &choice, int64_t row) {
  std::vector<float> kept(scores.size(), -std::numeric_limits<float>::infinity());
  choice.forEachRun(row, std::ssize(scores), [&](int64_t begin, int64_t end) {
    std::copy(scores.begin() + begin, scores.begin() + end, kept.begin() + begin);
  });
  std::ranges::copy(kept, scores.begin());
}

} // namespace

Rows probe(const Rows &logits, uint64_t seed, Workers &workers) {
  Rows result = logits;
  workers.forEach(logits.count, [&](int64_t row) {
    const std::span slopes = result[row];
    softmax(slopes);
    std::mt19937_64 random(seed << 32 | row);
    uint64_t signs = 0;
    float sum = 0;
    for (size_t i = 0; i < slopes.size(); ++i, signs >>= 1) {
      if (i % 64 == 0)
        signs = random();
      sum += slopes[i] = std::sqrt(slopes[i]) * (1 - 2 * static_cast<float>(signs & 1));
    }
    for (float &slope : slopes)
      slope -= slope * slope * sum;
  });
  return result;
}

Rows linear(const Rows &result, const Weight &weight, Workers &workers) {
  constexpr int64_t SlabRows = Weight::SlabRows;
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
      addProduct({&result.values[first], result.width}, {&band[column], columns}, result.count,
                 height, std::min(BlockColumns, columns - column), &input.values[column], columns);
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

Rows curve(Rows result, const Rows &input, const Curve &curve, Workers &workers) {
  workers.forEach(result.count, [&](int64_t row) {
    for (int64_t column = 0; column < result.width; ++column)
      result[row][column] *= slopeAt(curve, input[row][column]);
  });
  return result;
}

Rows rope(Rows result, Rows angles, int64_t headDim) {
  for (int64_t row = 0; row < angles.count; ++row)
    for (float &sine : angles[row].subspan(angles.width / 2))
      sine = -sine;
  return eager::rope(std::move(result), angles, headDim);
}

Rows permute(const Rows &result, Integers order) {
  Rows input(result.count, result.width);
  for (int64_t row = 0; row < result.count; ++row)
    for (int64_t column = 0; column < result.width; ++column)
      input[row][order[column]] += result[row][column];
  return input;
}

Rows slice(const Rows &result, int64_t first, int64_t inputWidth, int64_t heads) {
  Rows input(result.count, inputWidth);
  const int64_t own = result.width / heads;
  for (int64_t head = 0; head < result.count * heads; ++head)
    std::copy_n(&result.values[head * own], own,
                &input.values[head * (inputWidth / heads) + first]);
  return input;
}

Rows spread(const Rows &result, int64_t inputWidth, bool isTiled) {
  Rows input(result.count, inputWidth);
  for (int64_t row = 0; row < result.count; ++row)
    for (int64_t i = 0; i < result.width; ++i)
      input[row][isTiled ? i % inputWidth : i / (result.width / inputWidth)] += result[row][i];
  return input;
}

Heads attention(const Rows &result, const Heads &inputs, const Attention &op, Workers &workers,
                Choice choice) {
  const int64_t count = result.count;
  const int64_t length = op.headDim;
  const int64_t width = inputs.key.width;
  Heads slopes{{count, result.width}, {count, width}, {count, width}};
  workers.forEach(width / length, [&](int64_t keyHead) {
    const int64_t own = keyHead * length;
    const int64_t sharers = result.width / width;
    for (int64_t head = own * sharers; head < (own + length) * sharers; head += length) {
      const Strided query{&inputs.query.values[head], result.width};
      const Strided slope{&result.values[head], result.width};
      // By query and then by position.
      Rows weights(count, count);
      Rows pulls(count, count);
      addProduct(query, {&inputs.key.values[own], width, true}, count, length, count,
                 weights.values.data(), count);
      addProduct(slope, {&inputs.value.values[own], width, true}, count, length, count,
                 pulls.values.data(), count);
      for (int64_t row = 0; row < count; ++row) {
        const int64_t begin = op.window == 0 ? 0 : std::max<int64_t>(row + 1 - op.window, 0);
        const std::span weight = weights[row];
        const std::span pull = pulls[row];
        for (int64_t i = 0; i < count; ++i)
          weight[i] *= i >= begin && i <= row ? op.scale : 0;
        std::vector<float> steepness(count, op.scale);
        for (int64_t i = begin; op.softcap && i <= row; ++i) {
          steepness[i] *= slopeAt(*op.softcap, weight[i]);
          weight[i] = static_cast<float>(op.softcap->at(weight[i]));
        }
        const std::span visible = weight.subspan(begin, row + 1 - begin);
        if (choice.groups != nullptr)
          hideUnchosen(visible, choice, row);
        if (op.sinks.empty())
          softmax(visible);
        else
          softmax(visible, op.sinks[head / length]);
        const float meanPull =
            std::transform_reduce(weight.begin(), weight.end(), pull.begin(), 0.0F);
        for (int64_t i = 0; i < count; ++i)
          pull[i] = steepness[i] * weight[i] * (pull[i] - meanPull);
      }
      addProduct({pulls.values.data(), count}, {&inputs.key.values[own], width}, count, count,
                 length, &slopes.query.values[head], result.width);
      addProduct({pulls.values.data(), count, true}, query, count, count, length,
                 &slopes.key.values[own], width);
      addProduct({weights.values.data(), count, true}, slope, count, count, length,
                 &slopes.value.values[own], width);
    }
  });
  return slopes;
}

} // namespace ingot::eager::gradient
