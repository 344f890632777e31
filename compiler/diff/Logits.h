// Measures on the logits of one position.
#pragma once

#include <cstdint>
#include <span>

namespace ingot::diff {

using Logits = std::span<const float>;

bool isFinite(Logits logits);
int32_t likeliest(Logits logits);
/// A logit less this is the logarithm of its token's probability.
double logSumExp(Logits logits);
/// KL(reference || other), in nats.
double divergence(Logits reference, Logits other);

} // namespace ingot::diff
