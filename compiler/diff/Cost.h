// What did the recipe cost?
#pragma once

#include "compiler/diff/ReferenceLogits.h"
#include "runtime/backend/Backend.h"

namespace ingot::diff {

/// Compares two fresh backends at each of `tokens`, and over so many greedy tokens after them.
/// Shows both backends' logits to `given`, unless that is null.
CostReport measureCost(Backend &exported, Backend &reference, std::span<const int32_t> tokens,
                       size_t greedyTokens, ReferenceLogits *given);

/// Carries both greedy texts of `report` on past the token at which they part, which is slow.
void completeTexts(Backend &exported, Backend &reference, std::span<const int32_t> tokens,
                   CostReport &report);

} // namespace ingot::diff
