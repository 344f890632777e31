#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/backend/Backend.h"

namespace ingot::eager {

/// The `llm` functions that an export of this checkpoint and recipe starts from.
class ModelIr {
public:
  ModelIr(const Checkpoint &checkpoint, const Recipe &recipe);

  auto entries() const { return module.get().getOps<mlir::func::FuncOp>(); }
  /// The main entry.
  mlir::func::FuncOp function() const { return *entries().begin(); }

  /// The passes' remarks.
  std::vector<std::string> notices;

private:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// As the engine would see this entry of the checkpoint.
ModelShape shapeOf(mlir::func::FuncOp entry, const Checkpoint &checkpoint);

} // namespace ingot::eager
