#include "compiler/calibrate/Fitting.h"

#include "compiler/calibrate/Feedback.h"
#include "compiler/calibrate/Sweep.h"
#include "compiler/transforms/quantize/Quantizer.h"
#include "compiler/transforms/quantize/Weights.h"

namespace ingot::calibration {
namespace {

/// An expert's own inputs count for half once it has so many, and what stands in for them for the
/// rest.
constexpr int64_t FewInputs = 16;

/// Calls its argument with the inputs of each expert in turn.
using Gather = std::function<void(llvm::function_ref<void(const Inputs &)>)>;

/// Matrices that meet the same inputs in groups of the same length, and so are rounded alike.
struct Kin {
  /// Of a linear; empty for a table that is only looked up.
  Operands operands;
  /// The tensor, if it is looked up.
  std::string table;
  int64_t columns;
  int64_t groupLength;
  int64_t experts;

  auto operator<=>(const Kin &) const = default;
};

Kin kinOf(const Matrix &matrix, const Tensor &tensor, const Recording &recording) {
  Kin kin{.columns = tensor.columns,
          .groupLength = matrix.choices.front().format.groupLength(tensor.columns),
          .experts = matrix.experts};
  for (const Reader &reader : matrix.readers) {
    if (reader.isLookup)
      kin.table = matrix.name;
    else
      kin.operands = recording.operands.at(reader.label);
  }
  return kin;
}

Rounding learnRounding(const Kin &kin, Calibration::Method method, const Gather &gather,
                       SavedSteps &steps) {
  if (method == Calibration::Method::Quick) {
    std::vector<std::vector<float>> costs;
    gather([&](const Inputs &inputs) {
      // A column that a short text left at zero is not free.
      for (float &cost : costs.emplace_back(inputs.energies().begin(), inputs.energies().end()))
        cost += 1e-3F;
    });
    return [costs](std::span<const float> weights, const QuantFormat &format, int64_t expert) {
      return quantize(weights, std::ssize(costs[expert]), format, costs[expert]);
    };
  }
  std::string_view prepared =
      steps.take(concat("feedback ", kin.operands.input, " ", kin.operands.route, " ", kin.table,
                        " ", kin.groupLength),
                 [&](const OutputFile &file) {
                   gather([&](const Inputs &inputs) {
                     file.append(Feedback::prepare(inputs, kin.groupLength));
                   });
                 });
  std::vector<Feedback> feedbacks;
  while (std::ssize(feedbacks) < kin.experts)
    feedbacks.emplace_back(prepared, kin.columns, kin.groupLength);
  return [feedbacks](std::span<const float> weights, const QuantFormat &format, int64_t expert) {
    return feedbacks[expert].quantize(weights, format);
  };
}

/// Tries each of a matrix's formats on rows that stand for all.
void weighChoices(Matrix &matrix, const Tensor &tensor, const Rounding &rounding,
                  const Sensitivity &sensitivity) {
  const std::span<const int32_t> rows = sensitivity.typicalRows;
  eager::Rows sample(std::ssize(rows), tensor.columns);
  for (const auto [index, row] : llvm::enumerate(rows))
    floatRows(tensor, matrix.name, FloatType::F32, row, 1, sample[index]);
  const auto expertAt = [&](size_t index) { return rows[index] / (tensor.rows / matrix.experts); };
  eager::Rows errors = sample;
  for (Choice &choice : matrix.choices) {
    for (size_t first = 0, end = 0; first < rows.size(); first = end) {
      while (end < rows.size() && expertAt(end) == expertAt(first))
        ++end;
      const auto own = [&](eager::Rows &all) {
        return std::span(all.values).subspan(first * all.width, (end - first) * all.width);
      };
      rounding(own(sample), choice.format, expertAt(first)).dequantize(own(errors));
    }
    std::ranges::transform(errors.values, sample.values, errors.values.begin(), std::minus());
    choice.loss = sensitivity.costOf(errors);
  }
}

void gatherInputs(const Kin &kin, const Recording &recording,
                  const std::map<std::string, Sensitivity> &sensitivities,
                  llvm::function_ref<void(const Inputs &)> use) {
  const Operands &operands = kin.operands;
  const auto checkFinite = [&](const Inputs &inputs) {
    if (!llvm::all_of(inputs.energies(), [](float energy) { return std::isfinite(energy); }))
      refuseNotFinite(operands.input);
  };
  // Where each expert has columns of its own, the others' inputs say nothing about them.
  const bool isShared = !operands.input.empty() && !operands.hasParts;
  Inputs all(kin.columns, isShared ? recording.values.at(operands.input) : Inputs::Runs());
  if (!kin.table.empty()) {
    const Sensitivity &lookups = sensitivities.at(kin.table);
    all.blend(lookups.lookupEnergies, lookups.lookupShare);
  }
  checkFinite(all);
  if (operands.route.empty()) {
    use(all);
    return;
  }
  for (const Recording::Runs &runs :
       recording.inputsOfExperts(operands, kin.columns, kin.experts)) {
    Inputs own(kin.columns, runs);
    own.blend(all.energies(), FewInputs / static_cast<float>(FewInputs + own.count()));
    checkFinite(own);
    use(own);
  }
}

void reportRareExperts(const std::map<Kin, std::vector<size_t>> &kins, const Recording &recording,
                       const Notify &notify) {
  std::set<std::string> routes;
  int64_t experts = 0;
  int64_t rare = 0;
  int64_t unreached = 0;
  for (const Kin &kin : llvm::make_first_range(kins)) {
    if (kin.operands.route.empty() || !routes.insert(kin.operands.route).second)
      continue;
    experts += kin.experts;
    for (const auto &runs : recording.inputsOfExperts(kin.operands, kin.columns, kin.experts)) {
      rare += std::ssize(runs) < FewInputs ? 1 : 0;
      unreached += runs.empty() ? 1 : 0;
    }
  }
  if (rare != 0)
    notify(
        concat("calibration: the text gave ", rare, " of the ", experts, " experts fewer than ",
               FewInputs, " tokens, and ", unreached,
               " of them none. They are rounded mostly for the inputs of their whole layer; more "
               "\"tokens\" would reach more of them"));
  else if (experts != 0)
    notifyOfStep(notify, concat("calibration: the text gave each of the ", experts,
                                " experts at least ", FewInputs, " tokens"));
}

} // namespace

std::vector<Rounding> fitMatrices(std::span<Matrix> matrices, const Checkpoint &checkpoint,
                                  Calibration::Method method, const Recording &recording,
                                  SavedSteps &steps, const Notify &notify) {
  std::map<Kin, std::vector<size_t>> kins;
  std::set<std::string> weighed;
  for (const auto [number, matrix] : llvm::enumerate(matrices)) {
    const Kin kin = kinOf(matrix, *checkpoint.tensors.at(matrix.name), recording);
    kins[kin].push_back(number);
    if (matrix.choices.size() > 1 || !kin.table.empty())
      weighed.insert(matrix.name);
  }
  reportRareExperts(kins, recording, notify);
  eager::Workers workers(0);
  std::map<std::string, Sensitivity> sensitivities;
  if (!weighed.empty())
    sensitivities =
        measureSensitivities(checkpoint, recording.text, weighed, steps, workers, notify);

  std::vector<Rounding> roundings(matrices.size());
  Progress progress(notify, "calibration: summing the inputs", std::ssize(kins));
  workers.forEach(std::ssize(kins), [&](int64_t index) {
    const auto &[kin, members] = *std::next(kins.begin(), index);
    const Rounding rounding = learnRounding(
        kin, method, [&](auto use) { gatherInputs(kin, recording, sensitivities, use); }, steps);
    for (const size_t number : members) {
      roundings[number] = rounding;
      if (Matrix &matrix = matrices[number]; matrix.choices.size() > 1)
        weighChoices(matrix, *checkpoint.tensors.at(matrix.name), rounding,
                     sensitivities.at(matrix.name));
    }
    progress.advance();
  });
  return roundings;
}

} // namespace ingot::calibration
