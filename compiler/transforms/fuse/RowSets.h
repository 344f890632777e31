#pragma once

#include "dialects/stage/Stage.h"

namespace ingot::fuse {

/// For each value with rows, whether it has all of the step's or only the wanted ones.
using RowSets = llvm::DenseMap<mlir::Value, stage::RowSet>;

/// Emits an error if the block is no legal step: one that mixes the two kinds of rows, or takes an
/// operand from the wrong place.
llvm::FailureOr<RowSets> findRowSets(mlir::Block &step);

/// Where the step has these integers.
stage::Integers integersOf(mlir::Value value);

} // namespace ingot::fuse
