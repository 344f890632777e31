#pragma once

#include "compiler/diff/Report.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "runtime/model/ModelFile.h"

namespace ingot::diff {

/// The checkpoint as calibration has rotated it for this export. Any scales leave the model the
/// same, so they are taken from the export, and its matrices must then agree with them.
Checkpoint rotatedAs(const ModelFile &file, Checkpoint checkpoint, WeightReport &report);

} // namespace ingot::diff
