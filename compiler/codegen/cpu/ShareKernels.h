#pragma once

#include "compiler/codegen/target/CpuTarget.h"

#include "mlir/IR/BuiltinOps.h"

namespace ingot {

/// Variants that differ only in their dot products have most kernels in common. Each such kernel
/// is left in the variant that needs the least, and the others call it there, so that it is
/// compiled once. `root` has a module for each of `targets`, which come best first.
void shareKernels(mlir::ModuleOp root, llvm::ArrayRef<CpuTarget> targets);

} // namespace ingot
