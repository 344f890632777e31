#include "compiler/calibrate/Feedback.h"
#include "compiler/calibrate/Sensitivity.h"
#include "compiler/eager/Blas.h"
#include "compiler/frontend/files/Hadamard.h"
#include "compiler/transforms/quantize/Quantizer.h"

#include <gmock/gmock.h>
#include <random>

namespace ingot::calibration {
namespace {

using eager::Rows;

constexpr int64_t Outputs = 7;

/// By format and number of columns.
class FeedbackTest : public testing::TestWithParam<std::pair<QuantFormat, int64_t>> {
protected:
  FeedbackTest() { eager::loadBlas(); }

  Rows noise(int64_t count, int64_t width) {
    Rows rows(count, width);
    for (float &x : rows.values)
      x = std::normal_distribution<float>()(random);
    return rows;
  }

  /// They lie close to a space of ten dimensions, in which a row's error can be made to vanish.
  Rows inputs(int64_t count) {
    Rows rows = noise(count, columns);
    const Rows causes = noise(count, 10);
    for (int64_t row = 0; row < count; ++row)
      for (int64_t column = 0; column < columns; ++column)
        rows[row][column] = 0.1F * rows[row][column] + causes[row][column % 10];
    return rows;
  }

  Rows plain() const {
    Rows held(Outputs, columns);
    quantize(weights.values, columns, format).dequantize(held.values);
    return held;
  }

  /// The mean squared error of an output.
  double errorOf(const Rows &held, const Rows &samples) const {
    double squares = 0;
    for (int64_t sample = 0; sample < samples.count; ++sample) {
      for (int64_t row = 0; row < Outputs; ++row) {
        double error = 0;
        for (int64_t column = 0; column < columns; ++column)
          error += (held[row][column] - weights[row][column]) * samples[sample][column];
        squares += error * error;
      }
    }
    return squares / samples.count / Outputs;
  }

  /// The weights, quantized for these inputs. With scales, they are rotated and then turned back.
  Rows fitted(const Rows &samples, std::span<const float> scales = {}) const {
    using Block = Inputs::Block;
    constexpr float Step = 0.04F;
    const int64_t width = Inputs::blocksIn(columns);
    std::vector blocks(samples.count * width, Block{.scale = Step});
    for (int64_t row = 0; row < samples.count; ++row)
      for (int64_t column = 0; column < columns; ++column)
        blocks[row * width + column / Block::Length].codes.at(column % Block::Length) =
            static_cast<int8_t>(std::clamp(std::lrint(samples[row][column] / Step), -127L, 127L));
    const int64_t length = format.groupLength(columns);
    const std::string prepared = Feedback::prepare(
        Curvature(Inputs(columns, std::array{std::span<const Block>(blocks)})), scales, length);
    std::string_view bytes = prepared;
    Rows held = weights;
    for (int64_t row = 0; !scales.empty() && row < Outputs; ++row) {
      std::ranges::transform(held[row], scales, held[row].begin(), std::divides());
      rotateRuns(held[row]);
    }
    Feedback(bytes, columns, length).quantize(held.values, format).dequantize(held.values);
    for (int64_t row = 0; !scales.empty() && row < Outputs; ++row) {
      rotateRuns(held[row]);
      std::ranges::transform(held[row], scales, held[row].begin(), std::multiplies());
    }
    return held;
  }

