#include "compiler/eager/Ops.h"

#include "compiler/eager/Blas.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace ingot::eager {

Curve activation(Activation function) {
  using std::numbers::pi, std::numbers::sqrt2;
  const auto at = [function](double x) {
    if (function == Activation::Silu)
      return x / (1 + std::exp(-x));
    if (function == Activation::Sigmoid)
      return 1 / (1 + std::exp(-x));
    if (function == Activation::Softplus)
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    if (function == Activation::SignedRoot)
      return x == 0 ? x : std::copysign(std::sqrt(std::max(std::abs(x), 1e-6)), x);
    if (function == Activation::Gelu)
      return x * std::erfc(-x / sqrt2) / 2;
    return x * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))) / 2;
  };
  return {.at = at, .steepestSlope = 1.13};
}

Curve scale(double factor) {
  return {.at = [factor](double x) { return x * factor; }, .steepestSlope = std::abs(factor)};
}

Curve softcap(double cap) {
  return {.at = [cap](double x) { return cap * std::tanh(x / cap); }};
}

Curve clamp(double low, double high) {
  return {.at = [=](double x) { return std::min(std::max(x, low), high); }};
}

Rows apply(const Curve &curve, Rows input, Workers &workers) {
  workers.forEach(input.count, [&](int64_t row) {
    for (float &value : input[row])
      value = static_cast<float>(curve.at(value));
  });
  return input;
}

Rows embedding(Integers ids, const Weight &table) {
  Rows result(std::ssize(ids), table.columns);
  for (int64_t row = 0; row < result.count; ++row)
    table.read(ids[row], 1, result[row]);
  return result;
}

Rows linear(const Rows &input, const Weight &weight, Workers &workers) {
  Rows result(input.count, weight.rows);
  if (input.count == 0)
    return result;
  // A low slab stays in the cache; a high one repays BLAS for packing many rows of input.
  const int64_t height = Weight::SlabRows * (input.count > 16 ? 4 : 1);
  workers.forEach((weight.rows + height - 1) / height, [&](int64_t index) {
    const int64_t first = index * height;
    const int64_t count = std::min(height, weight.rows - first);
    thread_local std::vector<float> slab;
    slab.resize(std::max<size_t>(slab.size(), count * weight.columns));
    weight.read(first, count, std::span(slab).first(count * weight.columns));
    multiplyTransposed(input.values.data(), input.count, slab.data(), count, weight.columns,
                       &result.values[first], result.width);
  });
  return result;
}

Rows add(Rows left, const Rows &right) {
  for (int64_t row = 0; row < left.count; ++row)
    std::ranges::transform(left[row], right[row % right.count], left[row].begin(), std::plus());
  return left;
}

Rows multiply(Rows left, const Rows &right) {
  for (int64_t row = 0; row < left.count; ++row)
    std::ranges::transform(left[row], right[row % right.count], left[row].begin(),
                           std::multiplies());
  return left;
}

Rows rmsNorm(Rows input, const Rows &weight, float epsilon) {
  for (size_t first = 0; first < input.values.size(); first += weight.width) {
    const std::span run = std::span(input.values).subspan(first, weight.width);
    double squares = 0;
    for (const double x : run)
      squares += x * x;
    const double factor = 1 / std::sqrt(squares / weight.width + epsilon);
    for (int64_t i = 0; i < weight.width; ++i)
      run[i] = static_cast<float>(run[i] * factor * weight.values[i]);
  }
  return input;
}

Rows layerNorm(Rows input, const Rows &weight, const Rows &bias, float epsilon) {
  for (int64_t row = 0; row < input.count; ++row) {
    double sum = 0;
    for (const double x : input[row])
      sum += x;
    for (float &x : input[row])
      x = static_cast<float>(x - sum / input.width);
  }
  return add(rmsNorm(std::move(input), weight, epsilon), bias);
}

