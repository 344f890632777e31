#include "compiler/tools/ExportFlags.h"

#include "compiler/calibrate/Calibrate.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/diff/Diff.h"
#include "compiler/export/Draft.h"
#include "compiler/export/Export.h"
#include "compiler/frontend/hub/Fingerprint.h"
#include "compiler/frontend/hub/Hub.h"
#include "compiler/tools/Room.h"
#include "runner/FrontendFlags.h"
#include "runtime/cuda/Driver.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/ShardPath.h"

#include <chrono>
#include <iomanip>
#include <iostream>
#include <numeric>

namespace ingot::tools {
namespace {

/// In the order of PipelineForm.
const std::vector<std::string> FormNames = {"llm",     "precision", "quantize", "shard", "stage",
                                            "planned", "vector",    "llvm",     "asm"};

int64_t contextLengthOf(const ExportFlags &flags, ModelConfig &config) {
  if (const auto notice = extendContext(config, flags.maxSeqLength.value_or(0)))
    notify(*notice);
  if (flags.maxSeqLength > config.contextLength)
    fail("--max-seq-length ", *flags.maxSeqLength, " is more than the model's own context of ",
         std::max(config.contextLength, config.rope.longestContext), " positions");
  return flags.maxSeqLength.value_or(config.contextLength);
}

void notifyOfDraft(std::string_view notice) { notify(concat("draft: ", notice)); }

/// All that can be refused of a draft comes before the model's long calibration.
Companion prepareDraft(const DraftFlags &flags, const Checkpoint &model) {
  Companion draft{.name = std::string(names::Draft)};
  try {
    draft.recipe = parseRecipe(flags.recipe, "");
    draft.checkpoint =
        readCheckpoint({.path = resolveModel(flags.model),
                        .wantsTower = false,
                        .findBase = [](const std::string &base) { return resolveModel(base); }});
  } catch (const Error &error) {
    fail("the draft: ", error.what());
  }
  std::ranges::for_each(draft.checkpoint.notices, notifyOfDraft);
  draft.checkpoint.dropDrafter();
  checkDraft(draft.checkpoint, model);
  calibrate(draft.checkpoint, draft.recipe, {.notify = notifyOfDraft});
  narrowHead(draft.checkpoint, flags.vocabulary);
  return draft;
}

void addDraftFlags(CLI::App &command, DraftFlags &flags) {
  CLI::Option *model =
      command
          .add_option("--draft", flags.model,
                      "A small model with the same tokenizer, to speed up decoding; named as MODEL")
          ->check([](const std::string &text) { return text.empty() ? "it names nothing" : ""; });
  command.add_option("--draft-quantize", flags.recipe, "The draft's recipe")
      ->capture_default_str()
      ->needs(model);
  runner::addCount(command, "--draft-vocabulary", flags.vocabulary,
                   concat("A drafter guesses only the first N tokens and the added ones, or all "
                          "for 0; default: ",
                          flags.vocabulary));
  command.add_flag("!--no-own-drafter", flags.keepsOwn,
                   "Leave out the head that a checkpoint has for guessing further tokens");
}

/// All that the flags decide without the model.
ExportOptions optionsOf(const ExportFlags &flags) {
  ExportOptions options{.recipe = flags.recipe.read(), .ranks = flags.ranks, .notify = notify};
  std::vector<std::string> targets = flags.targets;
  if (const char *usual = std::getenv("INGOT_TARGET"); usual && *usual && targets.empty())
    targets = CLI::detail::split(usual, ',');
  const std::vector<std::string> named = targets;
  if ((flags.device.empty() ? options.recipe.device : flags.device) == "cuda")
    options.gpu = cuda::takeGpuTargets(targets);
  else if (cuda::takeGpuTargets(targets); targets != named)
    fail("--target names a GPU, which needs --device cuda");
  // Here, since a pass must not throw.
  if (options.gpu)
    cuda::tuning();
  if (options.gpu && options.ranks > 1)
    fail("--tensor-parallel runs only on CPUs so far; give --device cpu");
  // What the cache holds never leaves this machine.
  if (targets.empty())
    targets = options.gpu || flags.isForCache ? std::vector<std::string>{"native"}
                                              : std::vector<std::string>{"native", "all"};
  options.targets = resolveTargets(targets);
  return options;
}

bool isQuantized(const Checkpoint &checkpoint) {
  return std::ranges::any_of(checkpoint.tensors, [](const auto &entry) {
    return std::holds_alternative<QuantFormat>(entry.second->format);
  });
}

/// A checkpoint that is quantized already would only lose more. One that embeds or scores reads its
/// texts in batches, where fewer bits are no faster, and its results are compared closely.
Recipe usualRecipe(const Checkpoint &checkpoint) {
  if (isQuantized(checkpoint))
    return checkpoint.tower ? parseRecipe(R"({"tower": "int8"})", "") : Recipe();
  return parseRecipe(checkpoint.task.purpose == Task::Purpose::Generate ? "int4-quick" : "int8",
                     "");
}

/// Tensor cores multiply weights of 16 bits only by activations of the same type.
std::optional<FloatType> usualGpuCompute(const Checkpoint &checkpoint) {
  const auto largest = std::ranges::max_element(checkpoint.tensors, {}, [](const auto &entry) {
    return entry.second->rows * entry.second->columns;
  });
  const auto *type = std::get_if<FloatType>(&largest->second->format);
  return !isQuantized(checkpoint) && *type != FloatType::F32 ? std::optional(*type) : std::nullopt;
}

/// For an export that stays on this machine. Looking for a GPU can take a second, so no run of a
/// finished export does.
void heedLocalGpu(const ExportFlags &flags, ExportOptions &options) {
  const bool namesDevice = !flags.device.empty() || !options.recipe.device.empty();
  if (namesDevice && (!options.gpu || !flags.targets.empty()))
    return;
  const std::optional<cuda::Driver::Gpu> found = cuda::Driver::findGpu();
  if (!found || found->capability < cuda::OldestGpu)
    return;
  if (options.gpu)
    options.gpu = {.capabilities = {found->capability}};
  else
    notify(concat("this machine has a GPU, ", found->description, "; --device cuda uses it"));
}

std::string fingerprintOf(const Recipe &recipe) {
  return toJson(recipe) +
         (recipe.calibration ? fingerprintOfFile(recipe.calibration->textPath) : "");
}

void announce(const std::string &output, uint32_t ranks, std::chrono::duration<double> elapsed) {
  if (ProgressLine::show(concat(describeBytes(std::filesystem::file_size(output)), " in ",
                                std::lround(elapsed.count()), " s")))
    return;
  std::cerr << "wrote " << std::fixed << std::setprecision(1);
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    const std::filesystem::path path = shardPath(output, rank);
    std::cerr << path.string() << ": " << static_cast<double>(file_size(path)) / 1e6 << " MB, ";
  }
  std::cerr << "for";
  const ModelFile written(output);
  for (const Variant &variant : written.variants())
    std::cerr << " " << variant.name << ",";
  std::cerr << " in " << elapsed.count() << " s\n";
}

/// The export is whole by now, so a machine that cannot run it is no reason to fail.
void announceLoss(const Checkpoint &checkpoint, const std::string &output) try {
  const diff::CostReport cost = diff::costOf(checkpoint, output);
  if (cost.nonFinitePosition)
    fail("the logits are not finite; 'ingot diff' says where");
  // What a model predicts from one token can be far off in any format, and would swamp the mean.
  const auto kls = std::span(cost.klByPosition).subspan(cost.positions > 1 ? 1 : 0);
  std::cerr << concat("on ", kls.size(),
                      " tokens that it was not fitted to, its mean KL from fp32 is ",
                      std::setprecision(3), std::reduce(kls.begin(), kls.end()) / kls.size(), "\n");
} catch (const Error &error) {
  notify(concat("what the export lost is not measured: ", error.what()));
}

} // namespace

