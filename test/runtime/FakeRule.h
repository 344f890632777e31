// The arithmetic of the fake model, which its kernels and the tests both compute.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

namespace ingot::fake {

constexpr int32_t VocabSize = 50;
constexpr int32_t MaxRows = 16;
constexpr int32_t BlockPositions = 4;
constexpr uint64_t Identity = 0x1234567;
/// The logits that follow this token are NaN. It is never a likely one.
constexpr int32_t PoisonToken = VocabSize - 1;
/// The arena holds the logits three times, in the order of IngotFloatType.
constexpr uint64_t LogitsStride = 256;
constexpr uint64_t LogitsBytes = MaxRows * LogitsStride;

constexpr uint64_t scramble(uint64_t x) {
  x = (x + 1) * 0x9e3779b97f4a7c15;
  return (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9 >> 16;
}

/// Depends on every token so far, and is exact in 16 bits. Mostly it favours what followed the
/// last token the time before, so the text repeats itself as a quoting model's does.
inline float logit(std::span<const int32_t> tokens, int32_t id) {
  if (tokens.back() == PoisonToken)
    return NAN;
  if (id == PoisonToken)
    return -100;
  uint64_t hash = 0;
  int32_t sequel = -1;
  for (size_t i = 0; i < tokens.size(); ++i) {
    hash = scramble(hash + tokens[i]);
    if (i > 0 && tokens[i - 1] == tokens.back())
      sequel = tokens[i];
  }
  const float noise = static_cast<float>(scramble(hash + id) % 32) / 8;
  return noise + (id == sequel && hash % 8 != 0 ? 8.0F : 0.0F);
}

} // namespace ingot::fake
