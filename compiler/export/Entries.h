// What the runtime must know of an entry, from its plan.
#pragma once

#include "runtime/include/ingot_abi.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace ingot {

/// All but its extents. Fails if its name is too long.
IngotEntry headerOf(mlir::func::FuncOp entry, int64_t vocabSize, int64_t contextLength);
std::vector<IngotPort> portsOf(mlir::func::FuncOp entry);
std::vector<IngotPool> poolsOf(mlir::func::FuncOp entry);

} // namespace ingot
