#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace ingot::llm {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dialects/llm/Passes.h.inc"
} // namespace ingot::llm
