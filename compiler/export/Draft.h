// Makes a checkpoint fit to guess another's tokens.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace ingot {

/// Fails unless both give text, and their token ids mean the same. Padding may differ.
void checkDraft(const Checkpoint &draft, const Checkpoint &model);

/// Leaves the head only the first `tokens` ids, which a tokenizer gives to the most frequent, and
/// the added tokens. With 0, it keeps all. It comes after calibration, which needs every logit.
void narrowHead(Checkpoint &draft, int64_t tokens);

/// Likewise for a model's own drafter, if it has one. That then has a copy of those rows.
void narrowOwnDrafter(Checkpoint &model, int64_t tokens);
/// To just these tokens, or to all if there are none.
void narrowOwnDrafter(Checkpoint &model, const std::vector<int32_t> &ids);

} // namespace ingot
