#include "runtime/engine/StepTimes.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// How sharply the time turns from the fixed one to that of the rows.
constexpr double Sharpness = 2.5;
// Variances of logarithms, for each step.
constexpr double Noise = 0.02;
constexpr double LevelDrift = 1e-3;
constexpr double ShareDrift = 3e-3;
/// A step that the system held up counts as only so many deviations slower than expected.
constexpr double MostSurprise = 3;

/// The time of the rows over the fixed time, to the power of `Sharpness`.
double pressureOf(size_t rows, double rowShare) {
  return std::pow(static_cast<double>(rows) * std::exp(rowShare), Sharpness);
}

} // namespace

double StepTimes::seconds(size_t rows) const {
  return std::exp(level) * std::pow(1 + pressureOf(rows, rowShare), 1 / Sharpness);
}

void StepTimes::record(size_t rows, double taken) {
  if (taken <= 0)
    return;
  const double error = std::log(taken / seconds(rows));
  measured = true;
  levelVariance += LevelDrift;
  shareVariance += ShareDrift;
  const double pressure = pressureOf(rows, rowShare);
  const double slope = pressure / (1 + pressure);
  const double withLevel = levelVariance + slope * covariance;
  const double withShare = covariance + slope * shareVariance;
  const double variance = withLevel + slope * withShare + Noise;
  const double surprise = std::min(error, MostSurprise * std::sqrt(variance));
  level += withLevel / variance * surprise;
  // From a row that is all but free to one that costs a whole step.
  rowShare = std::clamp(rowShare + withShare / variance * surprise, -4.0, 1.0);
  levelVariance -= withLevel * withLevel / variance;
  shareVariance -= withShare * withShare / variance;
  covariance -= withLevel * withShare / variance;
}

} // namespace ingot
