#include "compiler/calibrate/Calibrate.h"

#include "compiler/calibrate/Fitting.h"
#include "compiler/calibrate/Rotation.h"
#include "compiler/calibrate/Sweep.h"
#include "compiler/eager/Blas.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/eager/Rows.h"
#include "compiler/format/Digests.h"
#include "compiler/transforms/quantize/Weights.h"
#include "dialects/stage/Layout.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot {
namespace {

using namespace calibration;

/// Saved steps of another version are not resumed from. It rises when their bytes change.
constexpr int StepsVersion = 3;

/// What all tensors share, for as long as any is in use.
struct Shared {
  Shared(const std::filesystem::path &folder, uint64_t key) : steps(folder, key) {}

  SavedSteps steps;
  std::optional<Progress> rounding;
};

class TensorWithRounding final : public CalibratedTensor {
public:
  TensorWithRounding(std::string name, std::shared_ptr<const Tensor> tensor,
                     std::shared_ptr<Shared> shared)
      : name(std::move(name)), original(std::move(tensor)), shared(std::move(shared)) {
    static_cast<Tensor &>(*this) = *original;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    original->readFloats(firstRow, count, values);
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    return original->readQuantized(firstRow, count);
  }

  /// BLAS may round a row differently among others, so rows are always taken in the same blocks.
  QuantizedRows quantize(const QuantFormat &target, int64_t firstRow,
                         int64_t count) const override {
    QuantizedRows result(target, count, columns);
    for (int64_t row = firstRow; row < firstRow + count;) {
      const int64_t start = row / Feedback::Rows * Feedback::Rows;
      eager::Rows values(std::min(Feedback::Rows, rows - start), columns);
      floatRows(*original, name, FloatType::F32, start, values.count, values.values);
      const auto &ofExperts = *roundings.at(target.groupLength(columns));
      const QuantizedRows block =
          ofExperts[start / (rows / ofExperts.size())].quantize(values.values, target);
      const int64_t taken = std::min(start + block.rows, firstRow + count) - row;
      result.copyRows(row - firstRow, block, row - start, taken);
      row += taken;
    }
    shared->rounding->advance(count * columns);
    return result;
  }

  /// By the length of a group: a tied matrix may be held in two formats.
  std::map<int64_t, Rounding> roundings;

private:
  std::string name;
  std::shared_ptr<const Tensor> original;
  std::shared_ptr<Shared> shared;
};

} // namespace

int64_t plannedBytes(const Checkpoint &checkpoint, const Recipe &recipe) {
  const eager::ModelIr ir(checkpoint, recipe);
  const bool hasBudget = recipe.calibration && recipe.calibration->budget;
  return stage::matrixBytes(ir.function()) +
         (hasBudget ? spareBytes(ir.function(), checkpoint, *recipe.calibration) : 0);
}

void discardCalibrationProgress(const std::filesystem::path &folder) {
  SavedSteps::discard(folder);
}

void calibrate(Checkpoint &checkpoint, Recipe &recipe, const CalibrationOptions &options) {
  if (!recipe.calibration) {
    if (!options.textOutput.empty())
      fail("there is no calibration text to save, since the recipe has no 'calibration'");
    return;
  }
  // All that can be refused comes before the long work.
  Calibration &calibration = *recipe.calibration;
  // It is on text alone, for which the model's matrices are the same.
  const llvm::SaveAndRestore<std::optional<ImageInput>> images(checkpoint.config.images,
                                                               std::nullopt);
  const llvm::SaveAndRestore<std::shared_ptr<const Checkpoint>> tower(checkpoint.tower, nullptr);
  const llvm::SaveAndRestore<std::optional<image::Settings>> settings(checkpoint.task.images,
                                                                      std::nullopt);
  // A drafter's matrices change no result, and are rounded plainly.
  const llvm::SaveAndRestore entries(checkpoint.entries, {checkpoint.entries.front()});
  const llvm::SaveAndRestore hasDrafter(checkpoint.config.hasDrafter, false);
  const eager::ModelIr ir(checkpoint, recipe);
  std::vector<Matrix> matrices = findMatrices(
      ir.function(), calibration.budget.has_value(),
      calibration.rotates ? findRotatable(ir.function(), checkpoint) : std::set<std::string>());
  if (matrices.empty())
    fail("the recipe has 'calibration', but quantizes nothing; add a key such as 'linear:table4'");
  int64_t spare = calibration.budget ? spareBytes(ir.function(), checkpoint, calibration) : 0;
  std::optional<OutputFile> textFile;
  if (!options.textOutput.empty()) {
    if (checkpoint.tokenizer.empty())
      fail("the model has no tokenizer to write ", options.textOutput,
           " with; give --tokenizer-path");
    textFile.emplace(options.textOutput);
  }

  eager::loadBlas();
  const Recorder recorder(checkpoint, planText(checkpoint, calibration, options.notify));
  const auto shared = std::make_shared<Shared>(
      options.progressFolder, digestOf(concat(StepsVersion, " ", recorder.identity())));
  SavedSteps &steps = shared->steps;
  if (!options.progressFolder.empty())
    notifyOfStep(
        options.notify,
        concat("calibration: ", steps.resumes() ? "going on from " : "keeping its progress in ",
               options.progressFolder.string()));
  const Recording recording = recorder.record(steps, options.notify);
  if (textFile) {
    textFile->append(spell(recording.text, checkpoint));
    textFile->commit();
  }

  eager::Workers workers(0);
  Evidence evidence{.recording = recording};
  if (const std::set<std::string> weighed = tensorsToWeigh(matrices); !weighed.empty())
    evidence.sensitivities =
        measureSensitivities(checkpoint, recording.text, weighed, steps, workers, options.notify);
  spare -= rotateMatrices(matrices, checkpoint, evidence, workers);
  const std::vector<Rounding> roundings =
      fitMatrices(matrices, checkpoint, evidence, steps, workers, options.notify);
  std::map<std::string, std::shared_ptr<TensorWithRounding>> calibrated;
  int64_t weights = 0;
  for (const auto [matrix, rounding] : llvm::zip_equal(matrices, roundings)) {
    auto &tensor = calibrated[matrix.name];
    if (!tensor)
      tensor = std::make_shared<TensorWithRounding>(matrix.name, checkpoint.tensors.at(matrix.name),
                                                    shared);
    tensor->roundings[matrix.choices.front().format.groupLength(tensor->columns)] = rounding;
    weights += tensor->rows * tensor->columns;
  }
  for (const auto &[name, tensor] : calibrated)
    checkpoint.tensors[name] = tensor;
  llvm::append_range(recipe.overrides, spend(matrices, spare));
  calibration.budget.reset();
  shared->rounding.emplace(options.notify, "calibration: rounding the weights", weights);
}

} // namespace ingot
