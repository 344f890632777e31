// The backward pass of each `llm` op that has more to do than pass a gradient on. Each takes the
// gradient of its op's result, and gives that of its input.
#pragma once

#include "compiler/eager/Attention.h"

namespace ingot::eager::gradient {

/// A random gradient of the logits whose covariance at each position is the Fisher information. So
/// half the square of its product with a small error is, on average, that error's KL divergence.
Rows probe(const Rows &logits, uint64_t seed, Workers &workers);

Rows linear(const Rows &result, const Weight &weight, Workers &workers);
/// An RMS norm or, if `isCentred`, a layer norm.
Rows norm(Rows result, const Rows &input, const Rows &weight, float epsilon, bool isCentred);
Rows curve(Rows result, const Rows &input, const Curve &curve, Workers &workers);
Rows rope(Rows result, Rows angles, int64_t headDim);
Rows permute(const Rows &result, Integers order);
Rows slice(const Rows &result, int64_t first, int64_t inputWidth, int64_t heads);
Rows spread(const Rows &result, int64_t inputWidth, bool isTiled);

struct Heads {
  Rows query;
  Rows key;
  Rows value;
};
/// For rows that start at position 0.
Heads attention(const Rows &result, const Heads &inputs, const Attention &op, Workers &workers,
                Choice choice = {});

} // namespace ingot::eager::gradient
