// `ingot generate` and `ingot chat`: the runner's front ends, on the eager model or on an export.
#include "compiler/calibrate/Calibrate.h"
#include "compiler/eager/Eager.h"
#include "compiler/tools/Commands.h"
#include "runner/Api.h"
#include "runner/FrontendFlags.h"

namespace ingot::tools {
namespace {

struct GenerateFlags {
  ModelFlags model;
  RecipeFlags recipe;
  std::string exportPath;
  std::string device;
  uint32_t samples = 1;
  /// torchchat's defaults.
  runner::FrontendOptions frontend{.prompt = "Hello, my name is",
                                   .temperature = 0.8F,
                                   .topK = 200,
                                   .topP = 1,
                                   .defaultNewTokens = 200};
};

using Frontend = void (*)(const IngotModel &, const runner::FrontendOptions &);

void runSamples(const IngotModel &model, const GenerateFlags &flags, Frontend frontend) {
  runner::FrontendOptions options = flags.frontend;
  for (uint32_t sample = 0; sample < flags.samples; ++sample) {
    frontend(model, options);
    if (options.seed)
      ++*options.seed;
  }
}

void runEager(const GenerateFlags &flags, const Recipe &asked, Frontend frontend) {
  if ((flags.device.empty() ? asked.device : flags.device) == "cuda")
    fail("the eager model runs only on the CPU; give --device cpu");
  Checkpoint checkpoint = flags.model.read();
  Recipe recipe = asked;
  calibrate(checkpoint, recipe, {.notify = notify});
  std::vector<std::string> notices;
  HostedModel hosted = eager::hostModel(checkpoint, recipe, "the checkpoint", notices);
  std::ranges::for_each(notices, notify);
  if (!flags.frontend.chatTemplatePath.empty())
    hosted.chatTemplate = runner::readChatTemplate(flags.frontend);
  const runner::ModelHandle model(openHostedModel(std::move(hosted), nullptr), ingot_model_close);
  runSamples(*model, flags, frontend);
}

void runExported(const GenerateFlags &flags, const Recipe &recipe, Frontend frontend) {
  if (flags.device == "cuda")
    fail("running on cuda is not implemented; give --device cpu");
  if (recipe != Recipe())
    notify(concat(flags.exportPath, " keeps the recipe of its export; --dtype and --quantize are "
                                    "for the eager model"));
  runSamples(*runner::openModel(flags.exportPath, flags.frontend), flags, frontend);
}

void addCommonFlags(CLI::App &command, const std::shared_ptr<GenerateFlags> &flags,
                    Frontend frontend) {
  flags->model.addTo(command);
  flags->recipe.addTo(command);
  CLI::Option *exported = command.add_option(
      "--dso-path", flags->exportPath, "Run this export instead of eager; MODEL is then not read");
  command.add_option("--variant", flags->frontend.variant, "Its code to run; default: the best")
      ->needs(exported);
  command.add_option("--device", flags->device, "Beats the recipe's executor")
      ->transform(CLI::IsMember({"cpu", "fast", "cuda"}, CLI::ignore_case));
  runner::addSamplingFlags(command, flags->frontend);
  command.add_flag("--compile,--compile-prefill,--sequential-prefill")
      ->description("Accepted from torchchat; they change nothing");
  command.callback([flags, frontend, exported, tokenizer = command.get_option("--tokenizer-path")] {
    const Recipe recipe = flags->recipe.read();
    flags->frontend.tokenizerPath = tokenizer->as<std::string>();
    (exported->empty() ? runEager : runExported)(*flags, recipe, frontend);
  });
}

} // namespace

void addGenerateCommands(CLI::App &app) {
  const auto generateFlags = std::make_shared<GenerateFlags>();
  CLI::App &generate = *app.add_subcommand("generate", "Continue a prompt, in eager or by a .so");
  addCommonFlags(generate, generateFlags, runner::generate);
  runner::addPromptFlags(generate, generateFlags->frontend);
  runner::addCount(generate, "--num-samples", generateFlags->samples,
                   "Texts to generate, each with the next seed", 1U);

  const auto chatFlags = std::make_shared<GenerateFlags>();
  CLI::App &chat = *app.add_subcommand("chat", "Talk with a model, in eager or by a .so");
  addCommonFlags(chat, chatFlags, runner::chat);
  runner::addChatFlags(chat, chatFlags->frontend);
}

} // namespace ingot::tools
