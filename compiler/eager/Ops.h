// The arithmetic of each `llm` op, as dialects/llm/Llm.td states it.
#pragma once

#include "compiler/eager/Rows.h"
#include "compiler/eager/Workers.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"

#include <functional>

namespace ingot::eager {

using Integers = std::span<const int32_t>;

/// A function of one value.
struct Curve {
  std::function<double(double)> at;
  double steepestSlope = 1;
};

Curve activation(Activation function);
Curve scale(double factor);
Curve softcap(double cap);
Curve clamp(double low, double high);

Rows apply(const Curve &curve, Rows input, Workers &workers);
Rows embedding(Integers ids, const Weight &table);
Rows linear(const Rows &input, const Weight &weight, Workers &workers);
/// In these two, `right` may be a single row, for all rows of `left`.
Rows add(Rows left, const Rows &right);
Rows multiply(Rows left, const Rows &right);
Rows rmsNorm(Rows input, const Rows &weight, float epsilon);
Rows layerNorm(Rows input, const Rows &weight, const Rows &bias, float epsilon);
Rows angles(Integers positions, std::span<const float> frequencies, float amplitude);
Rows rope(Rows input, const Rows &angles, int64_t headDim);
Rows selectRows(const Rows &input, Integers rows);
Rows permute(const Rows &input, Integers order);
Rows hadamard(Rows input);
Rows slice(const Rows &input, int64_t first, int64_t width, int64_t heads = 1);
Rows concat(const Rows &lhs, const Rows &rhs, int64_t heads);
Rows spread(const Rows &input, int64_t width, bool isTiled);
Rows cast(Rows input, FloatType type);
Rows quantize(Rows input, int64_t blockLength);

} // namespace ingot::eager
