#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

// For the op within a stage.scan.
Val countScanTasks(Kernel &k, llm::UncachedAttentionOp op);
void emitScanTask(Kernel &k, llm::UncachedAttentionOp op, Val task);

} // namespace ingot::cpu
