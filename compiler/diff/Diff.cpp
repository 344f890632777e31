#include "compiler/diff/Diff.h"

#include "compiler/diff/Cost.h"
#include "compiler/diff/Proposals.h"
#include "compiler/diff/Ranking.h"
#include "compiler/diff/Rotated.h"
#include "compiler/diff/StageCheck.h"
#include "compiler/diff/Texts.h"
#include "compiler/diff/WeightCheck.h"
#include "compiler/eager/Eager.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/frontend/model/Types.h"
#include "runtime/model/FileCheck.h"
#include "runtime/support/Error.h"

#include "compiler/diff/ImageCost.h"
#include "compiler/diff/TaskCost.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace ingot::diff {
namespace {

constexpr size_t GreedyTokens = 32;

/// A smaller mean KL comes from the order of summation, and no op is to blame.
constexpr double NegligibleKl = 1e-9;

/// Several times what a calibrated recipe of four bits loses, and half of what a plain one does.
constexpr double CostlyKl = 0.1;
/// Below this, a search starts to find other neighbours.
constexpr double CostlyCosine = 0.99;

/// What loses less than this export's recipe.
std::string adviceFor(const Recipe &recipe, const Description &description) {
  unsigned fewestBits = 8;
  for (const TensorEntry &entry : description.tensors)
    if (const auto *format = std::get_if<QuantFormat>(&entry.format); format && !entry.carried)
      fewestBits = std::min(fewestBits, format->bits);
  if (fewestBits == 8)
    return "Keep more precision where the ranking points, with the overrides that it proposes.";
  if (fewestBits > 4)
    return "Use --quantize int8, or more bits where the ranking points.";
  if (fewestBits < 4)
    return recipe.calibration
               ? "For more bytes, use --quantize int4."
               : "Use --quantize int3, which is calibrated, or for more bytes int4-quick or int4.";
  if (recipe.calibration && recipe.calibration->rotates)
    return "For more bytes, use --quantize int8, or a larger calibration budget.";
  return "Use --quantize int4-quick, which calibrates and rotates. For more bytes, use int8.";
}

std::string describeTensor(int64_t rows, int64_t columns, const WeightFormat &format) {
  return concat(rows, " x ", columns, " in ", describe(format));
}

/// The export's tensor for `op`, or why there is none.
std::variant<std::unique_ptr<PackedTensor>, std::string>
findTensor(llm::WeightOp op, const Description &description, std::string_view packed) {
  const ArrayRef<int64_t> shape = cast<ShapedType>(op.getType()).getShape();
  const bool isMatrix = shape.size() == 2;
  const int64_t rows = isMatrix ? shape.front() : 1;
  const WeightFormat format = formatOf(llm::elementOf(op));
  std::string reason = "the export does not have it";
  for (const TensorEntry &entry : description.tensors) {
    if (entry.name != op.getLabel())
      continue;
    // Carried codes are compared by value, in whichever form their release held them.
    const bool isHeldAlike = entry.carried ? op.getCarried() : entry.format == format;
    if (entry.isMatrix != isMatrix || entry.rows != rows || entry.columns != shape.back() ||
        !isHeldAlike) {
      reason = concat("the export has ", describeTensor(entry.rows, entry.columns, entry.format),
                      ", and this checkpoint gives ", describeTensor(rows, shape.back(), format));
      continue;
    }
    auto tensor = std::make_unique<PackedTensor>(entry, packed);
    if (tensor->isWellFormed())
      return tensor;
    reason = "its size in the export is not that of its shape and format";
  }
  return reason;
}

/// Nothing unless the export has just the tensors of `function`, in their shapes and formats.
std::optional<ExportedWeights> checkWeights(func::FuncOp function, const Checkpoint &checkpoint,
                                            const Description &description, std::string_view packed,
                                            bool isCalibrated, unsigned threads,
                                            WeightReport &report) {
  ExportedWeights weights;
  llvm::StringSet<> names;
  for (llm::WeightOp op : function.getOps<llm::WeightOp>()) {
    ++report.tensors;
    names.insert(op.getLabel());
    auto found = findTensor(op, description, packed);
    if (const auto *reason = std::get_if<std::string>(&found))
      report.faults.push_back(
          {op.getLabel().str(), std::nullopt, *reason, llm::enclosingLayer(op)});
    else
      weights[op].tensor = std::move(std::get<0>(found));
  }
  for (const TensorEntry &entry : description.tensors) {
    if (names.insert(entry.name).second) {
      ++report.tensors;
      report.faults.push_back(
          {entry.name, std::nullopt, "the checkpoint does not have it", entry.layer});
    }
  }
  if (!report.faults.empty())
    return std::nullopt;

  eager::Workers workers(threads);
  for (llm::WeightOp op : function.getOps<llm::WeightOp>()) {
    ExportedWeight &weight = weights[op];
    const size_t known = report.faults.size();
    weight.rowSizes = checkTensor(*weight.tensor, *checkpoint.tensors.at(op.getLabel().str()),
                                  isCalibrated, workers, report);
    for (WeightFault &fault : llvm::drop_begin(report.faults, known))
      fault.layer = llm::enclosingLayer(op);
  }
  return weights;
}

Description descriptionOf(const Entry &entry, const ModelFile &file) {
  return parseDescription(entry.description, entry.weights.size(), file.name());
}

/// Empty unless the export has every entry of the checkpoint, with its tensors.
llvm::SmallVector<MatchedEntry, 1> matchEntries(const eager::ModelIr &ir,
                                                const Checkpoint &checkpoint, const ModelFile &file,
                                                const Recipe &recipe, unsigned threads,
                                                WeightReport &report) {
  const bool isCalibrated = recipe.calibration.has_value();
  llvm::SmallVector<MatchedEntry, 1> matched;
  for (func::FuncOp function : ir.entries()) {
    const Entry *entry = file.findEntry(function.getName());
    if (!entry)
      fail(file.name(), " lacks the entry '", function.getName().str(), "' of this checkpoint");
    Description description = descriptionOf(*entry, file);
    std::optional<ExportedWeights> weights = checkWeights(
        function, checkpoint, description, entry->weights, isCalibrated, threads, report);
    if (!weights)
      return {};
    matched.push_back({function, std::move(description), std::move(*weights),
                       entry->name() == names::Guess ? "drafter." : ""});
  }
  return matched;
}

/// The same for the checkpoint's vision tower, whose faults are marked as its own.
llvm::SmallVector<MatchedEntry, 1> matchTower(const eager::ModelIr &ir,
                                              const Checkpoint &checkpoint, const ModelFile &file,
                                              unsigned threads, WeightReport &report) {
  const size_t known = report.faults.size();
  const double farthestError = report.farthestError;
  auto matched = matchEntries(ir, *checkpoint.tower, file, {}, threads, report);
  for (MatchedEntry &entry : matched)
    entry.prefix = TowerPrefix;
  for (WeightFault &fault : llvm::drop_begin(report.faults, known))
    fault.tensor.insert(0, TowerPrefix);
  if (report.farthestError != farthestError)
    report.farthest.insert(0, TowerPrefix);
  if (file.task().images != checkpoint.task.images)
    report.faults.push_back({concat(TowerPrefix, "processor"), std::nullopt,
                             "the export prepares images otherwise than the checkpoint says"});
  return matched;
}

std::unique_ptr<Backend> exactBackend(const Checkpoint &checkpoint, unsigned threads) {
  std::vector<std::string> notices;
  return eager::hostModel(checkpoint, exactRecipe(), "the checkpoint", notices)
      .makeBackend(threads);
}

TaskCostReport compareResults(const Checkpoint &checkpoint,
                              const std::shared_ptr<const RunnableModel> &model,
                              const Options &options, const std::vector<int32_t> &tokens) {
  std::unique_ptr<Backend> exported = makeBackend(model, options.threads);
  const std::string_view tokenizer = tokenizerOf(model->file(), checkpoint);
  std::vector<TextInput> inputs;
  if (!tokenizer.empty() && options.input.tokensPath.empty())
    inputs =
        frameTexts(exported->shape(), tokenizer, checkpoint.chatTemplate, textsOf(options.input));
  if (inputs.empty())
    inputs.push_back({.ids = tokens});
  return measureTaskCost(std::move(exported), exactBackend(checkpoint, options.threads), inputs);
}

} // namespace

