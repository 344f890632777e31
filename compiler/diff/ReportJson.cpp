#include "compiler/diff/Report.h"

#include <nlohmann/json.hpp>

namespace ingot::diff {
namespace {

using Json = nlohmann::ordered_json;

Json orNull(std::optional<int64_t> value) { return value ? Json(*value) : Json(); }

Json jsonOf(const WeightReport &report) {
  Json faults = Json::array();
  for (const WeightFault &fault : report.faults)
    faults.push_back({{"tensor", fault.tensor},
                      {"layer", orNull(fault.layer)},
                      {"row", orNull(fault.row)},
                      {"reason", fault.reason}});
  return {{"passed", report.faults.empty()},
          {"tensors", report.tensors},
          {"farthest_tensor", report.farthest.empty() ? Json() : Json(report.farthest)},
          {"farthest_error", report.farthestError},
          {"faults", faults}};
}

Json jsonOf(const VariantReport &report) {
  if (!report.missingFeature.empty())
    return {
        {"variant", report.variant}, {"ran", false}, {"missing_feature", report.missingFeature}};
  Json faults = Json::array();
  for (const StageFault &fault : report.faults)
    faults.push_back({{"stage", fault.stage},
                      {"last_stage", fault.lastStage},
                      {"layer", orNull(fault.layer)},
                      {"ops", fault.ops},
                      {"result", fault.result},
                      {"position", fault.position},
                      {"column", fault.column},
                      {"step_rows", fault.stepRows},
                      {"non_finite", fault.nonFinite},
                      {"reason", fault.reason}});
  return {{"variant", report.variant}, {"ran", true},           {"passed", report.faults.empty()},
          {"stages", report.stages},   {"steps", report.steps}, {"rows", report.rows},
          {"faults", faults}};
}

Json jsonOf(const CostReport &report) {
  if (report.nonFinitePosition)
    return {{"non_finite_position", *report.nonFinitePosition}};
  return {{"positions", report.positions},
          {"mean_kl", report.meanKl},
          {"max_kl", report.maxKl},
          {"max_kl_position", report.maxKlPosition},
          {"top1_agreement", static_cast<double>(report.agreements) / report.positions},
          {"greedy_tokens", report.greedyTokens},
          {"first_greedy_divergence",
           report.firstDivergence ? Json(report.positions + *report.firstDivergence) : Json()}};
}

Json jsonOf(const ImageCostReport &cost) {
  return {{"tokens", cost.tokens},
          {"mean_cosine", cost.meanCosine},
          {"lowest_cosine", cost.lowestCosine}};
}

Json jsonOf(const TaskCostReport &report) {
  if (report.nonFiniteText)
    return {{"non_finite_text", *report.nonFiniteText}};
  Json json = {{"texts", report.texts}, {"max_abs_difference", report.largestDifference}};
  if (report.hasScores)
    json.update({{"lowest_score", report.lowestScore},
                 {"highest_score", report.highestScore},
                 {"label_agreement", static_cast<double>(report.agreements) / report.texts}});
  else
    json.update({{"mean_cosine", report.meanCosine}, {"min_cosine", report.lowestCosine}});
  return json;
}

Json jsonOf(const ReferenceReport &report, int64_t positions) {
  const auto describe = [&](const ReferenceReport::Distance &distance) {
    return Json{{"mean_kl", distance.meanKl},
                {"top1_agreement", static_cast<double>(distance.agreements) / positions},
                {"max_abs_difference", distance.largestDifference}};
  };
  return {
      {"passed", report.passed()},       {"relative_error", report.relativeError},
      {"tolerance", report.tolerance},   {"first_far_position", orNull(report.firstFarPosition)},
      {"eager", describe(report.eager)}, {"export", describe(report.exported)}};
}

Json jsonOf(const RankingReport &report) {
  const double total = report.totalKl();
  Json ops = Json::array();
  for (const OpLoss &loss : report.ops)
    ops.push_back({{"op", loss.op},
                   {"layer", orNull(loss.layer)},
                   {"format", loss.format},
                   {"estimated_kl", loss.kl},
                   {"share", loss.kl / total}});
  Json proposals = Json::array();
  for (const Proposal &proposal : report.proposals)
    proposals.push_back(
        {{"override", Json::parse(proposal.override)}, {"extra_bytes", proposal.extraBytes}});
  return {{"positions", report.positions},
          {"estimated_kl", total},
          {"ops", ops},
          {"proposals", proposals}};
}

} // namespace

std::string toJson(const Report &report) {
  Json code = Json::array();
  for (const VariantReport &variant : report.variants)
    code.push_back(jsonOf(variant));
  const Json json = {{"passed", report.passed()},
                     {"kl_limit", report.klLimit ? Json(*report.klLimit) : Json()},
                     {"past_kl_limit", report.isPastLimit()},
                     {"advice", report.advice.empty() ? Json() : Json(report.advice)},
                     {"recipe", Json::parse(report.recipe)},
                     {"weights", jsonOf(report.weights)},
                     {"code", code},
                     {"cost", report.cost ? jsonOf(*report.cost) : Json()},
                     {"task_cost", report.taskCost ? jsonOf(*report.taskCost) : Json()},
                     {"image_cost", report.imageCost ? jsonOf(*report.imageCost) : Json()},
                     {"ranking", report.ranking ? jsonOf(*report.ranking) : Json()},
                     {"reference", report.cost && report.reference
                                       ? jsonOf(*report.reference, report.cost->positions)
                                       : Json()}};
  return json.dump(2) + "\n";
}

} // namespace ingot::diff
