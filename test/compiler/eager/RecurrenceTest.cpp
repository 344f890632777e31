// Calibration weighs errors by these gradients. Each must match a difference of two forward passes.
#include "compiler/eager/Recurrence.h"

#include "compiler/eager/UncachedAttention.h"
#include <gtest/gtest.h>
#include <numeric>
#include <random>

namespace ingot::eager {
namespace {

constexpr int64_t Count = 6;

Rows randomRows(int64_t width, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> draw(0.1F, 0.7F);
  Rows rows(Count, width);
  for (float &value : rows.values)
    value = draw(random);
  return rows;
}

void expectGradients(Scan &scan, Scan::Operands operands, int64_t resultWidth) {
  constexpr float Step = 1.0F / 128;
  constexpr std::array<int32_t, Count> Positions = {0, 1, 2, 3, 4, 5};
  Workers workers(1);
  const Rows weights = randomRows(resultWidth, 9);
  const Scan::Operands slopes = scan.gradient(weights, operands, workers);
  ASSERT_EQ(slopes.size(), operands.size());
  for (size_t part = 0; part < operands.size(); ++part) {
    std::vector<float> &input = operands[part].values;
    ASSERT_EQ(slopes[part].values.size(), input.size());
    for (size_t index = 0; index < input.size(); ++index) {
      const auto lossAt = [&](float value) {
        const float own = std::exchange(input[index], value);
        const Rows result = scan.run(operands, Positions, workers);
        input[index] = own;
        return std::inner_product(result.values.begin(), result.values.end(),
                                  weights.values.begin(), 0.0);
      };
      const float value = input[index];
      EXPECT_NEAR(slopes[part].values[index],
                  (lossAt(value + Step) - lossAt(value - Step)) / (2 * Step), 1e-3)
          << part << " " << index;
    }
  }
}

TEST(Recurrence, TheConvolutionHasItsGradient) {
  Convolution convolve(randomRows(2, 1).values);
  expectGradients(convolve, {randomRows(4, 2)}, 4);
}

TEST(Recurrence, TheDeltaRuleHasItsGradients) {
  for (const bool isTiled : {false, true}) {
    DeltaRule rule(6, 3, 8, {-0.1F, -0.4F, -1, -2}, isTiled);
    expectGradients(
        rule,
        {randomRows(6, 1), randomRows(6, 2), randomRows(8, 3), randomRows(4, 4), randomRows(4, 5)},
        8);
  }
}

TEST(UncachedAttention, HasItsGradients) {
  for (const bool isCausal : {false, true}) {
    UncachedAttention attend({.headDim = 2,
                              .scale = 3,
                              .isCausal = isCausal,
                              .window = 3,
                              .bias = randomRows(1, 1).values});
    expectGradients(attend, {randomRows(4, 2), randomRows(2, 3), randomRows(2, 4)}, 4);
  }
}

} // namespace
} // namespace ingot::eager
