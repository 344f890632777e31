#pragma once

#include "compiler/calibrate/Budget.h"
#include "compiler/calibrate/Recorder.h"

namespace ingot::calibration {

/// Quantizes at most Feedback::Rows rows of one expert, or of a plain matrix, which counts as
/// expert 0, for what their errors do to the outputs.
using Rounding =
    std::function<QuantizedRows(std::span<const float>, const QuantFormat &, int64_t expert)>;

/// Learns from the recording how to round each matrix, and what each of its choices would then
/// lose. The roundings point into `steps`.
std::vector<Rounding> fitMatrices(std::span<Matrix> matrices, const Checkpoint &checkpoint,
                                  Calibration::Method method, const Recording &recording,
                                  SavedSteps &steps, const Notify &notify);

} // namespace ingot::calibration
