#pragma once

#include "compiler/calibrate/Feedback.h"
#include "compiler/calibrate/Source.h"
#include "compiler/eager/Workers.h"

namespace ingot::calibration {

/// How the rows of each expert are quantized. A plain matrix counts as one expert.
using Rounding = std::shared_ptr<const std::vector<Feedback>>;

/// The tensors whose sensitivities the evidence must have.
std::set<std::string> tensorsToWeigh(std::span<const Matrix> matrices);

/// Learns how to round each matrix, and what each of its choices would then lose. The roundings
/// point into `steps`.
std::vector<Rounding> fitMatrices(std::span<Matrix> matrices, const Checkpoint &checkpoint,
                                  const Evidence &evidence, SavedSteps &steps,
                                  eager::Workers &workers, const Notify &notify);

} // namespace ingot::calibration
