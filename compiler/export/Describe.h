#pragma once

#include "compiler/format/Description.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot {

/// The producer, tensors and stages of a planned step. Tensors come in the order of its
/// `stage.weight` ops, as yet without digests.
Description describeStep(mlir::func::FuncOp step);

/// Of an entry that has yet to be fused.
std::vector<OpEntry> describeOps(mlir::func::FuncOp entry);
/// Gives the description those ops, in the order of its stages.
void addOps(Description &description, const std::vector<OpEntry> &ops);

} // namespace ingot
