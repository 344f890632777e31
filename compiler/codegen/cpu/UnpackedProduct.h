// For many tokens, a panel is unpacked once, into bytes and floats that stay in the first cache.
// Its tiles then spend nothing on the format, and give the same bits as those of the packed panel.
#pragma once

#include "compiler/codegen/cpu/PanelProduct.h"

namespace ingot::cpu {

/// For fewer, unpacking costs more than it saves. It is one more than a multiple of every tile, and
/// so gives the smallest tiles of any number.
constexpr int64_t LeastUnpackedTokens = 25;

/// Whether unpacking pays for this matrix, on this target.
bool isWorthUnpacking(const CpuTarget &target, const stage::PanelLayout &layout);

/// Adds the product of a quantized panel and int8 rows to `sums`.
void addUnpackedProduct(Kernel &k, const stage::PanelLayout &layout, Val panel,
                        const InputRows &input, Val sums);

} // namespace ingot::cpu
