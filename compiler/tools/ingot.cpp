#include "compiler/frontend/hub/Hub.h"
#include "compiler/tools/Commands.h"
#include "runner/Failure.h"
#include "runner/FrontendFlags.h"
#include "runner/Version.h"
#include "runtime/support/Error.h"
#include "runtime/support/FileGuard.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Terminal.h"
#include "runtime/support/Text.h"

#include <iostream>

namespace {

using ingot::runner::Refused;

void addDownloadCommand(CLI::App &app) {
  CLI::App &command = *app.add_subcommand("download", "Fetch a model, and print its folder");
  const CLI::Option *model =
      command.add_option("model", "A Hugging Face id or an alias")->required();
  command.footer("Example:\n  ingot download HuggingFaceTB/SmolLM2-135M-Instruct");
  command.callback([model] {
    std::cout << ingot::resolveModel(model->as<std::string>(), ingot::CachePolicy::CheckForUpdates)
                     .string()
              << "\n";
  });
}

/// Parses the flags and runs the command.
void parse(CLI::App &app, int argc, char **argv) try {
  app.parse(argc, argv);
} catch (const CLI::ParseError &error) {
  if (error.get_exit_code() == 0 || dynamic_cast<const CLI::RuntimeError *>(&error))
    throw;
  std::vector<std::string> names;
  const std::string typed = argc > 1 ? argv[1] : "";
  for (const CLI::App *command : app.get_subcommands({}))
    if (names.push_back(command->get_name()); command->check_name(typed))
      ingot::runner::refuseUsage(*command, error, argc, argv);
  ingot::fail(typed.empty() || typed[0] == '-' ? "name a command first"
                                               : "there is no command " + ingot::quote(typed),
              ingot::suggestion(typed, names), "\nThe commands are ", ingot::listed(names));
}

} // namespace

int main(int argc, char **argv) {
  ingot::guardFiles("ingot: ");
  CLI::App app("Ingot compiles a language model into one shared object.", "ingot");
  try {
    app.set_version_flag("--version", ingot::runner::versionLine("ingot"));
    app.footer("Example:\n"
               "  ingot run HuggingFaceTB/SmolLM2-135M-Instruct \"What is a compiler?\"\n"
               "  ingot export HuggingFaceTB/SmolLM2-135M-Instruct --quantize int8 -o model.so\n"
               "  ingot diff HuggingFaceTB/SmolLM2-135M-Instruct --dso-path model.so");
    app.require_subcommand(1);
    ingot::tools::addRunCommands(app);
    ingot::tools::addExportCommand(app);
    ingot::tools::addDiffCommand(app);
    ingot::tools::addGenerateCommands(app);
    ingot::tools::addEvalCommand(app);
    ingot::tools::addInspectCommand(app);
    addDownloadCommand(app);
    ingot::tools::addCacheCommands(app);
    ingot::tools::addCompletionCommand(app);
    parse(app, argc, argv);
    if (!std::cout.flush())
      ingot::fail("cannot write to the standard output");
    return 0;
  } catch (const CLI::RuntimeError &status) {
    return status.get_exit_code();
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const std::exception &error) {
    ingot::tell("ingot: " + ingot::runner::explain(error));
    return Refused;
  }
}
