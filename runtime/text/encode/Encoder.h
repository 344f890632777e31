#pragma once

#include "runtime/text/encode/MarkedText.h"
#include "runtime/text/encode/TokenizerTables.h"

namespace ingot {

/// The steps of `tokenizers`: cut out added tokens, normalize, cut out the added tokens that are
/// matched after that, split into words, and merge within each word.
std::vector<int32_t> encodeText(const TokenizerTables &tables, const MarkedText &text);

} // namespace ingot
