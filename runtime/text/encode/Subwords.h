// The ways of cutting a word into tokens that merge nothing. Both append to `ids`.
#pragma once

#include "runtime/text/encode/TokenizerTables.h"

namespace ingot {

/// `text` has no white space. Each of its punctuation marks is a word of its own.
void encodeWordPieces(const TokenizerTables &tables, std::string_view text,
                      std::vector<int32_t> &ids);

void encodeUnigram(const TokenizerTables &tables, std::string_view word, std::vector<int32_t> &ids);

} // namespace ingot
