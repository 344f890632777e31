#pragma once

#include "dialects/stage/Stage.h"

namespace ingot::fuse {

/// Tells whether an earlier stage has written a value.
using IsStored = llvm::function_ref<bool(mlir::Value)>;

/// The `llm` ops of one stage's region.
struct Group {
  /// In the order of the step.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The weights and rows that they read from memory.
  llvm::SetVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::Value> results;

  /// Fills a region with copies of the ops. It takes `leading`, and then the inputs.
  void outline(mlir::Region &region, mlir::ValueRange leading = {}) const;
};

/// Those of the row stage that computes `wanted`: all that lead to them from stored values, within
/// limits. Inputs need not be stored yet. The results are the f32 values that other ops read,
/// unless only through `cached`.
Group gatherRowOps(llvm::ArrayRef<mlir::Value> wanted, llvm::ArrayRef<mlir::OpOperand *> cached,
                   IsStored isStored);

/// Linears with one input, and what follows them value by value.
struct Product {
  /// `first` is the earliest linear that has no stage yet; those in `fused` have one.
  Product(llm::LinearOp first, const llvm::DenseSet<mlir::Operation *> &fused, IsStored isStored);

  /// In the order of the results that they reach.
  llvm::SmallVector<llm::LinearOp> linears;
  Group epilogue;
};

inline void sortByPlace(llvm::SmallVectorImpl<mlir::Operation *> &ops) {
  llvm::sort(ops, [](mlir::Operation *a, mlir::Operation *b) { return a->isBeforeInBlock(b); });
}

} // namespace ingot::fuse
