// What the kernels of a plain matmul and of one with experts share.
#pragma once

#include "compiler/codegen/cpu/PanelProduct.h"

namespace ingot::cpu {

/// To go through a panel costs about as much as to multiply it by so many rows.
constexpr int64_t PassRows = 4;

/// Of one of the `blocks` that so many rows are cut into. Blocks are as equal as whole tiles allow,
/// so that equal runs of tasks take equal time.
Val firstRowOf(Kernel &k, stage::MatmulOp op, Val block, Val blocks, Val rows);

/// Where the sums for one row of input go.
struct Destination {
  Val row;
  Val column;
};

/// Computes what one panel of the matrices gives of an output, for a block of rows.
void emitPanel(Kernel &k, stage::MatmulOp op, size_t output, Val panel, const InputRows &input,
               llvm::function_ref<Destination(Val number)> destinationOf);

// For a matmul with a route.
Val countExpertTasks(Kernel &k, stage::MatmulOp op);
void emitExpertTasks(Kernel &k, stage::MatmulOp op, Val begin, Val end);

} // namespace ingot::cpu
