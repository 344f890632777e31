#pragma once

#include "compiler/transforms/recipe/Recipe.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::calibration {

/// What the model's matrices take in one of llama.cpp's mixes of types.
int64_t bytesInMix(Calibration::Mix mix, mlir::func::FuncOp function, int64_t layers);

} // namespace ingot::calibration
