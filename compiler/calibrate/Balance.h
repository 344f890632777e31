// The arithmetic of docs/calibration.md#rotation.
#pragma once

#include "compiler/calibrate/Inputs.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace ingot::calibration {

/// What to multiply the input of these matrices by, before it is rotated.
///
/// After the rotation, a run's errors are spread evenly over its columns, and grow with the energy
/// of its weights. So it costs the product of that and the energy of its inputs, which is least if
/// each column has the same share of both. The inputs' mean is left out, since feedback undoes it.
std::vector<float> balancingScales(const Inputs &inputs, const Checkpoint &checkpoint,
                                   std::span<const std::string> matrices);

} // namespace ingot::calibration
