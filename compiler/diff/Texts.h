#pragma once

#include "compiler/diff/Report.h"

#include <span>
#include <string_view>

namespace ingot::diff {

/// Spells out the input and the greedy texts of `cost`; as ids, if `tokenizer` is empty.
Texts spellTexts(std::string_view tokenizer, std::span<const int32_t> tokens,
                 const CostReport &cost);

} // namespace ingot::diff
