#include "compiler/calibrate/Calibrate.h"
#include "compiler/export/Export.h"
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

struct ExportFlags {
  ModelFlags model;
  RecipeFlags recipe;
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
  if (targets.empty())
    targets = {"native"};
  options.targets = resolveTargets(targets);
  Checkpoint checkpoint = flags.model.read();
  options.contextLength = contextLengthOf(flags, checkpoint.config);
  const auto start = std::chrono::steady_clock::now();
  // An unwritable path should not come to light only after calibration.
  if (flags.emit.empty() && options.recipe.calibration)
    std::ignore = OutputFile(flags.output, OutputFile::Code);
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
  command.add_option("--emit", flags->emit, "Print the model in this form, and write no file")
      ->transform(CLI::IsMember(FormNames, CLI::ignore_case));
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
