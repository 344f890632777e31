#pragma once

#include "compiler/format/Description.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot {

/// The producer, tensors and stages of a planned step. Tensors come in the order of its
/// `stage.weight` ops, as yet without digests.
Description describeStep(mlir::func::FuncOp step);

} // namespace ingot
