#pragma once

#include "compiler/codegen/kernels/Lowerings.h"

namespace ingot::kernels {

/// Computes some columns of one row of a matmul's output. `sums` are those columns of
/// the products that it depends on. `rowOf` gives the address of that row in a buffer, or of a
/// vector. `exchange` is needed unless the columns are a whole panel.
Val computeEpilogue(Emitter &k, stage::MatmulOp op, size_t output, llvm::ArrayRef<Val> sums,
                    Columns columns, llvm::function_ref<Val(mlir::Value)> rowOf,
                    Exchange exchange = nullptr);

/// Rounds what that gave, and stores it in the output's row at this address.
void storeOutput(Emitter &k, stage::MatmulOp op, size_t output, Val values, Val row, Val column);

/// The panels of each matrix, or of each expert in it, that an output depends on.
inline int64_t panelsOf(stage::MatmulOp op, size_t output) {
  return llvm::divideCeilSigned(op.getPartWidth(output), stage::PanelLayout::Rows);
}

/// Of all outputs.
int64_t panelsOf(stage::MatmulOp op);

/// Calls `body` for the output in which a panel lies, counted over all, and with its number there.
void locatePanel(Emitter &k, stage::MatmulOp op, Val panel,
                 llvm::function_ref<void(size_t output, Val panel)> body);

/// From a row of the input to what the expert of this choice takes of it.
inline Val inputOffset(stage::MatmulOp op, Val choice) {
  const stage::RowsType part = op.getPartInput();
  return choice * (part == op.getInput().getType() ? 0 : stage::rowBytes(part));
}

} // namespace ingot::kernels
