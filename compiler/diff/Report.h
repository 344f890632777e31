// The answers of `ingot diff`. docs/diff.md explains them.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::diff {

struct WeightFault {
  std::string tensor;
  std::optional<int64_t> row;
  std::string reason;
  std::optional<int64_t> layer;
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
  std::optional<int64_t> layer;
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
  std::vector<double> klByPosition;
  /// The greedy texts, at least as far as the first tokens that differ.
  std::vector<int32_t> exportedText;
  std::vector<int32_t> referenceText;
};

/// For a model that embeds or scores.
struct TaskCostReport {
  bool hasScores = false;
  int64_t texts = 0;
  int64_t width = 0;
  /// The first text for which either model's result is not finite. The rest is then void.
  std::optional<int64_t> nonFiniteText;
  double largestDifference = 0;
  // Of embeddings.
  double meanCosine = 0;
  double lowestCosine = 1;
  // Of scores before their softmax or sigmoid. The range is that of the reference.
  double lowestScore = INFINITY;
  double highestScore = -INFINITY;
  int64_t agreements = 0; ///< Texts with the same likeliest label.
};

/// Of the tokens that a vision tower makes of an image.
struct ImageCostReport {
  int64_t tokens = 0;
  /// Not finite if a token is not.
  double meanCosine = 0;
  double lowestCosine = 1;
};

/// Against the logits of another framework.
struct ReferenceReport {
  struct Distance {
    double meanKl = 0;
    double largestDifference = 0;
    int64_t agreements = 0;
  };

  bool passed() const { return relativeError <= tolerance; }

  Distance eager; ///< In fp32, with no recipe.
  Distance exported;
  /// The RMS difference from eager's logits, as a share of their RMS.
  double relativeError = 0;
  double tolerance = 0;
  std::optional<int64_t> firstFarPosition;
};

struct OpLoss {
  std::string op;
  std::string format; ///< Of its weights, or of its cache.
  std::optional<int64_t> layer;
  bool isHead = false;
  double kl = 0;
};

struct Proposal {
  std::string override;   ///< JSON.
  int64_t extraBytes = 0; ///< Of weights, given the proposals before it.
};

struct RankingReport {
  double totalKl() const;

  int64_t positions = 0;
  std::vector<OpLoss> ops;         ///< Those that lose anything, the worst first.
  std::vector<Proposal> proposals; ///< For the first few of them.
};

struct Texts {
  std::vector<std::string> pieces; ///< Of the input, one for each token.
  /// The start that the two greedy texts have in common, and the rest of each.
  std::string shared;
  std::string reference;
  std::string exported;
};

struct Report {
  /// Whether the export computes what its recipe says, whatever that costs.
  bool isRight() const;
  bool isPastLimit() const;
  bool passed() const { return isRight() && !isPastLimit(); }

  std::string recipe;
  WeightReport weights;
  /// Empty if the export is not even of the checkpoint's shape.
  std::vector<VariantReport> variants;
  /// Both are absent unless the code is right. The first needs logits.
  std::optional<CostReport> cost;
  std::optional<TaskCostReport> taskCost;
  std::optional<ImageCostReport> imageCost;
  // Each of these needs a cost whose logits are finite.
  std::optional<ReferenceReport> reference;
  std::optional<RankingReport> ranking;
  std::optional<Texts> texts;
  std::optional<double> klLimit;
  /// What to use instead, if the export is right but costs much.
  std::string advice;
};

std::string toText(const Report &report);
std::string toJson(const Report &report);

} // namespace ingot::diff
