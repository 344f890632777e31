// Is the code right?
#pragma once

#include "compiler/diff/PackedTensor.h"
#include "compiler/diff/Report.h"
#include "compiler/eager/Interpreter.h"
#include "runtime/device/RunnableModel.h"
#include "runtime/image/Image.h"

namespace ingot::diff {

struct ExportedWeight {
  std::unique_ptr<PackedTensor> tensor;
  std::vector<float> rowSizes;
};
/// For each `llm.weight` of a function.
using ExportedWeights = llvm::DenseMap<mlir::Value, ExportedWeight>;

/// Runs `function` in eager, on the weights of the export's entry of that name. Wherever a stage
/// has written the result of an op, eager compares it with its own and goes on from the stage's. So
/// errors never add up, and each stage is judged on the very inputs that it had. A vision tower
/// also takes the `view`.
VariantReport checkStages(const std::shared_ptr<const RunnableModel> &model,
                          const Description &description, mlir::func::FuncOp function,
                          const ExportedWeights &weights, std::span<const int32_t> tokens,
                          unsigned threads, const image::View *view = nullptr);

} // namespace ingot::diff
