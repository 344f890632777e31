// The three answers of `ingot diff`. docs/diff.md explains them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot::diff {

struct WeightFault {
  std::string tensor;
  std::optional<int64_t> row;
  std::string reason;
};

struct WeightReport {
  int64_t tensors = 0;
  /// The tensor that is farthest from the checkpoint's, as a share of its norm.
  std::string farthest;
  double farthestError = 0;
  std::vector<WeightFault> faults;
};

struct StageFault {
  std::string stage;
  /// The stage that wrote the result: another, where two share their ops and cannot be told apart.
  std::string lastStage;
  std::vector<std::string> ops;
  std::string result; ///< The label of the op whose value is wrong.
  int64_t position = 0;
  int64_t column = 0;
  int64_t stepRows = 0;
  bool nonFinite = false;
  std::string reason;
};

struct VariantReport {
  std::string variant;
  std::string missingFeature; ///< If there is one, the variant was not run.
  int64_t stages = 0;
  int64_t steps = 0;
  int64_t rows = 0;
  std::vector<StageFault> faults; ///< One for each failing stage, in the order of the stages.
};

struct CostReport {
  int64_t positions = 0;
  double meanKl = 0;
  double maxKl = 0;
  int64_t maxKlPosition = 0;
  int64_t agreements = 0; ///< Positions with the same likeliest token.
  int64_t greedyTokens = 0;
  std::optional<int64_t> firstDivergence; ///< Counts the greedy tokens before it.
  /// The first position at which either model's logits are not finite. The rest is then void.
  std::optional<int64_t> nonFinitePosition;
};

struct Report {
  bool passed() const;

  std::string recipe;
  WeightReport weights;
  /// Empty if the export is not even of the checkpoint's shape.
  std::vector<VariantReport> variants;
  /// Absent unless the code is right.
  std::optional<CostReport> cost;
};

std::string toText(const Report &report);
std::string toJson(const Report &report);

} // namespace ingot::diff