void ExportFlags::addTo(CLI::App &command) {
  model.addTo(command);
  recipe.addTo(command);
  runner::addCount(command, "--max-seq-length", maxSeqLength,
                   "The longest sequence; by default the model's own", 1U);
  command.add_option("--device", device, "Beats the recipe's executor")
      ->transform(CLI::IsMember({"cpu", "fast", "cuda"}, CLI::ignore_case));
  command
      .add_option(
          "--target", targets,
          concat("all, native, portable, x86-64, x86-64-v2, -v3 or -v4, aarch64, or an LLVM "
                 "CPU name; for cuda, sm_NN or ptx; several are separated by commas. "
                 "Default: $INGOT_TARGET, or ",
                 isForCache ? "native" : "all"))
      ->delimiter(',')
      ->allow_extra_args(false);
  addDraftFlags(command, draft);
}

void ExportFlags::addOutputFlagsTo(CLI::App &command) {
  runner::addCount(command, "--tensor-parallel", ranks,
                   "Split the model into a .so for each of N ranks, for ingot-run-mpi", 1U);
  command.add_option("--emit", emit, "Print the model in this form, and write no file")
      ->transform(CLI::IsMember(FormNames, CLI::ignore_case))
      ->excludes("--draft");
  command.add_option("-o,--output-dso-path", output, "The .so to write");
  command.add_option("--save-calibration-text", calibrationText,
                     "Also write the text that calibration used to this file");
  command.add_flag("--dynamic-shapes")
      ->description("Accepted from torchchat; shapes are always dynamic");
}

