#include "compiler/calibrate/Calibrate.h"
#include "compiler/export/Draft.h"
#include "compiler/export/Export.h"
#include "compiler/frontend/hub/Hub.h"
#include "compiler/tools/Commands.h"
#include "runner/FrontendFlags.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/ShardPath.h"

#include <chrono>
#include <iostream>

namespace ingot::tools {
namespace {

struct DraftFlags {
  std::string model;
  std::string recipe = "int4-quick";
  uint32_t vocabulary = 65536;
};

struct ExportFlags {
  ModelFlags model;
  RecipeFlags recipe;
  DraftFlags draft;
  std::optional<uint32_t> maxSeqLength;
  std::string device;
  std::vector<std::string> targets = {"native"};
  uint32_t ranks = 1;
  std::string emit;
  std::string calibrationText;
  std::string output;
};

/// In the order of Form.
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
DraftModelSource prepareDraft(const DraftFlags &flags, const Checkpoint &model) {
  DraftModelSource draft;
  try {
    draft.recipe = parseRecipe(flags.recipe, "");
    draft.checkpoint =
        readCheckpoint({.path = resolveModel(flags.model),
                        .findBase = [](const std::string &base) { return resolveModel(base); }});
  } catch (const Error &error) {
    fail("the draft: ", error.what());
  }
  std::ranges::for_each(draft.checkpoint.notices, notifyOfDraft);
  checkDraft(draft.checkpoint, model);
  calibrate(draft.checkpoint, draft.recipe, {.notify = notifyOfDraft});
  narrowHead(draft.checkpoint, flags.vocabulary);
  return draft;
}

void addDraftFlags(CLI::App &command, DraftFlags &flags, CLI::Option *emit) {
  CLI::Option *model =
      command
          .add_option("--draft", flags.model,
                      "A small model with the same tokenizer, to speed up decoding; named as MODEL")
          ->check([](const std::string &text) { return text.empty() ? "it names nothing" : ""; })
          ->excludes(emit);
  command.add_option("--draft-quantize", flags.recipe, "The draft's recipe")
      ->capture_default_str()
      ->needs(model);
  runner::addCount(command, "--draft-vocabulary", flags.vocabulary,
                   concat("The draft guesses only the first N tokens and the added ones, or all "
                          "for 0; default: ",
                          flags.vocabulary))
      ->needs(model);
}

void run(const ExportFlags &flags) {
  if (flags.output.empty() && flags.emit.empty())
    fail("name the file to write with --output-dso-path or -o");
  ExportOptions options{.recipe = flags.recipe.read(), .ranks = flags.ranks, .notify = notify};
  std::vector<std::string> targets = flags.targets;
  if ((flags.device.empty() ? options.recipe.device : flags.device) == "cuda")
    options.gpu = cuda::takeGpuTargets(targets);
  else if (cuda::takeGpuTargets(targets); targets != flags.targets)
    fail("--target names a GPU, which needs --device cuda");
  if (options.gpu && options.ranks > 1)
    fail("--tensor-parallel runs only on CPUs so far; give --device cpu");
  if (options.gpu && !flags.draft.model.empty())
    fail("--draft runs only on CPUs, where it cannot change the text; give --device cpu");
  if (targets.empty())
    targets = {"native"};
  options.targets = resolveTargets(targets);
  Checkpoint checkpoint = flags.model.read();
  options.contextLength = contextLengthOf(flags, checkpoint.config);
  const auto start = std::chrono::steady_clock::now();
  if (const auto &calibration = options.recipe.calibration;
      calibration && !calibration->textPath.empty())
    noteInput(calibration->textPath);
  // An unwritable path should not come to light only after calibration.
  if (flags.emit.empty() && (options.recipe.calibration || !flags.draft.model.empty()))
    std::ignore = OutputFile(flags.output, OutputFile::Code);
  std::optional<DraftModelSource> draft;
  if (!flags.draft.model.empty())
    options.draft = &draft.emplace(prepareDraft(flags.draft, checkpoint));
  const std::string progressFolder = flags.emit.empty() ? flags.output + ".calibration" : "";
  calibrate(
      checkpoint, options.recipe,
      {.notify = notify, .textOutput = flags.calibrationText, .progressFolder = progressFolder});

  if (!flags.emit.empty()) {
    const auto form =
        static_cast<Form>(std::ranges::find(FormNames, flags.emit) - FormNames.begin());
    const std::string text = emitModel(checkpoint, options, form);
    checkInputs();
    std::cout << text;
    return;
  }
  exportModel(checkpoint, options, flags.output);
  if (options.recipe.calibration)
    discardCalibrationProgress(progressFolder);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cerr << "wrote " << std::fixed << std::setprecision(1);
  for (uint32_t rank = 0; rank < options.ranks; ++rank) {
    const std::filesystem::path path = shardPath(flags.output, rank);
    std::cerr << path.string() << ": " << static_cast<double>(file_size(path)) / 1e6 << " MB, ";
  }
  std::cerr << "for";
  const ModelFile written(flags.output);
  for (const Variant &variant : written.variants())
    std::cerr << " " << variant.name << ",";
  std::cerr << " in " << elapsed.count() << " s\n";
}

} // namespace

void addExportCommand(CLI::App &app) {
  const auto flags = std::make_shared<ExportFlags>();
  CLI::App &command = *app.add_subcommand("export", "Compile a model into one .so");
  flags->model.addTo(command);
  flags->recipe.addTo(command);
  runner::addCount(command, "--max-seq-length", flags->maxSeqLength,
                   "The longest sequence; by default the model's own", 1U);
  command.add_option("--device", flags->device, "Beats the recipe's executor")
      ->transform(CLI::IsMember({"cpu", "fast", "cuda"}, CLI::ignore_case));
  command
      .add_option("--target", flags->targets,
                  "native, x86-64, x86-64-v2, -v3 or -v4, aarch64, or an LLVM CPU name; for cuda, "
                  "sm_NN or ptx; several "
                  "are separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false);
  runner::addCount(command, "--tensor-parallel", flags->ranks,
                   "Split the model into a .so for each of N ranks, for ingot-run-mpi", 1U);
  CLI::Option *emit =
      command.add_option("--emit", flags->emit, "Print the model in this form, and write no file")
          ->transform(CLI::IsMember(FormNames, CLI::ignore_case));
  addDraftFlags(command, flags->draft, emit);
  command.add_option("-o,--output-dso-path", flags->output, "The .so to write");
  command.add_option("--save-calibration-text", flags->calibrationText,
                     "Also write the text that calibration used to this file");
  command.add_flag("--dynamic-shapes")
      ->description("Accepted from torchchat; shapes are always dynamic");
  command.footer("Example:\n  ingot export HuggingFaceTB/SmolLM2-135M-Instruct \\\n"
                 "    --quantize '{\"linear:int4\": {\"groupsize\": 32}}' -o model.so");
  command.callback([flags] { run(*flags); });
}

} // namespace ingot::tools
