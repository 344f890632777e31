#pragma once

#include "compiler/frontend/model/Model.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot {

/// Each entry of the model, as a function of `llm` ops: all in f32, with weights in the model's
/// own types. A tied matrix is one `llm.weight` with two users.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, const Model &model);

} // namespace ingot
