// How far a correct kernel's result may lie from eager's. Each function takes an op's operands,
// with the distance that they may already have, and eager's result; it gives a bound for each
// value. docs/diff.md has the reasoning.
#pragma once

#include "compiler/eager/Attention.h"

namespace ingot::diff::tolerance {

using eager::Rows;

struct Operand {
  const Rows &value;
  const Rows &bound;
};

/// So many roundings of each value.
Rows roundings(const Rows &result, float count);
/// Rows of a table with zero points. `rowSizes` comes from `checkTensor`, here and below.
Rows shiftedRows(eager::Integers ids, std::span<const float> rowSizes, const Rows &result);
Rows linear(Operand input, std::span<const float> rowSizes, const Rows &result);
/// Each expert takes `length` inputs.
Rows expertLinear(Operand input, int64_t length, std::span<const float> rowSizes, const Rows &route,
                  const Rows &result);
/// The experts must be the same. The scores are the kernel's own, so a near tie cannot part them.
Rows route(Operand scores, const Rows &result);
Rows combine(Operand results, Operand route);
/// In these two, `right` may be a single row.
Rows add(Operand left, Operand right);
Rows multiply(Operand left, Operand right);
/// With a bias, it is a layer norm.
Rows norm(Operand input, const Rows &weight, const Rows *bias, float epsilon);
/// For a function that kernels compute to within a few roundings of its value.
Rows curve(Operand input, const eager::Curve &curve, const Rows &result);
Rows activation(Operand input, Activation function, const Rows &result);
Rows angles(float amplitude, const Rows &result);
Rows rope(Operand input, Operand angles, int64_t headDim);
Rows hadamard(Operand input, int64_t run);
Rows cast(Operand input, FloatType type, const Rows &result);
Rows quantize(Operand input, int64_t blockLength);

/// Follows one op that attends to a cache, whose keys and values must be the kernel's own.
class Attention {
public:
  explicit Attention(eager::Attention &op) : op(op) { op.magnitudes.emplace(); }

  /// Comes after each call of the op, with its operands.
  Rows operator()(Operand query, int64_t firstPosition, std::span<const int32_t> lastVisible = {});

private:
  eager::Attention &op;
  /// [position][key head]: the largest norm of a key up to there.
  std::vector<double> largestKeys;
};

} // namespace ingot::diff::tolerance
