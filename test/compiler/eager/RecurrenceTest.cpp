// Calibration weighs errors by these gradients. Each must match a difference of two forward passes.
#include "compiler/eager/Recurrence.h"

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

/// `forward` reads `input`, and `weights` is the gradient of its result.
void expectSlopes(Rows &input, const Rows &slopes, const Rows &weights,
                  const std::function<Rows()> &forward) {
  constexpr float Step = 1.0F / 128;
  ASSERT_EQ(slopes.values.size(), input.values.size());
  for (size_t index = 0; index < input.values.size(); ++index) {
    const auto lossAt = [&](float value) {
      const float own = std::exchange(input.values[index], value);
      const Rows result = forward();
      input.values[index] = own;
      return std::inner_product(result.values.begin(), result.values.end(), weights.values.begin(),
                                0.0);
    };
    const float value = input.values[index];
    EXPECT_NEAR(slopes.values[index], (lossAt(value + Step) - lossAt(value - Step)) / (2 * Step),
                1e-3)
        << index;
  }
}

TEST(Recurrence, TheConvolutionHasItsGradient) {
  Convolution convolve(randomRows(2, 1).values);
  Rows input = randomRows(4, 2);
  const Rows weights = randomRows(4, 3);
  expectSlopes(input, convolve.gradient(weights), weights, [&] { return convolve(input, 0); });
}

TEST(Recurrence, TheDeltaRuleHasItsGradients) {
  using Inputs = DeltaRule::Inputs;
  Workers workers(1);
  for (const bool isTiled : {false, true}) {
    DeltaRule rule(6, 3, 8, {-0.1F, -0.4F, -1, -2}, isTiled);
    Inputs inputs{randomRows(6, 1), randomRows(6, 2), randomRows(8, 3), randomRows(4, 4),
                  randomRows(4, 5)};
    const Rows weights = randomRows(8, 6);
    const Inputs slopes = rule.gradient(weights, inputs, workers);
    for (const auto part :
         {&Inputs::query, &Inputs::key, &Inputs::value, &Inputs::pace, &Inputs::strength})
      expectSlopes(inputs.*part, slopes.*part, weights, [&] { return rule(inputs, 0, workers); });
  }
}

} // namespace
} // namespace ingot::eager
