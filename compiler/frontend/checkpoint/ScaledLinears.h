// FP8, compressed-tensors and bitsandbytes' int8: linears with a scale for each block of codes.
#pragma once

#include "compiler/frontend/checkpoint/QuantizationConfig.h"
#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// Moves the arrays of such linears out of `arrays`, and returns each linear as "NAME.weight".
/// Integers keep their codes. No panel holds FP8, which becomes floats of the type `wide`.
FoundTensors takeScaledLinears(StoredArrays &arrays, const Scaling &scaling, FloatType wide);

} // namespace ingot
