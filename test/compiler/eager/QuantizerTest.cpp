#include "compiler/transforms/quantize/Quantizer.h"
#include "compiler/transforms/quantize/Weights.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cmath>
#include <gtest/gtest.h>
#include <numeric>
#include <random>

namespace ingot {
namespace {

constexpr int64_t Columns = 96;
constexpr float Deviation = 0.02F;
const QuantFormat Int4{.bits = 4, .groupSize = 32, .offset = OffsetKind::ZeroPoint};
const QuantFormat Symmetric4{.bits = 4, .groupSize = 32};
const QuantFormat Table{
    .bits = 4,
    .groupSize = 32,
    .levels = {{-127, -106, -87, -70, -55, -41, -27, -14, 0, 14, 27, 41, 55, 70, 88, 111}}};
const QuantFormat Int8{.bits = 8, .scaleType = FloatType::F32};

std::vector<float> normalWeights(int64_t rows) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, Deviation);
  std::vector<float> weights(rows * Columns);
  std::ranges::generate(weights, [&] { return normal(random); });
  return weights;
}

std::vector<float> roundTrip(std::vector<float> weights, const QuantFormat &format) {
  quantize(weights, Columns, format).dequantize(weights);
  return weights;
}

/// torchchat's arithmetic.
std::vector<float> roundPlainly(std::vector<float> weights, const QuantFormat &format) {
  const auto top = static_cast<float>((1 << format.bits) - 1);
  const size_t length = format.groupLength(Columns);
  for (size_t first = 0; first < weights.size(); first += length) {
    const std::span group = std::span(weights).subspan(first, length);
    const auto [low, high] = std::ranges::minmax(group);
    const bool isSymmetric = format.offset == OffsetKind::None;
    const float scale = (isSymmetric ? 2 * std::max(-low, high) : high - low) / top;
    const float lowest = isSymmetric ? -scale * (top + 1) / 2 : low;
    for (float &weight : group)
      weight = lowest + scale * std::clamp(std::nearbyint((weight - lowest) / scale), 0.0F, top);
  }
  return weights;
}

/// The squared error, counting more on large weights.
double lossOf(const std::vector<float> &weights, const std::vector<float> &held) {
  double sum = 0;
  for (size_t i = 0; i < weights.size(); ++i)
    sum += (Deviation * Deviation + weights[i] * weights[i]) * std::pow(weights[i] - held[i], 2);
  return sum;
}

TEST(Quantizer, LosesLessThanPlainRounding) {
  const std::vector<float> weights = normalWeights(200);
  const auto share = [&](const QuantFormat &format) {
    return lossOf(weights, roundTrip(weights, format)) /
           lossOf(weights, roundPlainly(weights, format));
  };
  EXPECT_LT(share(Int4), 0.9);
  EXPECT_LT(share(Symmetric4), 0.85);
  EXPECT_LT(share(Int8), 1);
}

TEST(Quantizer, LosesLessWithATable) {
  const std::vector<float> weights = normalWeights(200);
  EXPECT_LT(lossOf(weights, roundTrip(weights, Table)),
            0.95 * lossOf(weights, roundTrip(weights, Symmetric4)));
}

TEST(Quantizer, ATableOfEightSuitsNormalWeights) {
  const std::vector<float> weights = normalWeights(200);
  const auto squaresOf = [&](const QuantFormat &format) {
    return std::transform_reduce(
        weights.begin(), weights.end(), roundTrip(weights, format).begin(), 0.0, std::plus(),
        [](float weight, float held) { return std::pow(weight - held, 2); });
  };
  EXPECT_LT(squaresOf({.bits = 3, .groupSize = 32, .levels = {{-35, -22, -13, -5, 2, 9, 17, 29}}}),
            0.95 * squaresOf({.bits = 3, .groupSize = 32}));
}

