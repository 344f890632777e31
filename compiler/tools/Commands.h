// The commands of `ingot`. Each refuses by throwing; one that must end with another status than 0
// or 2 throws CLI::RuntimeError.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"
#include "runner/Frontend.h"

#include <CLI/CLI.hpp>

namespace ingot::tools {

/// Writes a line to stderr.
void notify(std::string_view notice);

/// MODEL, and the flags that stand for it or complete it.
class ModelFlags {
public:
  void addTo(CLI::App &command);
  /// Downloads the model if need be, reads it, and shows its notices.
  Checkpoint read() const;
  /// Changes whenever `read` might give another model. Downloads it if need be.
  std::string fingerprint() const;
  /// The same for all but the model itself.
  std::string fingerprintOfAdditions() const;
  /// Whether there are none.
  bool isPlain() const {
    return adapter.empty() && assistant.empty() && source.paramsPath.empty() &&
           source.tokenizerPath.empty() && source.projectorPath.empty() && source.wantsTower;
  }
  /// As it was typed.
  const std::string &name() const { return model.empty() ? checkpointPath : model; }
  void rename(std::string name) {
    model = std::move(name);
    checkpointPath.clear();
  }
  /// With `--checkpoint-path`, the first argument is no model. Removes it and returns it.
  std::string takeSpareArgument() { return checkpointPath.empty() ? "" : std::exchange(model, ""); }
  const std::filesystem::path &tokenizerPath() const { return source.tokenizerPath; }
  bool hasAdapter() const { return !adapter.empty(); }
  void leaveOutTower() { source.wantsTower = false; }

private:
  CheckpointSource resolve() const;

  std::string model;
  std::string checkpointPath;
  std::string adapter;
  std::string assistant;
  CheckpointSource source;
};

/// `--dtype` and `--quantize`.
struct RecipeFlags {
  void addTo(CLI::App &command);
  Recipe read() const { return parseRecipe(quantize, dtype); }

  std::string quantize;
  std::string dtype;
};

/// What `generate`, `chat` and `eval` run: an export if `--dso-path` names one, or else eager.
class RunFlags {
public:
  /// Some of the flags go into `frontend`.
  void addTo(CLI::App &command, runner::FrontendOptions &frontend);
  /// `device` is that of `--device`, or empty. This object must outlive the model.
  runner::ModelHandle open(runner::FrontendOptions frontend, std::string_view device);
  /// That of `--dso-path`, or empty.
  const std::string &exported() const { return exportPath; }

private:
  ModelFlags model;
  RecipeFlags recipeFlags;
  std::string exportPath;
  Checkpoint checkpoint;
};

void addExportCommand(CLI::App &app);
void addDiffCommand(CLI::App &app);
void addEvalCommand(CLI::App &app);
/// `generate` and `chat`.
void addGenerateCommands(CLI::App &app);
void addInspectCommand(CLI::App &app);
/// `run`, `serve` and `pull`.
void addRunCommands(CLI::App &app);
/// `list` and `remove`.
void addCacheCommands(CLI::App &app);
/// Comes after all the others, whose flags it lists.
void addCompletionCommand(CLI::App &app);

} // namespace ingot::tools
