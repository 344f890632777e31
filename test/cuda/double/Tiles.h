// `mma.sync` on tiles of 16 by 8, in the layouts that the PTX manual gives.
#pragma once

#include "test/cuda/double/Program.h"

namespace ingot::ptx {

/// Fails unless the instruction is one that is modelled.
void checkTiles(const Instruction &instruction);
void multiplyTiles(const Instruction &instruction, Lanes *registers);

} // namespace ingot::ptx
