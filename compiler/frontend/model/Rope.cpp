#include "compiler/frontend/model/Rope.h"

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

constexpr double Turn = 2 * std::numbers::pi;

float positionsPerRadian(const RopeBase &rope, size_t pair) {
  return std::pow(static_cast<float>(rope.base),
                  static_cast<float>(2 * pair) / static_cast<float>(rope.width));
}

int64_t wholePositions(double count) {
  return static_cast<int64_t>(std::clamp<double>(count, 1, limits::MaxModelContext));
}

} // namespace

RopeTable plainRope(const RopeBase &rope) {
  RopeTable table{.frequencies = std::vector<float>(rope.width / 2)};
  for (size_t pair = 0; pair < table.frequencies.size(); ++pair)
    table.frequencies[pair] = 1 / positionsPerRadian(rope, pair);
  return table;
}

RopeTable linearRope(const RopeBase &rope, double factor) {
  RopeTable table = plainRope(rope);
  for (float &frequency : table.frequencies)
    frequency /= static_cast<float>(factor);
  // Some configs state the context before the scaling and some after it, and none says which.
  table.longestContext = wholePositions(factor * static_cast<double>(rope.context));
  return table;
}

RopeTable llama3Rope(const RopeBase &rope, const Llama3Scaling &scaling) {
  const auto factor = static_cast<float>(scaling.factor);
  const auto longest = static_cast<float>(scaling.originalContext / scaling.lowFrequencyFactor);
  const auto shortest = static_cast<float>(scaling.originalContext / scaling.highFrequencyFactor);
  const auto band = static_cast<float>(scaling.highFrequencyFactor - scaling.lowFrequencyFactor);
  RopeTable table = plainRope(rope);
  for (float &frequency : table.frequencies) {
    // PyTorch divides a number by a tensor through the tensor's reciprocal.
    const float wavelength = 1 / frequency * static_cast<float>(Turn);
    if (wavelength > longest) {
      frequency /= factor;
    } else if (wavelength >= shortest) {
      const float turns = 1 / wavelength * static_cast<float>(scaling.originalContext);
      const float kept = (turns - static_cast<float>(scaling.lowFrequencyFactor)) / band;
      frequency = (1 - kept) * frequency / factor + kept * frequency;
    }
  }
  return table;
}

double yarnAmplitude(double factor, double weight) {
  return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1;
}

RopeTable yarnRope(const RopeBase &rope, const YarnScaling &scaling) {
  const auto width = static_cast<double>(rope.width);
  const auto pairThatTurns = [&](double times) {
    return width * std::log(scaling.originalContext / (times * Turn)) / (2 * std::log(rope.base));
  };
  double low = pairThatTurns(scaling.betaFast);
  double high = pairThatTurns(scaling.betaSlow);
  low = std::max(scaling.truncate ? std::floor(low) : low, 0.0);
  high = std::min(scaling.truncate ? std::ceil(high) : high, width - 1);
  const auto band = static_cast<float>(low == high ? 0.001 : high - low);

  RopeTable table = plainRope(rope);
  for (size_t pair = 0; pair < table.frequencies.size(); ++pair) {
    const float period = positionsPerRadian(rope, pair);
    const float ramp = (static_cast<float>(pair) - static_cast<float>(low)) / band;
    const float kept = 1 - std::clamp(ramp, 0.0F, 1.0F);
    table.frequencies[pair] =
        1 / (static_cast<float>(scaling.factor) * period) * (1 - kept) + 1 / period * kept;
  }
  table.amplitude = static_cast<float>(yarnAmplitude(scaling.factor));
  // Qwen's users are told to add the scaling and to leave the stated context as it is.
  table.context = std::max(rope.context, wholePositions(scaling.factor * scaling.originalContext));
  return table;
}

RopeTable longRope(const RopeBase &rope, const LongRopeScaling &scaling) {
  const auto dividedBy = [&](std::vector<float> factors) {
    for (size_t pair = 0; pair < factors.size(); ++pair)
      factors[pair] = 1 / (factors[pair] * positionsPerRadian(rope, pair));
    return factors;
  };
  return {.frequencies = dividedBy(scaling.shortFactors),
          .context = std::min(rope.context, wholePositions(scaling.originalContext)),
          .longestContext = rope.context,
          .longFrequencies = dividedBy(scaling.longFactors)};
}

void checkRope(const RopeTable &table, int64_t width, const std::string &origin) {
  if (width == 0 || width % 2 != 0)
    fail(origin, ": RoPE needs heads of an even size, not ", width);
  const auto isFinite = [](float value) { return std::isfinite(value); };
  if (!isFinite(table.amplitude) || !std::ranges::all_of(table.frequencies, isFinite) ||
      !std::ranges::all_of(table.longFrequencies, isFinite))
    fail(origin, ": its RoPE settings give frequencies that are not finite");
}

void setRope(ModelConfig &config, RopeTable table) {
  if (table.context != 0)
    config.contextLength = table.context;
  config.rope = std::move(table);
}

std::optional<std::string> limitContext(ModelConfig &config, int64_t length,
                                        std::string_view feature) {
  config.rope.longestContext = std::min(config.rope.longestContext, length);
  if (config.contextLength <= length)
    return std::nullopt;
  config.contextLength = length;
  return concat("the context is ", length, " positions, since ", quote(feature),
                " sets in beyond those and is not implemented");
}

} // namespace ingot
