#include "runtime/engine/Sampler.h"
#include "runtime/support/Error.h"
#include "runtime/support/Float16.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

using namespace ingot;

namespace {

using Ids = std::vector<int32_t>;

/// IEEE 754's definition, which leaves the top exponent an ordinary one.
double magnitudeOf(uint16_t bits, int fractionBits) {
  const int bias = (1 << (14 - fractionBits)) - 1;
  const int exponent = (bits & 0x7fff) >> fractionBits;
  const double fraction = std::ldexp(bits & ((1 << fractionBits) - 1), -fractionBits);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

void checkEveryPattern(FloatType type, int fractionBits) {
  std::vector<uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  std::vector<float> wide(patterns.size());
  widen(type, patterns.data(), patterns.size(), wide.data());
  const auto narrowed = [&](float value) {
    uint16_t bits = 0;
    narrow(type, &value, 1, &bits);
    return bits;
  };
  const int infinity = 0x7fff >> fractionBits << fractionBits;
  for (const uint16_t bits : patterns) {
    const float value = wide[bits];
    ASSERT_EQ(std::signbit(value), bits >= 0x8000) << bits;
    if ((bits & 0x7fff) > infinity) {
      ASSERT_TRUE(std::isnan(value) && std::isnan(wide[narrowed(value)])) << bits;
      continue;
    }
    ASSERT_EQ(narrowed(value), bits);
    if ((bits & 0x7fff) == infinity) {
      ASSERT_TRUE(std::isinf(value)) << bits;
      continue;
    }
    ASSERT_EQ(std::abs(value), magnitudeOf(bits, fractionBits)) << bits;
    const double half = (magnitudeOf(bits, fractionBits) + magnitudeOf(bits + 1, fractionBits)) / 2;
    const float tie = std::copysign(static_cast<float>(half), value);
    ASSERT_EQ(narrowed(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(narrowed(tie), bits + bits % 2);
    ASSERT_EQ(narrowed(std::nextafter(tie, tie * INFINITY)), bits + 1);
  }
  EXPECT_EQ(narrowed(std::numeric_limits<float>::max()), infinity);
  EXPECT_TRUE(std::isnan(wide[narrowed(std::bit_cast<float>(0x7f800001))]));
}

TEST(Float16, EveryF16WidensExactlyAndEveryBoundaryRounds) {
  checkEveryPattern(FloatType::F16, 10);
}
TEST(Float16, EveryBf16WidensExactlyAndEveryBoundaryRounds) {
  checkEveryPattern(FloatType::BF16, 7);
}

std::vector<float> randomLogits(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(-20, 2);
  std::vector<float> logits(count);
  for (float &logit : logits)
    logit = normal(random);
  return logits;
}

/// The filters of transformers, by a full sort in double precision.
std::vector<double> probabilities(const std::vector<float> &logits, SamplingOptions options) {
  Ids order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) { return logits[a] > logits[b]; });
  if (options.topK != 0)
    order.resize(std::min<size_t>(options.topK, order.size()));
  const auto weightOf = [&](int id) {
    return std::exp((static_cast<double>(logits[id]) - logits[order[0]]) / options.temperature);
  };
  double total = 0;
  for (const int id : order)
    total += weightOf(id);
  std::vector<double> result(logits.size());
  double kept = 0;
  for (const int id : order) {
    if ((options.topP != 0 && kept >= options.topP * total) || weightOf(id) < options.minP)
      break;
    result[id] = weightOf(id);
    kept += result[id];
  }
  for (double &probability : result)
    probability /= kept;
  return result;
}

TEST(Sampler, DrawsFromTheFilteredDistribution) {
  const std::vector<float> logits = randomLogits(203, 1);
  const std::vector<SamplingOptions> cases = {
      {.temperature = 1},
      {.temperature = 0.6F, .topP = 0.9F},
      {.temperature = 2, .topP = 0.3F},
      {.temperature = 1, .topP = 1e-6F},
      {.temperature = 3, .topK = 5},
      {.temperature = 3, .topK = 40},
      {.temperature = 1, .topK = 1000, .topP = 1},
      {.temperature = 1, .minP = 0.05F},
      {.temperature = 2, .topP = 0.8F, .minP = 0.3F},
      {.temperature = 2, .topK = 20, .topP = 0.7F},
      {.temperature = 2, .topK = 20, .topP = 0.95F, .minP = 0.4F}};
  constexpr int Draws = 10000;
  Sampler sampler;
  for (size_t index = 0; index < 2 * cases.size(); ++index) {
    SamplingOptions options = cases[index / 2];
    options.usesGumbel = index % 2 != 0;
    std::vector<int> counts(logits.size());
    // Draws must be independent across seeds and across positions.
    const Ids history(100);
    for (int draw = 0; draw < Draws; ++draw) {
      options.seed = draw / 100;
      ++counts.at(*sampler.sample(logits, std::span(history).first(draw % 100), options));
    }
    const std::vector<double> expected = probabilities(logits, options);
    for (size_t id = 0; id < logits.size(); ++id) {
      const double mean = expected[id] * Draws;
      EXPECT_NEAR(counts[id], mean, mean == 0 ? 0 : 4.5 * std::sqrt(mean) + 2)
          << "case " << index << ", token " << id;
    }
  }
}

TEST(Sampler, GumbelNoiseStaysWithItsTokenWhateverElseIsRuledOut) {
  const std::vector<float> logits = randomLogits(96, 1);
  Sampler sampler;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const SamplingOptions options{.temperature = 2, .seed = seed, .usesGumbel = true};
    const int32_t token = *sampler.sample(logits, {}, options);
    std::array<uint32_t, 3> mask = {0x0f0f0f0f, 0, 0x12345678};
    mask.at(token / 32) |= 1U << token % 32;
    EXPECT_EQ(sampler.sample(logits, {}, options, mask), token);
  }
}

TEST(Sampler, GreedyTakesTheFirstOfTheLargest) {
  Sampler sampler;
  for (const size_t size : {1, 31, 32, 33, 100})
    for (size_t best = 0; best < size; ++best) {
      std::vector<float> logits = randomLogits(size, best);
      logits[best] = logits.back() = -1;
      EXPECT_EQ(sampler.sample(logits, {}, {}), best);
      EXPECT_EQ(sampler.sample(logits, {}, {.temperature = 1, .topK = 1}), best);
    }
}

TEST(Sampler, NeverSamplesLogitsThatAreNotFinite) {
  Sampler sampler;
  for (const float bad : {NAN, INFINITY, -INFINITY})
    for (int32_t at = 0; at < 70; ++at) {
      std::vector<float> logits = randomLogits(70, 1);
      logits[at] = bad;
      EXPECT_EQ(sampler.sample(logits, {}, {}), std::nullopt);
      EXPECT_EQ(sampler.sample(logits, Ids{at}, {.temperature = 1, .repeatPenalty = 2}),
                std::nullopt);
    }
}

TEST(Sampler, TakesExtremeValues) {
  const std::vector<float> logits = {-3e38F, 3e38F, 0};
  for (const float temperature : {1e-45F, 1e-30F, 1.0F, 1e30F})
    EXPECT_EQ(Sampler().sample(logits, {}, {.temperature = temperature, .topP = 0.9F}), 1);
}

TEST(Sampler, PenalisesEachRecentTokenOnce) {
  Sampler sampler;
  const std::vector<float> positive = {4, 3, 1.5};
  EXPECT_EQ(sampler.sample(positive, Ids{0}, {.repeatPenalty = 2}), 1);
  EXPECT_EQ(sampler.sample(positive, Ids{0, 0, 1}, {.repeatPenalty = 2}), 0);
  EXPECT_EQ(sampler.sample(positive, Ids{0, 2}, {.repeatPenalty = 2, .repeatWindow = 1}), 0);
  EXPECT_EQ(sampler.sample(std::vector<float>{-2, -3}, Ids{0}, {.repeatPenalty = 2}), 1);
}

TEST(Sampler, RefusesOptionsOutOfRange) {
  for (const SamplingOptions &options : std::vector<SamplingOptions>{{.temperature = NAN},
                                                                     {.temperature = INFINITY},
                                                                     {.topP = 1.5F},
                                                                     {.minP = -0.1F},
                                                                     {.repeatPenalty = -1}})
    EXPECT_THROW(options.verify(), Error);
}

} // namespace
