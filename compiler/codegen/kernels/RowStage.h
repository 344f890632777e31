#pragma once

#include "compiler/codegen/kernels/RowWalk.h"

namespace ingot::kernels {

/// Whether a `stage.rows` can be cut into so many slices. No op may need a value of another slice.
bool canCut(stage::RowsOp op, int64_t slices);
/// Into how many slices a `stage.rows` can be cut: whole heads of its cache, or if it has none, at
/// most `mostWithoutCache`.
int64_t slicesOf(stage::RowsOp op, int64_t mostWithoutCache);

/// The code of a `stage.rows`, for one team and one row.
class RowStage {
public:
  /// Emits the reductions of the region's ops.
  RowStage(RowWalk &walk, stage::RowsOp op);

  /// Writes the outputs and the cache.
  void store();

private:
  void store(mlir::Value output, Val row);
  void storeInCache(mlir::Value yielded, bool isKey);

  RowWalk &walk;
  Emitter &k;
  stage::RowsOp op;
  llvm::DenseMap<mlir::Value, Values> lowered;
};

} // namespace ingot::kernels
