// The generators of each stage's kernels.
#pragma once

#include "compiler/codegen/cuda/Kernel.h"

namespace ingot::cuda {

/// A row stage, and how its rows are cut among blocks. That decides the order of its sums.
struct RowPlan {
  /// For one that is joined to the stage that writes `results`. It has so many `slices` if each
  /// needs only the same slice of those results, and otherwise one.
  static RowPlan after(stage::RowsOp op, mlir::ValueRange results, int64_t slices, int64_t threads);

  /// Within a kernel: the block computes this slice of its row.
  void compute(Kernel &k, Val slice) const;
  /// Adds a kernel for steps of at least so many rows.
  void emitKernel(Kernel &k, llvm::StringRef suffix, int64_t leastRows) const;

  stage::RowsOp op;
  int64_t slices = 1;
  int64_t threads = WarpSize;
};

void emitKernels(Kernel &k, stage::EmbedOp op);
void emitKernels(Kernel &k, stage::RowsOp op);
void emitKernels(Kernel &k, stage::IndexOp op);
void emitKernels(Kernel &k, stage::ScanOp op);
void emitKernels(Kernel &k, llm::UncachedAttentionOp op);
/// `joined` is the row stage that follows in a `stage.joined`, if there is one.
void emitKernels(Kernel &k, stage::MatmulOp op, stage::RowsOp joined = nullptr);
/// These also do the work of the `stage.merge`.
void emitKernels(Kernel &k, stage::AttendOp op, stage::RowsOp joined = nullptr);
/// Finds the IngotGpuMaximums of the logits.
void emitMaxima(Kernel &k, mlir::Value logits);

} // namespace ingot::cuda
