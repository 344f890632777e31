#include "compiler/calibrate/Fitting.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/format/Digests.h"
#include "compiler/frontend/files/Hadamard.h"
#include "compiler/frontend/files/Tensors.h"
#include "compiler/transforms/quantize/Weights.h"

namespace ingot::calibration {
namespace {

/// Matrices that meet the same inputs in groups of the same length, and so are rounded alike.
struct Kin {
  Source source;
  /// As the tensor has it.
  std::string inputScales;
  int64_t groupLength;

  auto operator<=>(const Kin &) const = default;
};

/// One for each column; empty unless calibration has rotated the matrices.
std::vector<float> scalesOf(const Kin &kin, const Checkpoint &checkpoint) {
  if (kin.inputScales.empty())
    return {};
  std::vector<float> scales = readAll(*checkpoint.tensors.at(kin.inputScales));
  scales.resize(kin.source.columns);
  return scales;
}

Rounding learnRounding(const Kin &kin, std::span<const float> scales, const Evidence &evidence,
                       SavedSteps &steps) {
  const Source &source = kin.source;
  std::string_view prepared =
      steps.take(concat("feedback ", source.operands.input, " ", source.operands.route, " ",
                        source.table, " ", kin.groupLength, " ", digestOf(bytesOf(scales))),
                 [&](const OutputFile &file) {
                   evidence.forEachExpert(source, [&](const Inputs &inputs) {
                     file.append(Feedback::prepare(Curvature(inputs), scales, kin.groupLength));
                   });
                 });
  auto feedbacks = std::make_shared<std::vector<Feedback>>();
  while (std::ssize(*feedbacks) < source.experts)
    feedbacks->emplace_back(prepared, source.columns, kin.groupLength);
  return feedbacks;
}

/// Tries each of a matrix's formats on rows that stand for all.
void weighChoices(Matrix &matrix, const Tensor &tensor, const Rounding &rounding,
                  std::span<const float> scales, const Sensitivity &sensitivity) {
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
      (*rounding)[expertAt(first)].quantize(own(sample), choice.format).dequantize(own(errors));
    }
    std::ranges::transform(errors.values, sample.values, errors.values.begin(), std::minus());
    // The sensitivity is that of the checkpoint's own columns.
    for (int64_t row = 0; !scales.empty() && row < errors.count; ++row) {
      rotateRuns(errors[row]);
      std::ranges::transform(errors[row], scales, errors[row].begin(), std::multiplies());
    }
    choice.loss = sensitivity.costOf(errors);
  }
}

void reportRareExperts(const std::map<Kin, std::vector<size_t>> &kins, const Recording &recording,
                       const Notify &notify) {
  std::set<std::string> routes;
  int64_t experts = 0;
  int64_t rare = 0;
  int64_t unreached = 0;
  for (const Kin &kin : llvm::make_first_range(kins)) {
    const auto &[operands, table, columns, count] = kin.source;
    if (operands.route.empty() || !routes.insert(operands.route).second)
      continue;
    experts += count;
    for (const auto &runs : recording.inputsOfExperts(operands, columns, count)) {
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

std::set<std::string> tensorsToWeigh(std::span<const Matrix> matrices) {
  std::set<std::string> names;
  for (const Matrix &matrix : matrices)
    if (matrix.choices.size() > 1 || std::ranges::any_of(matrix.readers, &Reader::isLookup))
      names.insert(matrix.name);
  return names;
}

std::vector<Rounding> fitMatrices(std::span<Matrix> matrices, const Checkpoint &checkpoint,
                                  const Evidence &evidence, SavedSteps &steps,
                                  eager::Workers &workers, const Notify &notify) {
  std::map<Kin, std::vector<size_t>> kins;
  for (const auto [number, matrix] : llvm::enumerate(matrices)) {
    const Tensor &tensor = *checkpoint.tensors.at(matrix.name);
    Kin kin{.inputScales = tensor.inputScales,
            .groupLength = matrix.choices.front().format.groupLength(tensor.columns)};
    evidence.addReaders(matrix, tensor, kin.source);
    kins[kin].push_back(number);
  }
  reportRareExperts(kins, evidence.recording, notify);

  std::vector<Rounding> roundings(matrices.size());
  Progress progress(notify, "calibration: summing the inputs", std::ssize(kins));
  workers.forEach(std::ssize(kins), [&](int64_t index) {
    const auto &[kin, members] = *std::next(kins.begin(), index);
    const std::vector<float> scales = scalesOf(kin, checkpoint);
    const Rounding rounding = learnRounding(kin, scales, evidence, steps);
    for (const size_t number : members) {
      roundings[number] = rounding;
      if (Matrix &matrix = matrices[number]; matrix.choices.size() > 1)
        weighChoices(matrix, *checkpoint.tensors.at(matrix.name), rounding, scales,
                     evidence.sensitivities.at(matrix.name));
    }
    progress.advance();
  });
  return roundings;
}

} // namespace ingot::calibration
