#pragma once

#include "runner/request/Completion.h"

#include <span>

namespace ingot::serve {

/// By the model's own distribution, before the temperature and all else that sampling does to it.
ScoredToken scoreToken(std::span<const float> logits, int32_t token, size_t topCount);

} // namespace ingot::serve