std::string ExportFlags::settings() const {
  const ExportOptions options = optionsOf(*this);
  std::string text = concat(recipe.quantize.empty(), fingerprintOf(options.recipe), "\n",
                            maxSeqLength.value_or(0), " ", options.gpu.has_value(), "\n");
  for (const CpuTarget &target : options.targets)
    text += concat(target.name, " ", target.tuneCpu, "\n");
  if (options.gpu)
    text += CLI::detail::join(targets);
  text += concat(draft.vocabulary, " ", draft.keepsOwn, "\n");
  if (!draft.model.empty())
    text += concat(fingerprintOf(parseRecipe(draft.recipe, "")),
                   fingerprintOfModel(resolveModel(draft.model)));
  return text + model.fingerprintOfAdditions();
}

void ExportFlags::run() const {
  if (output.empty() && emit.empty())
    fail("name the file to write with --output-dso-path or -o");
  ExportOptions options = optionsOf(*this);
  Checkpoint checkpoint = model.read();
  if (isForCache)
    heedLocalGpu(*this, options);
  if (checkpoint.tower && options.ranks > 1) {
    notify("the model will take no images, since --tensor-parallel cannot run a vision tower yet");
    checkpoint.dropTower();
  }
  if (!draft.keepsOwn || options.ranks > 1)
    checkpoint.dropDrafter();
  checkDevice(checkpoint, options);
  if (checkpoint.tokenizer.empty() && needsTokenizer)
    fail(model.name(), " has no tokenizer; name one with -z");
  if (checkpoint.tokenizer.empty() && emit.empty())
    notify("the model has no tokenizer, so the export takes only token ids; for text, give "
           "--tokenizer-path here or -z to the runner");
  if (isForCache && recipe.quantize.empty() && recipe.dtype.empty())
    options.recipe = usualRecipe(checkpoint);
  else if (options.gpu && options.recipe == Recipe{.device = options.recipe.device})
    options.recipe.rules.precision.compute = usualGpuCompute(checkpoint);
  options.contextLength = contextLengthOf(*this, checkpoint.config);
  if (emit.empty())
    checkRoom(checkpoint, options.recipe, output, /*always=*/isForCache);
  const auto start = std::chrono::steady_clock::now();
  if (const auto &calibration = options.recipe.calibration;
      calibration && !calibration->textPath.empty())
    noteInput(calibration->textPath);
  // An unwritable path should not come to light only after calibration.
  if (emit.empty() && (options.recipe.calibration || !draft.model.empty()))
    std::ignore = OutputFile(output, OutputFile::Code);
  std::optional<Companion> small;
  if (!draft.model.empty())
    options.companions = {&small.emplace(prepareDraft(draft, checkpoint)), 1};
  const std::string progressFolder = emit.empty() ? output + ".calibration" : "";
  const Checkpoint uncalibrated = checkpoint;
  calibrate(checkpoint, options.recipe,
            {.notify = notify, .textOutput = calibrationText, .progressFolder = progressFolder});
  narrowOwnDrafter(checkpoint, draft.vocabulary);

  if (!emit.empty()) {
    const auto form =
        static_cast<PipelineForm>(std::ranges::find(FormNames, emit) - FormNames.begin());
    const std::string text = emitModel(checkpoint, options, form);
    checkInputs();
    std::cout << text;
    return;
  }
  exportModel(checkpoint, options, output);
  if (options.recipe.calibration)
    discardCalibrationProgress(progressFolder);
  announce(output, ranks, std::chrono::steady_clock::now() - start);
  if (options.recipe.calibration && !isForCache && ranks == 1 && checkpoint.config.hasLogits() &&
      !checkpoint.tokenizer.empty())
    announceLoss(uncalibrated, output);
}

} // namespace ingot::tools
