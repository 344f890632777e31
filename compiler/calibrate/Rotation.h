// Evens out what the columns of a matrix cost: docs/calibration.md#rotation.
#pragma once

#include "compiler/calibrate/Source.h"
#include "compiler/eager/Workers.h"

namespace ingot::calibration {

/// The tensors that can be rotated, of those that the recipe quantizes for all their readers.
/// `function` is the checkpoint's under that recipe.
std::set<std::string> findRotatable(mlir::func::FuncOp function, const Checkpoint &checkpoint);

/// Rotates the matrices that are marked for it, with scales that suit the evidence. Returns the
/// bytes that those add.
int64_t rotateMatrices(std::span<const Matrix> matrices, Checkpoint &checkpoint,
                       const Evidence &evidence, eager::Workers &workers);

} // namespace ingot::calibration
