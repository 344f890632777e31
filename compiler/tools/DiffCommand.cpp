#include "compiler/diff/Diff.h"
#include "compiler/diff/Page.h"
#include "compiler/export/Draft.h"
#include "compiler/tools/Commands.h"
#include "runner/Api.h"
#include "runner/FrontendFlags.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/OutputFile.h"
#include "runtime/support/Terminal.h"

namespace ingot::tools {
namespace {

constexpr int Mismatch = 1;

struct DiffFlags {
  ModelFlags model;
  diff::Options options;
  std::filesystem::path pagePath;
  bool json = false;
};

void run(DiffFlags flags) {
  // A mistyped path should not have to wait for a download.
  const ModelFile file(flags.options.exportPath);
  const int64_t context = file.main().header.context_length;
  if (!file.task().images) {
    if (!flags.options.imagePath.empty())
      fail("--image: ", file.name(), " takes no images");
    flags.model.leaveOutTower();
  }
  Checkpoint checkpoint = flags.model.read();
  extendContext(checkpoint.config, context);
  if (const Entry *drafter = file.findEntry(names::Guess); !drafter)
    checkpoint.dropDrafter();
  else if (!checkpoint.config.hasDrafter)
    fail(file.name(), " has a drafter, and the checkpoint as it is named has none",
         drafter->header.borrows_cache != 0 ? "; name it with --assistant" : "");
  else if (drafter->header.vocab_size == checkpoint.config.vocabSize)
    narrowOwnDrafter(checkpoint, drafter->logitIds);
  std::optional<OutputFile> page;
  if (!flags.pagePath.empty()) {
    page.emplace(flags.pagePath);
    flags.options.spellsTexts = true;
  }
  const diff::Report report = diff::compare(checkpoint, flags.options);
  checkInputs();
  runner::print(printable(flags.json ? diff::toJson(report) : diff::toText(report)));
  if (page) {
    page->append(diff::toHtml(report, flags.options.exportPath.filename().string()));
    page->commit();
  }
  if (!report.passed())
    throw CLI::RuntimeError(Mismatch);
}

} // namespace

void addDiffCommand(CLI::App &app) {
  const auto flags = std::make_shared<DiffFlags>();
  diff::Input &input = flags->options.input;
  CLI::App &command = *app.add_subcommand("diff", "Check a .so against its checkpoint");
  flags->model.addTo(command);
  command.add_option("--dso-path", flags->options.exportPath, "The export to check")->required();
  CLI::Option *prompt = command.add_option_function<std::string>(
      "-i,--prompt", [&input](const std::string &text) { input.prompt = text; },
      "The text to compare on; default: a passage of prose");
  CLI::Option *file =
      command.add_option("--text-file", input.textPath, "A file with that text")->excludes(prompt);
  command.add_option("--tokens", input.tokensPath, "A file of ids, separated by white space")
      ->excludes(prompt, file);
  command.add_option("--image", flags->options.imagePath,
                     "Also check the vision tower on this image, and say what its recipe costs");
  command.add_flag("--host-experts", flags->options.hostExperts,
                   "On a GPU, keep the experts in the host's memory");
  command.add_option("--variant", flags->options.variant,
                     "The code to check; default: all that this machine can run");
  runner::addCount(command, "--threads", flags->options.threads,
                   "Default: the cores that this process may use");
  command.add_option("--reference-logits", flags->options.referenceLogitsPath,
                     "A .npy of another framework's logits for the same tokens");
  command
      .add_option_function<double>(
          "--max-kl",
          [flags](double limit) {
            if (!std::isfinite(limit) || limit < 0)
              throw CLI::ValidationError("--max-kl", "expected a number of nats, 0 or more");
            flags->options.klLimit = limit;
          },
          "Also fail if the mean KL divergence from fp32 is more than this")
      ->check(CLI::Number.description(""))
      ->type_name("X");
  command.add_flag("!--no-ranking", flags->options.ranksOps, "Do not rank the ops by their loss");
  command.add_option("--report", flags->pagePath, "Also write an HTML page, with plots");
  command.add_flag("--json", flags->json, "Print JSON");
  command.footer(
      "The exit status is 0 if the weights and the code are right and the cost is within "
      "--max-kl, 1 if not, and 2 if they could not be compared.\n\nExample:\n"
      "  ingot diff HuggingFaceTB/SmolLM2-135M-Instruct --dso-path model.so");
  command.callback([flags] { run(*flags); });
}

} // namespace ingot::tools
