#pragma once

#include "compiler/export/Export.h"
#include "compiler/format/Description.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot {

/// The IR of all entries, taken as far as `last`, or to PipelineForm::Vector if that is sooner.
/// From PipelineForm::Shard on, it is the part that `rank` computes.
class Pipeline {
public:
  struct Entry {
    mlir::func::FuncOp function;
    std::vector<OpEntry> ops;
  };

  /// The entries of one checkpoint, which share its weights.
  struct Source {
    const Checkpoint &checkpoint;
    const Recipe &recipe;
    int64_t contextLength;
    /// Comes before what is said of it.
    std::string prefix;
    std::vector<Entry> entries;
  };

  Pipeline(const Checkpoint &checkpoint, const ExportOptions &options, PipelineForm last,
           uint32_t rank);

  mlir::ModuleOp module() const { return *root; }
  const std::vector<Source> &sources() const { return models; }
  mlir::ModuleOp kernels(const CpuTarget &target) const {
    return module().lookupSymbol<mlir::ModuleOp>(target.name);
  }

private:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> root;
  Recipe towerRecipe;
  std::vector<Source> models;
};

} // namespace ingot
