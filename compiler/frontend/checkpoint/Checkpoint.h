// Reading a model, and what it needs for text, from the files of any format.
#pragma once

#include "compiler/frontend/model/Model.h"
#include "runtime/model/Task.h"

#include <filesystem>

namespace ingot {

/// Complete and consistent: every tensor that the forward pass needs is there, in its shape.
struct Checkpoint : Model {
  std::string tokenizer;    ///< Compiled (runtime/text); empty if the checkpoint has none.
  std::string chatTemplate; ///< Jinja source; empty if the checkpoint has none.
  std::string toolTemplate; ///< Likewise, the one named "tool_use".
  std::vector<int32_t> stopIds;
  std::string sampling; ///< Serialized SamplingDefaults (runtime/text); may be empty.
  Task task;
  std::vector<std::string> notices; ///< What was assumed, to be shown to the user.
  /// Null unless the model takes images. It has only a config, tensors and entries.
  std::shared_ptr<const Checkpoint> tower;

  /// Leaves a model of text alone.
  void dropTower() {
    tower.reset();
    config.images.reset();
    task.images.reset();
  }
};

struct CheckpointSource {
  std::filesystem::path path;          ///< A folder or a file.
  std::filesystem::path paramsPath;    ///< Optional.
  std::filesystem::path tokenizerPath; ///< Optional.
  std::filesystem::path adapterPath;   ///< Optional: a folder that PEFT saved.
  std::filesystem::path projectorPath; ///< Optional: the mmproj file of a GGUF file.
  std::filesystem::path assistantPath; ///< Optional: Gemma 4's drafter.
  bool wantsTower = true;
  /// Turns the name that an adapter has for its base into a path. Without it, that name is one.
  std::function<std::filesystem::path(const std::string &)> findBase;
};

/// If the source's path is an adapter's folder, the model that this adapter names as its base.
std::optional<std::filesystem::path> findNamedBase(const CheckpointSource &source);

/// Recognises the format by content. Fails with the name of the file or key at fault.
Checkpoint readCheckpoint(const CheckpointSource &source);

} // namespace ingot
