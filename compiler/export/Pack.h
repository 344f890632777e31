#pragma once

#include "compiler/checkpoint/Checkpoint.h"
#include "compiler/export/OutputFile.h"
#include "compiler/format/Description.h"

#include "mlir/IR/Types.h"

namespace ingot {

/// Converts or quantizes one tensor a panel at a time, on every core, and writes it where `entry`
/// says, counted from `base`. `type` is its `stage.weight`'s. Returns the entry's digest.
uint64_t packTensor(const Tensor &tensor, const TensorEntry &entry, mlir::Type type,
                    const OutputFile &file, uint64_t base);

} // namespace ingot
