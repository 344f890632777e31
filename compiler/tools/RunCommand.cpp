// `ingot run`, `ingot serve` and `ingot pull`: the runner and the server, on exports from the
// cache.
#include "compiler/frontend/hub/ExportCache.h"
#include "compiler/frontend/hub/Hub.h"
#include "compiler/frontend/hub/HubName.h"
#include "compiler/tools/CachedExports.h"
#include "runner/Api.h"
#include "runner/terminal/Command.h"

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

/// One that was given and that only an export can heed, or null. The runner takes -z too.
const CLI::Option *givenExportFlag(const CLI::App &command) {
  for (const CLI::Option *option : command.get_options())
    if (option->get_group() == ExportGroup && !option->empty() && option->nonpositional() &&
        !option->check_sname("z") && !option->check_lname("checkpoint-path"))
      return option;
  return nullptr;
}

FoundExport findFor(const CLI::App &command, const ExportFlags &flags) {
  return findOrExport(flags, givenExportFlag(command) != nullptr || !flags.model.isPlain());
}

/// Calls `use` for an export that was named itself, or else made with all the flags.
void withExport(const CLI::App &command, const ExportFlags &flags,
                runner::FrontendOptions &frontend,
                const std::function<void(const FoundExport &)> &use) {
  const FoundExport found = findFor(command, flags);
  if (found.isNamedItself) {
    if (const CLI::Option *option = givenExportFlag(command))
      fail(option->get_name(), " is for an export, and ", flags.model.name(), " is one already");
    frontend.tokenizerPath = flags.model.tokenizerPath();
  }
  try {
    use(found);
  } catch (const BadModel &error) {
    // Weights are checked only as they are used, by when a reply may have begun.
    if (found.isCached && ExportCache::discardIfDamaged(found.path))
      fail(error.what(), "; it is now removed, and the next run exports it again");
    throw;
  }
}

struct RunCommand {
  void run(const CLI::App &app) {
    if (std::string spare = command.question ? "" : exporting.model.takeSpareArgument();
        !spare.empty())
      command.question = std::move(spare);
    runner::completeCommand(app, command);
    exporting.needsTokenizer = command.mode != "logits" && command.mode != "bench";
    // Another model gets the same recipe and device, but nothing that was about this one.
    command.common.findModel = [this](const std::string &name) {
      ExportFlags other{.recipe = exporting.recipe,
                        .device = exporting.device,
                        .targets = exporting.targets,
                        .isForCache = true,
                        .needsTokenizer = true};
      other.model.rename(name);
      return findOrExport(other,
                          !(other.recipe.dtype + other.recipe.quantize + other.device).empty())
          .path;
    };
    withExport(app, exporting, command.common, [&](const FoundExport &found) {
      command.common.modelPath = found.path;
      runner::runCommand(*runner::openModel(found.path, command.common), command);
    });
  }

  ExportFlags exporting;
  runner::Command command{
      .takesQuestion = true,
      .common = {.defaultSampling = runner::defaultSampling(INGOT_DEFAULTS_ANSWER)}};
};

struct ServeCommand {
  void run(const CLI::App &app) {
    if (exporting.model.name().empty()) {
      serveCache(app);
    } else if (others.empty()) {
      withExport(app, exporting, options.common, [&](const FoundExport &found) {
        options.models = {fileOf(exporting.model.name(), found)};
        serve::serveModels(options);
      });
    } else {
      serveSeveral(app);
    }
  }

  void serveCache(const CLI::App &app) {
    if (givenExportFlag(app) || !exporting.model.isPlain())
      fail("without a model, `ingot serve` exports nothing, and so takes no flags for an export");
    options.models = allCachedExports();
    if (options.models.empty())
      fail(ExportCache().root.string(),
           " has no exports yet; name a model, or add one with `ingot pull`");
    for (serve::ModelFileToServe &file : options.models)
      discardOnDamage(file);
    serve::serveModels(options);
  }

