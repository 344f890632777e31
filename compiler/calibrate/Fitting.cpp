#include "compiler/calibrate/Fitting.h"

#include "compiler/calibrate/Feedback.h"
#include "compiler/calibrate/Sweep.h"
#include "compiler/transforms/quantize/Quantizer.h"
#include "compiler/transforms/quantize/Weights.h"

namespace ingot::calibration {
namespace {

/// Matrices that meet the same inputs in groups of the same length, and so are rounded alike.
struct Kin {
  /// The label of a linear's input; empty for a table that is only looked up.
  std::string input;
  /// The tensor, if it is looked up.
  std::string table;
  int64_t columns;
  int64_t groupLength;

  auto operator<=>(const Kin &) const = default;
};

Kin kinOf(const Matrix &matrix, const Tensor &tensor, const Recording &recording) {
  Kin kin{.columns = tensor.columns,
          .groupLength = matrix.choices.front().format.groupLength(tensor.columns)};
  for (const Reader &reader : matrix.readers) {
    if (reader.isLookup)
      kin.table = matrix.name;
    else
      kin.input = recording.inputOfLinear.at(reader.label);
  }
  return kin;
}

Rounding learnRounding(const Kin &kin, Calibration::Method method,
                       const std::function<Inputs()> &gather, SavedSteps &steps) {
  if (method == Calibration::Method::Quick) {
    const Inputs inputs = gather();
    std::vector costs(inputs.energies().begin(), inputs.energies().end());
    // A column that a short text left at zero is not free.
    for (float &cost : costs)
      cost += 1e-3F;
    return [costs](std::span<const float> weights, const QuantFormat &format) {
      return quantize(weights, std::ssize(costs), format, costs);
    };
  }
  const std::string_view prepared = steps.take(
      concat("feedback ", kin.input, " ", kin.table, " ", kin.groupLength),
      [&](const OutputFile &file) { file.append(Feedback::prepare(gather(), kin.groupLength)); });
  return std::bind_front(&Feedback::quantize, Feedback(prepared, kin.columns, kin.groupLength));
}

/// Tries each of a matrix's formats on rows that stand for all.
void weighChoices(Matrix &matrix, const Tensor &tensor, const Rounding &rounding,
                  const Sensitivity &sensitivity) {
  eager::Rows sample(std::ssize(sensitivity.typicalRows), tensor.columns);
  for (const auto [index, row] : llvm::enumerate(sensitivity.typicalRows))
    floatRows(tensor, matrix.name, FloatType::F32, row, 1, sample[index]);
  eager::Rows errors = sample;
  for (Choice &choice : matrix.choices) {
    rounding(sample.values, choice.format).dequantize(errors.values);
    std::ranges::transform(errors.values, sample.values, errors.values.begin(), std::minus());
    choice.loss = sensitivity.costOf(errors);
  }
}

Inputs gatherInputs(const Kin &kin, const Recording &recording,
                    const std::map<std::string, Sensitivity> &sensitivities) {
  Inputs inputs(kin.columns, kin.input.empty() ? Inputs::Runs() : recording.inputs.at(kin.input));
  if (!kin.table.empty()) {
    const Sensitivity &lookups = sensitivities.at(kin.table);
    inputs.blend(lookups.lookupEnergies, lookups.lookupShare);
  }
  if (!llvm::all_of(inputs.energies(), [](float energy) { return std::isfinite(energy); }))
    refuseNotFinite(kin.input);
  return inputs;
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
  eager::Workers workers(0);
  std::map<std::string, Sensitivity> sensitivities;
  if (!weighed.empty())
    sensitivities =
        measureSensitivities(checkpoint, recording.text, weighed, steps, workers, notify);

  std::vector<Rounding> roundings(matrices.size());
  Progress progress(notify, "summing the inputs", std::ssize(kins));
  workers.forEach(std::ssize(kins), [&](int64_t index) {
    const auto &[kin, members] = *std::next(kins.begin(), index);
    const Rounding rounding = learnRounding(
        kin, method, [&] { return gatherInputs(kin, recording, sensitivities); }, steps);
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
