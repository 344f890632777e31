#pragma once

#include "compiler/calibrate/SavedSteps.h"
#include "compiler/calibrate/Sensitivity.h"
#include "compiler/calibrate/Text.h"

#include <set>

namespace ingot::calibration {

/// Takes a little of the text through the model that rounds nothing, and a gradient back again,
/// half a layer at a time. Gives the sensitivity of each of the named matrices, which `steps`
/// holds.
std::map<std::string, Sensitivity> measureSensitivities(const Checkpoint &checkpoint,
                                                        const Text &text,
                                                        const std::set<std::string> &names,
                                                        SavedSteps &steps, eager::Workers &workers,
                                                        const Notify &notify);

} // namespace ingot::calibration
