#include "compiler/diff/Report.h"
#include "runtime/support/Error.h"

#include <iomanip>

namespace ingot::diff {
namespace {

/// Another checkpoint differs in every tensor. The JSON lists them all.
constexpr size_t ShownFaults = 5;
constexpr std::string_view Indent = "         ";

std::string withLayer(const std::string &name, std::optional<int64_t> layer) {
  return layer ? concat(name, " (layer ", *layer, ")") : name;
}

void print(std::ostream &out, const WeightReport &report) {
  out << "weights  ";
  if (report.faults.empty()) {
    out << "ok: " << report.tensors << " tensors ";
    if (report.farthestError == 0)
      out << "equal the checkpoint's\n";
    else
      out << "are within their formats' bounds; the farthest is " << report.farthest << ", by "
          << 100 * report.farthestError << "%\n";
    return;
  }
  out << "MISMATCH in " << report.faults.size() << " of " << report.tensors << " tensors\n";
  for (size_t i = 0; i < std::min(report.faults.size(), ShownFaults); ++i) {
    const WeightFault &fault = report.faults[i];
    out << Indent << withLayer(fault.tensor, fault.layer)
        << (fault.row ? concat(", row ", *fault.row) : "") << ": " << fault.reason << "\n";
  }
  if (report.faults.size() > ShownFaults)
    out << Indent << "and " << report.faults.size() - ShownFaults << " more\n";
}

void print(std::ostream &out, const VariantReport &report) {
  out << "code     ";
  if (!report.missingFeature.empty()) {
    out << "skipped " << report.variant << ": this machine lacks " << report.missingFeature << "\n";
    return;
  }
  if (report.faults.empty()) {
    out << "ok: " << report.stages << " stages of " << report.variant << " agree with eager over "
        << report.rows << " rows in " << report.steps << " steps\n";
    return;
  }
  const StageFault &fault = report.faults.front();
  out << (fault.nonFinite ? "NOT FINITE" : "MISMATCH") << " in " << report.faults.size() << " of "
      << report.stages << " stages of " << report.variant << "\n"
      << Indent << "first failing stage: " << withLayer(fault.stage, fault.layer)
      << (fault.lastStage == fault.stage ? "" : ", with " + fault.lastStage) << "\n"
      << Indent << "its ops:";
  for (const std::string &op : fault.ops)
    out << " " << op;
  out << "\n"
      << Indent << "at position " << fault.position << ", in a step of " << fault.stepRows
      << (fault.stepRows == 1 ? " row" : " rows") << ": column " << fault.column << " of "
      << fault.result << " " << fault.reason << "\n";
}

void print(std::ostream &out, const CostReport &report) {
  out << "cost     ";
  if (report.nonFinitePosition) {
    out << "NOT FINITE: the logits at position " << *report.nonFinitePosition << "\n";
    return;
  }
  out << "against fp32 over " << report.positions << " positions: mean KL " << report.meanKl
      << " (largest " << report.maxKl << ", at position " << report.maxKlPosition
      << "), top-1 agreement " << 100.0 * report.agreements / report.positions << "%\n";
  if (report.firstDivergence)
    out << Indent << "greedy text first diverges at position "
        << report.positions + *report.firstDivergence << ", after " << *report.firstDivergence
        << " equal tokens\n";
  else if (report.greedyTokens > 0)
    out << Indent << "greedy text is equal for " << report.greedyTokens << " tokens\n";
}

void print(std::ostream &out, const TaskCostReport &report) {
  out << "cost     ";
  if (report.nonFiniteText) {
    out << "NOT FINITE: the result for text " << *report.nonFiniteText + 1 << "\n";
    return;
  }
  out << "against fp32 over " << report.texts << (report.texts == 1 ? " text: " : " texts: ");
  if (!report.hasScores) {
    out << concat(std::fixed, std::setprecision(6), "mean cosine ", report.meanCosine, ", lowest ",
                  report.lowestCosine, "\n");
    return;
  }
  out << "scores from " << report.lowestScore << " to " << report.highestScore
      << " differ by at most " << report.largestDifference;
  if (report.width > 1)
    out << "; the same label for " << report.agreements;
  out << "\n";
}

void print(std::ostream &out, const ImageCostReport &report) {
  out << "image    ";
  if (std::isfinite(report.meanCosine))
    out << concat("against fp32 over ", report.tokens, " tokens: ", std::fixed,
                  std::setprecision(6), "mean cosine ", report.meanCosine, ", lowest ",
                  report.lowestCosine, "\n");
  else
    out << "NOT FINITE: the tokens that the vision tower makes\n";
}

void print(std::ostream &out, const ReferenceReport &report, int64_t positions) {
  out << "given    " << (report.passed() ? "ok" : "MISMATCH") << ": the reference logits are "
      << 100 * report.relativeError << "% from eager's in fp32, and may be "
      << 100 * report.tolerance << "%\n";
  if (!report.passed() && report.firstFarPosition)
    out << Indent << "first too far at position " << *report.firstFarPosition
        << ": the checkpoint is read otherwise, or these are not its logits for these tokens\n";
  for (const auto &[name, distance] :
       {std::pair("eager", report.eager), std::pair("the export", report.exported)})
    out << Indent << name << ": mean KL " << distance.meanKl << ", top-1 agreement "
        << 100.0 * distance.agreements / positions << "%, largest difference "
        << distance.largestDifference << "\n";
}

void print(std::ostream &out, const RankingReport &report) {
  out << "ranking  over " << report.positions << " positions, " << report.ops.size()
      << " ops add up to an estimated KL of " << report.totalKl() << "\n";
  std::string overrides;
  for (size_t i = 0; i < report.proposals.size(); ++i) {
    const OpLoss &loss = report.ops[i];
    out << Indent << std::setw(5)
        << concat(std::fixed, std::setprecision(1), 100 * loss.kl / report.totalKl()) << "% "
        << loss.op << " (" << loss.format << "); its override takes "
        << concat(std::showpos, report.proposals[i].extraBytes) << " bytes\n";
    overrides += concat(i == 0 ? "" : ",", "\n", Indent, "  ", report.proposals[i].override);
  }
  if (!overrides.empty())
    out << Indent << "\"overrides\": [" << overrides << "]\n";
}

void printVerdict(std::ostream &out, const Report &report) {
  if (!report.isRight() || (report.advice.empty() && !report.klLimit))
    return;
  out << "verdict  The weights and the code are right, ";
  if (report.klLimit)
    out << (report.isPastLimit() ? "but the mean KL is past" : "and the mean KL is within")
        << " --max-kl " << concat(*report.klLimit) << ".\n";
  else if (!report.cost)
    out << "but this recipe costs much.\n";
  else
    out << "but this recipe costs much: the export prefers another\n"
        << Indent << "token than the checkpoint at "
        << report.cost->positions - report.cost->agreements << " of " << report.cost->positions
        << " positions.\n";
  if (!report.advice.empty())
    out << Indent << report.advice << "\n";
}

} // namespace

std::string toText(const Report &report) {
  std::ostringstream out;
  out << std::setprecision(3) << "recipe   " << report.recipe << "\n";
  print(out, report.weights);
  for (const VariantReport &variant : report.variants)
    print(out, variant);
  if (report.variants.empty())
    out << "code     not checked: the export is of another model\n";
  if (report.cost)
    print(out, *report.cost);
  if (report.taskCost)
    print(out, *report.taskCost);
  if (report.imageCost)
    print(out, *report.imageCost);
  if (report.ranking)
    print(out, *report.ranking);
  if (report.cost && report.reference)
    print(out, *report.reference, report.cost->positions);
  printVerdict(out, report);
  out << (report.passed() ? "PASS\n" : "FAIL\n");
  return out.str();
}

} // namespace ingot::diff