Rows angles(Integers positions, std::span<const float> frequencies, float amplitude) {
  const int64_t half = std::ssize(frequencies);
  Rows result(std::ssize(positions), 2 * half);
  for (int64_t row = 0; row < result.count; ++row) {
    for (int64_t i = 0; i < half; ++i) {
      const double angle = static_cast<float>(positions[row]) * frequencies[i];
      result[row][i] = static_cast<float>(amplitude * std::cos(angle));
      result[row][half + i] = static_cast<float>(amplitude * std::sin(angle));
    }
  }
  return result;
}

Rows rope(Rows input, const Rows &angles, int64_t headDim) {
  const int64_t half = angles.width / 2;
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t first = 0; first < input.width; first += headDim) {
      const std::span head = input[row].subspan(first, angles.width);
      for (int64_t i = 0; i < half; ++i) {
        const double x = head[i];
        const double y = head[half + i];
        head[i] = static_cast<float>(x * angles[row][i] - y * angles[row][half + i]);
        head[half + i] = static_cast<float>(y * angles[row][i] + x * angles[row][half + i]);
      }
    }
  }
  return input;
}

Rows selectRows(const Rows &input, Integers rows) {
  Rows result(std::ssize(rows), input.width);
  for (int64_t row = 0; row < result.count; ++row)
    std::ranges::copy(input[rows[row]], result[row].begin());
  return result;
}

// By its definition, so that it checks the frontend's butterflies as well as the kernels'.
Rows hadamard(Rows input) {
  constexpr size_t Run = 32;
  std::array<std::array<double, Run>, Run> signs{};
  for (size_t i = 0; i < Run; ++i)
    for (size_t j = 0; j < Run; ++j)
      signs[i][j] = std::popcount(i & j) % 2 == 0 ? 1 : -1;
  for (std::span rest(input.values); !rest.empty(); rest = rest.subspan(Run)) {
    std::array<double, Run> sums{};
    for (size_t i = 0; i < Run; ++i)
      for (size_t j = 0; j < Run; ++j)
        sums[j] += signs[i][j] * rest[i];
    for (size_t j = 0; j < Run; ++j)
      rest[j] = static_cast<float>(sums[j] / std::sqrt(double{Run}));
  }
  return input;
}

Rows permute(const Rows &input, Integers order) {
  Rows result(input.count, input.width);
  for (int64_t row = 0; row < input.count; ++row)
    for (int64_t column = 0; column < input.width; ++column)
      result[row][column] = input[row][order[column]];
  return result;
}

Rows slice(const Rows &input, int64_t first, int64_t width, int64_t heads) {
  Rows result(input.count, width);
  const int64_t own = width / heads;
  for (int64_t head = 0; head < input.count * heads; ++head)
    std::copy_n(&input.values[head * (input.width / heads) + first], own,
                &result.values[head * own]);
  return result;
}

Rows concat(const Rows &lhs, const Rows &rhs, int64_t heads) {
  Rows result(lhs.count, lhs.width + rhs.width);
  auto next = result.values.begin();
  for (int64_t head = 0; head < lhs.count * heads; ++head)
    for (const Rows *part : {&lhs, &rhs})
      next = std::copy_n(&part->values[head * (part->width / heads)], part->width / heads, next);
  return result;
}

Rows spread(const Rows &input, int64_t width, bool isTiled) {
  Rows result(input.count, width);
  for (int64_t row = 0; row < input.count; ++row)
    for (int64_t i = 0; i < width; ++i)
      result[row][i] = input[row][isTiled ? i % input.width : i / (width / input.width)];
  return result;
}

Rows cast(Rows input, FloatType type) {
  for (float &x : input.values)
    x = roundTo(type, x);
  return input;
}

Rows quantize(Rows input, int64_t blockLength) {
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t first = 0; first < input.width; first += blockLength) {
      const std::span block = input[row].subspan(first, std::min(blockLength, input.width - first));
      float largest = 0;
      for (const float x : block)
        largest = std::max(largest, std::abs(x));
      if (const float scale = largest / 127; scale > 0)
        for (float &x : block)
          x = scale * std::nearbyint(x / scale);
    }
  }
  return input;
}

} // namespace ingot::eager
