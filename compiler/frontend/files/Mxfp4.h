// MXFP4: blocks of 32 floats of four bits (E2M1), which share a power of two (E8M0).
#pragma once

#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// The levels are twice the floats' values, which makes them whole.
constexpr QuantFormat Mxfp4Format = {
    .bits = 4,
    .groupSize = 32,
    .scaleType = FloatType::F32,
    .levels = {{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}},
    .hasPowerScales = true};

/// The scale of those levels, for a block's exponent.
float mxfp4Scale(uint8_t exponent);

/// Takes each pair of NAME_blocks and NAME_scales out of `arrays`, as one matrix NAME with a row
/// for each entry of the leading axes.
FoundTensors takeMxfp4(StoredArrays &arrays);

} // namespace ingot
