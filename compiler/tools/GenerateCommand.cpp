// `ingot generate` and `ingot chat`: the runner's front ends, on the eager model or on an export.
#include "compiler/tools/Commands.h"
#include "runner/FrontendFlags.h"

namespace ingot::tools {
namespace {

struct GenerateFlags {
  RunFlags model;
  std::string device;
  runner::FrontendOptions frontend{.defaultPrompt = "Hello, my name is",
                                   .defaultSampling =
                                       runner::defaultSampling(INGOT_DEFAULTS_TORCHCHAT)};
};

using Frontend = void (*)(const IngotModel &, const runner::FrontendOptions &);

void addCommonFlags(CLI::App &command, const std::shared_ptr<GenerateFlags> &flags,
                    Frontend frontend) {
  flags->model.addTo(command, flags->frontend);
  command.add_option("--device", flags->device, "Beats the recipe's executor")
      ->transform(CLI::IsMember({"cpu", "fast", "cuda"}, CLI::ignore_case));
  runner::addSamplingFlags(command, flags->frontend);
  command.add_flag("--compile,--compile-prefill,--sequential-prefill")
      ->description("Accepted from torchchat; they change nothing");
  command.callback([flags, frontend] {
    flags->frontend.modelPath = flags->model.exported();
    frontend(*flags->model.open(flags->frontend, flags->device), flags->frontend);
  });
}

} // namespace

void addGenerateCommands(CLI::App &app) {
  const auto generateFlags = std::make_shared<GenerateFlags>();
  CLI::App &generate = *app.add_subcommand("generate", "Continue a prompt, in eager or by a .so");
  addCommonFlags(generate, generateFlags, runner::generate);
  runner::addPromptFlags(generate, generateFlags->frontend);
  runner::addCount(generate, "--num-samples", generateFlags->frontend.samples,
                   "Texts to generate, each with the next seed", 1U);
  generate.footer(
      "Example:\n  ingot generate HuggingFaceTB/SmolLM2-135M-Instruct -t 0 --prompt Once");

  const auto chatFlags = std::make_shared<GenerateFlags>();
  CLI::App &chat = *app.add_subcommand("chat", "Talk with a model, in eager or by a .so");
  addCommonFlags(chat, chatFlags, runner::chat);
  runner::addChatFlags(chat, chatFlags->frontend);
  chat.footer("Example:\n  ingot chat --dso-path model.so -y \"Answer briefly.\"");
}

} // namespace ingot::tools
