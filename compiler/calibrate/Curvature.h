#pragma once

#include "compiler/calibrate/Inputs.h"
#include "compiler/eager/Rows.h"

namespace ingot::calibration {

/// What a text can tell about the H of other texts: `diag(own) + sum of d d^T` over a few
/// directions d. The weaker correlations of a short text are mostly chance, and rounding for them
/// does harm.
struct Curvature {
  explicit Curvature(const Inputs &inputs);

  std::vector<float> own;
  eager::Rows directions;
};

/// Raises each energy by a share of the median, since another topic wakes other columns.
std::vector<float> evenedOut(std::span<const float> energies, float share);

} // namespace ingot::calibration
