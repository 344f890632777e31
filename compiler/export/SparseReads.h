#pragma once

#include "runtime/include/ingot_abi.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace ingot {

/// The experts and the tables of tokens in a step whose weights have been placed. A matrix that
/// any op reads whole, such as a table that is also the head, is left out. Weights that only other
/// entries read are listed too, as a part that no id names.
std::vector<IngotSparseRead> sparseReadsOf(mlir::func::FuncOp step);

} // namespace ingot
