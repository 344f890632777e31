#pragma once

#include "compiler/codegen/cuda/GpuTarget.h"
#include "compiler/codegen/object/ObjectCode.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot {

// What SharedObject fills in after the link.
constexpr llvm::StringLiteral ManifestSymbol = "ingot.manifest";
constexpr llvm::StringLiteral ProgramSymbol = "ingot.program";
constexpr llvm::StringLiteral WeightsSection = ".ingot.weights";
/// From the start of the note to its descriptor.
constexpr size_t NoteHeaderBytes = 20;

/// The IngotProgram of each entry of a module whose stages have their kernels, the function that
/// returns the first, and room for the manifest and the weights. The variants are those of
/// `gpuCode`, if there is any.
std::unique_ptr<llvm::Module> buildStageTable(mlir::ModuleOp entries,
                                              llvm::ArrayRef<CpuTarget> targets,
                                              llvm::ArrayRef<cuda::GpuCode> gpuCode,
                                              llvm::LLVMContext &context);

} // namespace ingot
