#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace ingot {

/// How often something has come true, from a first belief that soon gives way.
class Rate {
public:
  explicit Rate(float belief = 0) : mean(belief) {}

  /// Never 0, which would mean that it cannot.
  float value() const { return std::max(mean, 1e-3F); }
  void record(bool hit) {
    count = std::min(count + 1, Memory);
    mean += ((hit ? 1.0F : 0.0F) - mean) / count;
  }

private:
  static constexpr float Memory = 64;

  float mean;
  /// The belief counts as so many events.
  float count = 5;
};

/// How often a draft model's guesses are right: all of them, and by their firmness.
class HitRates {
public:
  HitRates() {
    for (size_t bin = 0; bin < Bins; ++bin)
      bins[bin] = Rate((static_cast<float>(bin) + 1) / (Bins + 0.5F));
  }

  float overall() const { return all.value(); }
  float at(float firmness) const { return bins[binOf(firmness)].value(); }
  void record(float firmness, bool hit) {
    all.record(hit);
    bins[binOf(firmness)].record(hit);
  }

private:
  static constexpr size_t Bins = 8;
  static size_t binOf(float firmness) {
    return std::min(static_cast<size_t>(firmness * Bins), Bins - 1);
  }

  Rate all{0.65F};
  std::array<Rate, Bins> bins;
};

} // namespace ingot
