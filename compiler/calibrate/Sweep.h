#pragma once

#include "compiler/calibrate/Sensitivity.h"
#include "compiler/calibrate/Text.h"

#include <set>

namespace ingot::calibration {

using Measured = std::function<void(const std::string &name, const Sensitivity &)>;

/// Takes the text through the model that rounds nothing, and a gradient back again, half a layer at
/// a time. Calls `measured` once for each of the named matrices, as soon as it is known.
void measureSensitivities(const Checkpoint &checkpoint, const Text &text,
                          const std::set<std::string> &names, eager::Workers &workers,
                          const Notify &notify, const Measured &measured);

} // namespace ingot::calibration