TEST(Quantizer, LosesLittleMoreWithSubScales) {
  const std::vector<float> weights = normalWeights(200);
  for (const QuantFormat &format : {Int4, Symmetric4, Table}) {
    QuantFormat twoLevels = format;
    twoLevels.subScales.emplace();
    EXPECT_LT(lossOf(weights, roundTrip(weights, twoLevels)),
              1.05 * lossOf(weights, roundTrip(weights, format)))
        << describe(format);
    const QuantizedRows rows = quantize(weights, Columns, twoLevels);
    for (size_t i = 0; i < rows.scales.size(); ++i) {
      const float multiple =
          rows.scales[i] / rows.scaleUnits[i] + static_cast<float>(twoLevels.subScaleBias());
      ASSERT_TRUE(multiple == std::rint(multiple) && multiple >= 0 && multiple < 64) << multiple;
    }
  }
}

TEST(Quantizer, LosesLessWithEachBit) {
  const std::vector<float> weights = normalWeights(40);
  for (QuantFormat format : {Int4, Symmetric4}) {
    double before = lossOf(weights, std::vector<float>(weights.size()));
    for (format.bits = 2; format.bits <= 8; ++format.bits) {
      const double loss = lossOf(weights, roundTrip(weights, format));
      EXPECT_LT(loss, before / 2.5) << describe(format);
      before = loss;
    }
  }
}

TEST(Quantizer, TreatsEachRowAlone) {
  const std::vector<float> weights = normalWeights(7);
  for (QuantFormat format : {Int4, Symmetric4, Table}) {
    format.groupSize = 7;
    const std::vector<float> together = roundTrip(weights, format);
    for (size_t first = 0; first < weights.size(); first += Columns)
      EXPECT_EQ(roundTrip({weights.begin() + first, weights.begin() + first + Columns}, format),
                std::vector(together.begin() + first, together.begin() + first + Columns));
  }
}

TEST(Quantizer, HoldsConstantRows) {
  for (const QuantFormat &format : {Int4, Symmetric4, Table, Int8})
    for (const float value : {0.0F, 1e-42F, 1e-9F, 0.5F, -3.0F, 1e5F})
      for (const float held : roundTrip(std::vector(Columns, value), format))
        ASSERT_NEAR(held, value, std::abs(value) / 200 + 1e-8) << describe(format);
}

// The kernels for VNNI rely on it.
TEST(Quantizer, KeepsZeroPointsWithinTheCodes) {
  std::vector<float> weights = normalWeights(64);
  for (float &weight : weights)
    weight -= 3 * Deviation;
  EXPECT_EQ(std::ranges::max(quantize(weights, Columns, Int4).offsets), 16);
}

/// Rows of ones, but for a value in column 5 of row 33.
struct Spike : Tensor {
  explicit Spike(float value) : value(value) {
    rows = 64;
    columns = Columns;
    format = FloatType::F32;
  }
  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    for (int64_t i = 0; i < count * columns; ++i)
      values[i] = firstRow * columns + i == 33 * columns + 5 ? value : 1;
  }
  float value;
};

std::string refusalOf(float value, const WeightFormat &format) {
  try {
    std::vector<float> values(32 * Columns);
    if (const auto *quant = std::get_if<QuantFormat>(&format))
      quantizedRows(Spike(value), "w", *quant, false, 32, 32);
    else
      floatRows(Spike(value), "w", std::get<FloatType>(format), 32, 32, values);
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

TEST(Weights, RefusesWhatAFormatCannotHold) {
  EXPECT_EQ(refusalOf(65519, FloatType::F16), "");
  EXPECT_EQ(refusalOf(65520, FloatType::F16), "the tensor 'w' holds 65520 at row 33, column 5, "
                                              "which overflows fp16; use --dtype bf16 or fp32");
  EXPECT_EQ(refusalOf(1e30F, FloatType::BF16), "");
  EXPECT_EQ(refusalOf(1e30F, Int8), "");
  for (const QuantFormat &format : {Int4, Symmetric4, Table})
    EXPECT_TRUE(refusalOf(1e7F, format).starts_with("row 33 of the tensor 'w' is too large"));
  for (const WeightFormat &format : {WeightFormat(FloatType::F32), WeightFormat(Int4)}) {
    EXPECT_EQ(refusalOf(NAN, format),
              "the tensor 'w' holds nan at row 33, column 5; the checkpoint is damaged");
    EXPECT_EQ(refusalOf(-INFINITY, format),
              "the tensor 'w' holds -inf at row 33, column 5; the checkpoint is damaged");
  }
}

} // namespace
} // namespace ingot
