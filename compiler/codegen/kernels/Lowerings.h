// The code of each `llm` op that a region can hold, for every back end.
#pragma once

#include "compiler/codegen/kernels/RowWalk.h"

namespace ingot::kernels {

// A rounding passes its input on: it is always the last op, and the store rounds.

/// The operands are scalars, or vectors of the same columns.
Val lower(Emitter &k, llm::ValueByValue op, llvm::ArrayRef<Val> operands);

/// Gives what another thread has for the columns whose numbers differ in this bit.
using Exchange = llvm::function_ref<Val(Val values, int64_t bit)>;

/// For values that cannot be computed again. `exchange` may be null if they are a whole run.
Val lower(Emitter &k, llm::HadamardOp op, Val values, Columns columns, Exchange exchange);

/// Emits any passes over the row that the op needs first. `table` is the address of its array.
Values lower(RowWalk &walk, llm::AlongRow op, llvm::ArrayRef<Values> operands, Val table);

} // namespace ingot::kernels