  void serveSeveral(const CLI::App &app) {
    if (!exporting.model.isPlain() || !exporting.draft.model.empty() ||
        app.count("--checkpoint-path") != 0)
      fail("--adapter, --draft, -z, --params-path and --checkpoint-path are for one model; give "
           "them to "
           "`ingot pull`, and name its entry here");
    others.insert(others.begin(), exporting.model.name());
    bool heedsFlags = false;
    for (const std::string &name : others) {
      exporting.model.rename(name);
      const FoundExport found = findFor(app, exporting);
      heedsFlags = heedsFlags || !found.isNamedItself;
      serve::ModelFileToServe &file = options.models.emplace_back(fileOf(name, found));
      if (found.isCached)
        discardOnDamage(file);
    }
    if (const CLI::Option *option = givenExportFlag(app); option && !heedsFlags)
      fail(option->get_name(), " is for an export, and these models are exported already");
    serve::serveModels(options);
  }

  /// It also answers to its name as that was typed.
  static serve::ModelFileToServe fileOf(const std::string &typed, const FoundExport &found) {
    if (!found.isCached)
      return {found.path};
    const std::string entry = std::filesystem::path(found.path).parent_path().filename();
    return {found.path, found.isNamedItself ? entry : "", {typed, withoutHubAddress(typed), entry}};
  }

  static void discardOnDamage(serve::ModelFileToServe &file) {
    file.onDamage = [path = file.path] {
      if (ExportCache::discardIfDamaged(path))
        runner::noteUnlessFull(path +
                               " is damaged, and is now removed; `ingot pull` exports it again");
    };
  }

  ExportFlags exporting{.needsTokenizer = true};
  std::vector<std::string> others;
  serve::ServerOptions options;
};

void addRunCommand(CLI::App &app) {
  const auto flags = std::make_shared<RunCommand>();
  CLI::App &command = *app.add_subcommand("run", "Answer a prompt, or chat; exports a model once");
  addExportFlags(command, flags->exporting);
  runner::addCommandFlags(command, flags->command);
  command.get_option("PROMPT")->description(
      "What to answer, after any piped text; with neither, a chat opens");
  command.footer(
      "Example:\n  ingot run HuggingFaceTB/SmolLM2-135M-Instruct \"What is a compiler?\"");
  command.callback([flags, &command] { flags->run(command); });
}

void addServeCommand(CLI::App &app) {
  const auto flags = std::make_shared<ServeCommand>();
  CLI::App &command =
      *app.add_subcommand("serve", "Serve these models, or all in the cache; exports each once");
  addExportFlags(command, flags->exporting);
  command.add_option("others", flags->others, "Further models");
  serve::addServerFlags(command, flags->options);
  command.footer("Example:\n  ingot serve HuggingFaceTB/SmolLM2-135M-Instruct --port 8080");
  command.callback([flags, &command] { flags->run(command); });
}

void addPullCommand(CLI::App &app) {
  const auto flags = std::make_shared<ExportFlags>();
  CLI::App &command = *app.add_subcommand(
      "pull", "Download a model's newest revision, and export it into the cache");
  addExportFlags(command, *flags);
  command.footer("Example:\n  ingot pull HuggingFaceTB/SmolLM2-135M-Instruct");
  command.callback([flags] {
    if (flags->model.name().empty() || flags->model.name().ends_with(".so"))
      fail("name a checkpoint, or a model on the hub");
    std::ignore = flags->settings();
    resolveModel(flags->model.name(), CachePolicy::CheckForUpdates);
    const std::filesystem::path path = findOrExport(*flags, /*hasFlags=*/true).path;
    std::cout << path.parent_path().filename().string() << "\n";
  });
}

} // namespace

void addRunCommands(CLI::App &app) {
  addRunCommand(app);
  addServeCommand(app);
  addPullCommand(app);
}

} // namespace ingot::tools
