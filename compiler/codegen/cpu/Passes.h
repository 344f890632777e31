#pragma once

#include "compiler/codegen/kernels/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingot {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/codegen/cpu/Passes.h.inc"

/// On a variant's module: the scratch memory that a thread needs.
constexpr llvm::StringLiteral ScratchBytes = "stage.scratch_bytes";
/// On a variant's module, if it gives the same bits as every other that has this attribute.
constexpr llvm::StringLiteral CommonBits = "stage.common_bits";

/// `entry` is "count" or "run".
std::string kernelSymbol(llvm::StringRef variant, llvm::StringRef kernel, llvm::StringRef entry);

} // namespace ingot
