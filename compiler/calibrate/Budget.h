// Gives out bits where they count most.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <set>

namespace ingot::calibration {

struct Choice {
  QuantFormat format;
  int64_t bytes = 0;
  /// In the mean KL divergence. Calibration fills it in.
  double loss = 0;
};

/// An op that reads a matrix.
struct Reader {
  std::string label;
  /// "down" for "layers.3.down".
  std::string nameInLayer;
  std::optional<int64_t> layer;
  bool isLookup = false;
};

/// One copy of a tensor that the recipe quantizes.
struct Matrix {
  std::string name;
  std::vector<Reader> readers;
  /// 1 for a plain matrix.
  int64_t experts = 1;
  bool isRotated = false;
  /// The recipe's format first, and then any wider ones, with the same groups.
  std::vector<Choice> choices;
};

std::vector<Matrix> findMatrices(mlir::func::FuncOp function, bool mayWiden,
                                 const std::set<std::string> &rotated);

/// What the budget leaves once every matrix has the recipe's format. Fails if a budget in bytes is
/// too small for that.
int64_t spareBytes(mlir::func::FuncOp function, const Checkpoint &checkpoint,
                   const Calibration &calibration);

/// The overrides that take the most loss away for at most `spare` more bytes.
std::vector<Override> spend(std::span<const Matrix> matrices, int64_t spare);

} // namespace ingot::calibration
