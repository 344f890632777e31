#pragma once

#include "compiler/codegen/kernels/Emitter.h"
#include "dialects/stage/Stage.h"

namespace ingot::kernels {

/// The id that a row of the step looks up. `k` is either back end's Kernel.
Val idOf(auto &k, stage::EmbedOp op, Val row) {
  if (op.getPort())
    return k.row(op.getPort(), row).load(I32).zeroExtend(I64);
  return op.getIds() == stage::Integers::Tokens ? k.token(row) : k.position(row);
}

} // namespace ingot::kernels
