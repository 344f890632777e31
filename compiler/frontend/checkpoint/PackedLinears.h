// GPTQ and AWQ: Hugging Face checkpoints whose linears are qweight, qzeros, scales and g_idx.
#pragma once

#include "compiler/frontend/checkpoint/QuantizationConfig.h"
#include "compiler/frontend/files/Elements.h"
#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// Moves the arrays of packed linears out of `arrays`, and returns each linear as "NAME.weight".
FoundTensors takePackedLinears(StoredArrays &arrays, const Packing &packing);

/// A tensor's `inputOrder`, from the group that act-order has given each of its inputs.
std::vector<int32_t> orderOfGroups(const Elements &groupOfInput, int64_t columns,
                                   int64_t groupLength);

} // namespace ingot
