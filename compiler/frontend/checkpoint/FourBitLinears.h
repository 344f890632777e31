// bitsandbytes' NF4 and FP4.
#pragma once

#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// Moves the arrays of such linears out of `arrays`, and returns each linear as "NAME.weight". No
/// panel has their levels, so they become the floats that bitsandbytes unpacks.
FoundTensors takeFourBitLinears(StoredArrays &arrays);

} // namespace ingot
