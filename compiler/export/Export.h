#pragma once

#include "compiler/codegen/cuda/GpuTarget.h"
#include "compiler/codegen/target/CpuTarget.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"

#include <functional>
#include <span>

namespace ingot {

/// The forms that a model passes through, in order.
enum class PipelineForm : uint8_t {
  Llm,
  Precision,
  Quantize,
  Shard,
  Stage,
  Planned,
  Vector,
  Llvm,
  Asm
};

/// A further model in the file, whose main entry takes this name. One is a draft that guesses the
/// first model's tokens.
struct Companion {
  std::string name;
  Checkpoint checkpoint;
  Recipe recipe;
};

struct ExportOptions {
  Recipe recipe;
  std::vector<CpuTarget> targets;
  /// If set, the kernels are for a GPU, and `targets` only names the host's architecture.
  std::optional<cuda::GpuTargets> gpu;
  int64_t contextLength = 0;
  /// Above 1, the model is split into this many shards, each a file of its own.
  uint32_t ranks = 1;
  /// Only for a CPU. They are not split: the file of rank 0 holds all of them.
  std::span<const Companion> companions;
  /// Told of each choice that the user should know of.
  std::function<void(std::string_view)> notify;
};

/// Refuses a model that cannot run where the options say. It is quick, unlike a calibration.
void checkDevice(const Checkpoint &checkpoint, const ExportOptions &options);

/// Writes the .so, or one for each rank. Files that are there stay until all the new are whole.
void exportModel(const Checkpoint &checkpoint, const ExportOptions &options,
                 const std::filesystem::path &output);

/// The model as text, in one of its forms; once it is split, each rank in turn.
std::string emitModel(const Checkpoint &checkpoint, const ExportOptions &options,
                      PipelineForm form);

} // namespace ingot