  const QuantFormat &format = GetParam().first;
  const int64_t columns = GetParam().second;
  std::mt19937 random;
  Rows weights = noise(Outputs, columns);
};

TEST_P(FeedbackTest, LosesFarLessThanRoundingOnOtherInputs) {
  const Rows others = inputs(100);
  EXPECT_LT(errorOf(fitted(inputs(2000)), others), errorOf(plain(), others) / 3);
}

TEST_P(FeedbackTest, LosesNoMoreThanRoundingWhenNothingIsKnown) {
  const Rows others = noise(500, columns);
  EXPECT_LT(errorOf(fitted(Rows(10, columns)), others), errorOf(plain(), others) * 1.03);
}

TEST_P(FeedbackTest, IsNotMisledByChanceCorrelations) {
  const Rows others = noise(500, columns);
  EXPECT_LT(errorOf(fitted(noise(400, columns)), others),
            errorOf(fitted(Rows(10, columns)), others) * 1.08);
}

TEST_P(FeedbackTest, TakesATextThatRepeatsOneToken) {
  const Rows one = inputs(1);
  Rows repeated(400, columns);
  for (int64_t row = 0; row < repeated.count; ++row)
    std::ranges::copy(one.values, repeated[row].begin());
  EXPECT_LT(errorOf(fitted(repeated), one), errorOf(plain(), one) / 3);
}

class RotatedFeedbackTest : public FeedbackTest {};

TEST_P(RotatedFeedbackTest, StillMakesUpForErrors) {
  std::vector<float> scales = noise(1, columns).values;
  for (float &scale : scales)
    scale = std::copysign(1 + std::abs(scale) / 4, scale);
  const Rows others = inputs(100);
  EXPECT_LT(errorOf(fitted(inputs(2000), scales), others), errorOf(plain(), others) / 3);
}

/// Too few inputs to show a direction. Plain rounding after a rotation would spread errors evenly.
TEST_P(RotatedFeedbackTest, SparesACostlyColumn) {
  const auto spiked = [&](int64_t count) {
    Rows rows = noise(count, columns);
    for (size_t i = 0; i < rows.values.size(); ++i)
      rows.values[i] *= i % HadamardRun == 5 ? 2 : 0.1F;
    return rows;
  };
  const Rows others = spiked(200);
  EXPECT_LT(errorOf(fitted(spiked(15), std::vector<float>(columns, 1)), others),
            errorOf(plain(), others) / 2);
}

INSTANTIATE_TEST_SUITE_P(
    Formats, RotatedFeedbackTest,
    testing::Values(std::pair(QuantFormat{.bits = 5, .groupSize = 32, .subScales = SubScales()},
                              320),
                    std::pair(QuantFormat{.bits = 4, .groupSize = 128}, 320)),
    [](const auto &each) { return std::to_string(each.index); });

// No group divides these widths.
INSTANTIATE_TEST_SUITE_P(
    Formats, FeedbackTest,
    testing::Values(
        std::pair(QuantFormat{.bits = 4, .groupSize = 32, .offset = OffsetKind::ZeroPoint}, 150),
        std::pair(QuantFormat{.bits = 5, .groupSize = 0, .scaleType = FloatType::F32}, 2150),
        std::pair(QuantFormat{.bits = 3, .groupSize = 16, .subScales = SubScales()}, 2150),
        std::pair(
            QuantFormat{.bits = 3, .groupSize = 32, .levels = {{-35, -22, -13, -5, 2, 9, 17, 29}}},
            150),
        std::pair(QuantFormat{.bits = 4,
                              .groupSize = 64,
                              .levels = {{-34, -28, -23, -19, -15, -11, -7, -4, 0, 4, 7, 11, 15, 19,
                                          24, 30}}},
                  150)),
    [](const auto &each) { return std::to_string(each.index); });

TEST(SensitivityTest, TypicalRowsFollowTheirCosts) {
  Sensitivity::Builder builder(5, 2);
  Rows slopes(4, 2);
  std::ranges::fill(slopes.values, 1);
  builder.addLookup(std::array{3, 1, 3, 3}, slopes);
  const std::string saved = builder.serialize();
  std::string_view bytes = saved;
  const Sensitivity sensitivity(bytes, 2);
  EXPECT_EQ(std::ranges::count(sensitivity.typicalRows, 1), 8);
  EXPECT_EQ(std::ranges::count(sensitivity.typicalRows, 3), 24);
  EXPECT_EQ(sensitivity.lookupShare, 1);
}

/// The error (1, 1) moves the output for the input (1, 2) by 3, and the gradient there is 2.
TEST(SensitivityTest, CostIsHalfTheSquareOfTheMoveTimesTheGradient) {
  eager::loadBlas();
  Sensitivity::Builder builder(1, 2);
  Rows input(1, 2);
  input.values = {1, 2};
  Rows slope(1, 1);
  slope.values = {2};
  builder.addLinear(input, slope);
  const std::string saved = builder.serialize();
  std::string_view bytes = saved;
  input.values = {1, 1};
  EXPECT_EQ(Sensitivity(bytes, 2).costOf(input), 6 * 6 / 2);
}

} // namespace
} // namespace ingot::calibration
