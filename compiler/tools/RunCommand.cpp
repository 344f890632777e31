// `ingot run` and `ingot serve`: the runner and the server, on an export from the cache.
#include "compiler/format/Digests.h"
#include "compiler/frontend/hub/ExportCache.h"
#include "compiler/frontend/hub/Fingerprint.h"
#include "compiler/tools/ExportFlags.h"
#include "runner/Api.h"
#include "runner/serve/Server.h"
#include "runner/terminal/Command.h"
#include "runner/terminal/Prompt.h"

namespace ingot::tools {
namespace {

constexpr const char *ExportGroup = "For the export";

void addExportFlags(CLI::App &command, ExportFlags &flags) {
  const std::string usual = command.option_defaults()->get_group();
  flags.isForCache = true;
  command.option_defaults()->group(ExportGroup);
  flags.addTo(command);
  command.option_defaults()->group(usual);
}

/// Calls `use` with the path of the export, which is made if need be. A .so stands for itself.
void withExport(const CLI::App &command, ExportFlags flags, runner::FrontendOptions &frontend,
                const std::function<void(const std::string &path)> &use) {
  if (const std::string &name = flags.model.name(); name.ends_with(".so")) {
    for (const CLI::Option *option : command.get_options())
      if (option->get_group() == ExportGroup && !option->empty() && option->nonpositional() &&
          !option->check_sname("z"))
        fail(option->get_name(), " is for an export, and ", name, " is one already");
    frontend.tokenizerPath = flags.model.tokenizerPath();
    use(name);
    return;
  }
  const uint64_t key = digestOf(flags.fingerprint() + fingerprintOfFile("/proc/self/exe"));
  const std::string recipe =
      CLI::detail::trim_copy(flags.recipe.dtype + " " + flags.recipe.quantize);
  const std::filesystem::path path =
      ExportCache().obtain(flags.model.name(), recipe.empty() ? "default" : recipe, key,
                           [&](const std::filesystem::path &output) {
                             flags.output = output;
                             flags.run();
                           });
  try {
    use(path);
  } catch (const BadModel &error) {
    // Weights are checked only as they are used, by when a reply may have begun.
    if (ExportCache::discardIfDamaged(path))
      fail(error.what(), "; it is now removed, and the next run exports it again");
    throw;
  }
}

struct RunCommand {
  void run(const CLI::App &app) {
    runner::FrontendOptions &frontend = command.common;
    if (std::string spare = prompt ? "" : exporting.model.takeSpareArgument(); !spare.empty())
      prompt = std::move(spare);
    if (prompt && (frontend.prompt || !frontend.promptPath.empty()))
      fail("give the prompt once: as PROMPT, with -i or with -f");
    if (prompt)
      frontend.prompt = prompt;
    const bool namesMode = app.count("--mode") != 0;
    if (!namesMode)
      command.mode = "chat";
    runner::completeCommand(command);
    exporting.needsTokenizer = command.mode != "logits" && command.mode != "bench";
    withExport(app, exporting, frontend, [&](const std::string &path) {
      const auto model = runner::openModel(path, frontend);
      const bool hasQuestion = frontend.prompt || !frontend.promptPath.empty();
      // Only a chat that was asked for by name takes piped lines as turns and commands.
      if (!namesMode || command.mode == "generate" || command.mode == "tokenize") {
        frontend.prompt = runner::pipedAndGivenPrompt(frontend);
        frontend.promptPath.clear();
      }
      // A chat starts at once, and /system is there for those who want it.
      frontend.systemPrompt = frontend.systemPrompt.value_or("");
      if (namesMode)
        runner::runCommand(*model, command);
      else
        runAsSuits(*model, hasQuestion);
    });
  }

  void runAsSuits(const IngotModel &model, bool hasQuestion) {
    if (const IngotModelInfo info = runner::infoOf(model); !info.generates)
      fail("this model writes no text; ",
           info.label_count == 0 ? "-m embed -f FILE -o FILE.npy gives the embedding of each line"
                                 : "`ingot serve` gives its scores at /v1/classify and /v1/rerank");
    const std::optional<std::string> obstacle = obstacleToChat(model);
    if (!obstacle && command.common.prompt) {
      // The end of a piped line is no more a part of the question than that of a typed one.
      for (const char ending : {'\n', '\r'})
        if (!hasQuestion && command.common.prompt->ends_with(ending))
          command.common.prompt->pop_back();
      runner::answer(model, command.common);
    } else if (!obstacle) {
      runner::chat(model, command.common);
    } else if (command.common.prompt) {
      notify(concat("continuing the prompt as plain text, since ", *obstacle));
      command.mode = "generate";
      runner::completeCommand(command);
      runner::runCommand(model, command);
    } else {
      fail("give a prompt to continue, since ", *obstacle);
    }
  }

  std::optional<std::string> obstacleToChat(const IngotModel &model) const {
    // What the user names for a chat must work, or be refused.
    const runner::FrontendOptions &given = command.common;
    if (!(given.chatTemplatePath + given.toolsPath + given.systemPrompt.value_or("")).empty())
      return std::nullopt;
    if (IngotChat *chat = nullptr; ingot_chat_create(&model, &chat) == INGOT_OK)
      ingot_chat_destroy(chat);
    else
      return ingot_last_error();
    if (const IngotModelInfo info = runner::infoOf(model); !info.is_for_chat)
      return concat("the model has no chat template; if it is tuned for chats, give "
                    "--chat-template, or -m chat for the ",
                    info.assumed_chat_format, " format");
    return std::nullopt;
  }

  ExportFlags exporting;
  std::optional<std::string> prompt;
  runner::Command command{
      .common = {.defaultSampling = runner::defaultSampling(INGOT_DEFAULTS_ANSWER)}};
};

void addRunCommand(CLI::App &app) {
  const auto flags = std::make_shared<RunCommand>();
  CLI::App &command = *app.add_subcommand("run", "Answer a prompt, or chat; exports a model once");
  addExportFlags(command, flags->exporting);
  command.add_option_function<std::string>(
      "PROMPT", [flags](const std::string &text) { flags->prompt = text; },
      "What to answer, after any piped text; with neither, a chat opens");
  runner::addCommandFlags(command, flags->command);
  command.get_option("--mode")->default_str("");
  command.footer(
      "Example:\n  ingot run HuggingFaceTB/SmolLM2-135M-Instruct \"What is a compiler?\"");
  command.callback([flags, &command] { flags->run(command); });
}

void addServeCommand(CLI::App &app) {
  const auto exporting = std::make_shared<ExportFlags>(ExportFlags{.needsTokenizer = true});
  const auto options = std::make_shared<serve::ServerOptions>();
  CLI::App &command = *app.add_subcommand("serve", "Serve OpenAI's API; exports a model once");
  addExportFlags(command, *exporting);
  serve::addServerFlags(command, *options);
  command.footer("Example:\n  ingot serve HuggingFaceTB/SmolLM2-135M-Instruct --port 8080");
  command.callback([exporting, options, &command] {
    withExport(command, *exporting, options->common, [&](const std::string &path) {
      options->modelPath = path;
      serve::serveModel(*options);
    });
  });
}

} // namespace

void addRunCommands(CLI::App &app) {
  addRunCommand(app);
  addServeCommand(app);
}

} // namespace ingot::tools
