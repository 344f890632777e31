// What the tolerances of `ingot diff` are made of. docs/diff.md has the reasoning.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace ingot::eager {

/// The relative error of one rounding to f32.
constexpr double Unit = 0x1p-24;
/// The relative error of a function such as tanh.
constexpr double CurveError = 24 * Unit;

inline double normOf(std::span<const float> values) {
  double squares = 0;
  for (const double x : values)
    squares += x * x;
  return std::sqrt(squares);
}

/// For a dot product, relative to the product of its operands' norms, which no partial sum exceeds.
/// Roundings fall either way, so they grow with the root of their number. Each side's deviation is
/// at most Unit * sqrt(length / 3).
inline double dotError(int64_t length) { return 4 * (std::sqrt(length) + 2) * Unit; }

} // namespace ingot::eager