Report compare(const Checkpoint &checkpoint, const Options &options) {
  const auto open = [&](std::string_view variant) {
    return std::make_shared<const RunnableModel>(options.exportPath, variant, 1, Digests::Ignore,
                                                 options.hostExperts);
  };
  const auto model = open(options.variant);
  const ModelFile &file = model->file();
  const Description description = descriptionOf(file.main(), file);
  const Recipe recipe = parseRecipeJson(description.recipe, file.name() + ": its recipe");
  Report report{.recipe = toJson(recipe), .klLimit = options.klLimit};
  const Checkpoint rotated = rotatedAs(file, checkpoint, report.weights);
  const eager::ModelIr ir(rotated, recipe);

  if (!checkpoint.config.hasLogits() && (options.klLimit || !options.referenceLogitsPath.empty()))
    fail("--max-kl and --reference-logits are for models that write text, and this one has no "
         "logits");
  std::optional<image::Image> image;
  if (!options.imagePath.empty())
    image.emplace(readImageFile(options.imagePath), file.task().images.value());
  if (file.task().images && !checkpoint.tower)
    fail(file.name(), " has a vision tower, and the checkpoint as it is named has none");
  auto entries = matchEntries(ir, rotated, file, recipe, options.threads, report.weights);
  if (entries.empty())
    return report;
  if (file.task().ngrams != checkpoint.config.ngrams)
    report.weights.faults.push_back(
        {"ngrams", std::nullopt, "the export hashes n-grams otherwise than the checkpoint says"});
  std::optional<eager::ModelIr> towerIr;
  if (checkpoint.tower) {
    auto more = matchTower(towerIr.emplace(*checkpoint.tower, recipeOfTower(recipe)), checkpoint,
                           file, options.threads, report.weights);
    if (more.empty())
      return report;
    std::ranges::move(more, std::back_inserter(entries));
  }

  const std::vector<int32_t> tokens = tokensOf(options.input, file, checkpoint);
  std::optional<ReferenceLogits> given;
  if (!options.referenceLogitsPath.empty())
    given.emplace(options.referenceLogitsPath, tokens.size(), file.main().header.vocab_size);
  for (const Variant &variant : file.variants()) {
    if (!options.variant.empty() && variant.name != model->variant().name)
      continue;
    const auto missing = llvm::find_if_not(variant.features, machineSupports);
    if (missing != variant.features.end())
      report.variants.push_back({.variant = variant.name, .missingFeature = *missing});
    else
      report.variants.push_back(checkStages(open(variant.name), entries, tokens,
                                            image ? image->views.back().get() : nullptr,
                                            options.threads));
  }
  if (llvm::any_of(report.variants, [](const auto &variant) { return !variant.faults.empty(); }))
    return report;

  if (const Task &task = file.task();
      task.purpose != Task::Purpose::Generate && task.pooling != INGOT_POOLING_NONE)
    report.taskCost = compareResults(checkpoint, model, options, tokens);
  if (!checkpoint.config.hasLogits()) {
    if (report.isRight())
      checkWholeFile(file);
    if (report.isRight() && !report.taskCost->hasScores &&
        report.taskCost->lowestCosine < CostlyCosine)
      report.advice = "Use --quantize int8, or a calibrated recipe with a text like your own.";
    return report;
  }
  std::unique_ptr<Backend> reference = exactBackend(checkpoint, options.threads);
  std::unique_ptr<Backend> exported = makeBackend(model, options.threads);
  if (image)
    report.imageCost = measureImageCost(*exported, *reference, *image);
  CostReport &cost = report.cost.emplace(
      measureCost(*exported, *reference, tokens, GreedyTokens, given ? &*given : nullptr));
  if (cost.nonFinitePosition)
    return report;
  // Damage that no check has met, as in the tokenizer or another CPU's code, must not pass.
  if (report.isRight())
    checkWholeFile(file);
  if (given)
    report.reference = given->report();
  if (report.isRight() && cost.meanKl > options.klLimit.value_or(CostlyKl))
    report.advice = adviceFor(recipe, description);
  if (options.spellsTexts) {
    completeTexts(*exported, *reference, tokens, cost);
    report.texts = spellTexts(tokenizerOf(file, checkpoint), tokens, cost);
  }
  // The ranking needs their memory.
  exported.reset();
  reference.reset();
  if (options.ranksOps && cost.meanKl > NegligibleKl && report.weights.faults.empty()) {
    RankingReport &ranking = report.ranking.emplace(
        rankOps(rotated, ir.function(), entries.front().weights, tokens, options.threads));
    ranking.proposals = proposeOverrides(rotated, recipe, ir.function(), ranking.ops);
  }
  return report;
}

CostReport costOf(const Checkpoint &checkpoint, const std::filesystem::path &exportPath) {
  const auto model = std::make_shared<const RunnableModel>(exportPath);
  return measureCost(*makeBackend(model, 0), *exactBackend(checkpoint, 0),
                     tokensOf({}, model->file(), checkpoint), /*greedyTokens=*/0, nullptr);
}

} // namespace ingot::diff
