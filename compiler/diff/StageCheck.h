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

/// An entry of the checkpoint, with what the export has for it.
struct MatchedEntry {
  mlir::func::FuncOp function;
  Description description;
  ExportedWeights weights;
  /// Tells its stages from those of the main entry, whose labels they may have.
  std::string prefix;
};

constexpr const char *TowerPrefix = "tower.";

/// Runs each entry in eager, on the export's weights. Wherever a stage has written the result of an
/// op, eager compares it with its own and goes on from the stage's. So errors never add up, and
/// each stage is judged on the very inputs that it had. A vision tower takes the `view`, if there
/// is one.
VariantReport checkStages(const std::shared_ptr<const RunnableModel> &model,
                          std::span<const MatchedEntry> entries, std::span<const int32_t> tokens,
                          const image::View *view, unsigned threads);

} // namespace ingot::diff
