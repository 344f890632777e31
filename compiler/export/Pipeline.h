#pragma once

#include "compiler/export/Export.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot {

/// A model's IR, taken as far as `last`, or to PipelineForm::Vector if that is sooner. From
/// PipelineForm::Shard on, it is the part that `rank` computes.
class Pipeline {
public:
  Pipeline(const Checkpoint &checkpoint, const ExportOptions &options, PipelineForm last,
           uint32_t rank);

  mlir::ModuleOp module() const { return *root; }
  mlir::func::FuncOp step() const { return *module().getOps<mlir::func::FuncOp>().begin(); }
  mlir::ModuleOp kernels(const CpuTarget &target) const {
    return module().lookupSymbol<mlir::ModuleOp>(target.name);
  }

private:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> root;
};

} // namespace ingot
