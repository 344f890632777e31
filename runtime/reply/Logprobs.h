#pragma once

#include "runtime/include/ingot.h"

#include <span>

namespace ingot::reply {

/// Returns the log-probability of `token`, and fills `likeliest`, from the likeliest on.
float scoreToken(std::span<const float> logits, int32_t token,
                 std::span<IngotTokenScore> likeliest);

} // namespace ingot::reply
