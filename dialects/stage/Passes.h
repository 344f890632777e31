#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingot::stage {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dialects/stage/Passes.h.inc"
} // namespace ingot::stage
