#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace ingot {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/codegen/cuda/Passes.h.inc"

/// On a stage: when and how its kernels are launched.
constexpr llvm::StringLiteral Launches = "launches";
constexpr llvm::StringLiteral GpuModuleName = "cuda";
/// The start of the arena, which holds the maxima of the logits and the kernels' counters.
constexpr int64_t GpuReservedBytes = 256 << 10;

} // namespace ingot
