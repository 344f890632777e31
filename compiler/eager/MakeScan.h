#pragma once

#include "compiler/eager/Scan.h"
#include "dialects/llm/Llm.h"

#include <memory>

namespace ingot::eager {

/// Null unless the op goes along a sequence. `vectorOf` gives the values of a weight.
std::unique_ptr<Scan> makeScan(mlir::Operation *op,
                               llvm::function_ref<std::vector<float>(mlir::Value)> vectorOf);

} // namespace ingot::eager
