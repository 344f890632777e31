// Calibration: docs/calibration.md gives the method and its reasons.
#pragma once

#include "compiler/export/Progress.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"

namespace ingot {

struct CalibrationOptions {
  Notify notify;
  /// If set, the text that was calibrated on is written here.
  std::string textOutput;
  /// If set, progress is kept in this folder, and a later call with the same inputs goes on from
  /// it.
  std::filesystem::path progressFolder;
};

/// The bytes of the matrices that an export with this recipe will have.
int64_t plannedBytes(const Checkpoint &checkpoint, const Recipe &recipe);

/// For when the result of `calibrate` has been written.
void discardCalibrationProgress(const std::filesystem::path &folder);

/// Does nothing unless the recipe asks for it. Otherwise each tensor that the recipe quantizes is
/// replaced by one that chooses its own codes, and a budget by the overrides that spend it.
void calibrate(Checkpoint &checkpoint, Recipe &recipe, const CalibrationOptions &options);

} // namespace ingot
