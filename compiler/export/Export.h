#pragma once

#include "compiler/checkpoint/Checkpoint.h"
#include "compiler/cuda/GpuTarget.h"
#include "compiler/recipe/Recipe.h"
#include "compiler/target/CpuTarget.h"

#include <functional>

namespace ingot {

/// The forms that a model passes through, in order.
enum class Form : uint8_t { Llm, Precision, Quantize, Stage, Planned, Vector, Llvm, Asm };

struct ExportOptions {
  Recipe recipe;
  std::vector<CpuTarget> targets;
  /// If set, the kernels are for a GPU, and `targets` only names the host's architecture.
  std::optional<cuda::GpuTargets> gpu;
  int64_t contextLength = 0;
  /// Leaves a hole in the file where the tensors belong, for a benchmark to fill.
  bool omitsTensors = false;
  /// Told of each choice that the user should know of.
  std::function<void(std::string_view)> notify;
};

/// Writes the .so, and returns its size. A file already at `output` stays until the new is whole.
uint64_t exportModel(const Checkpoint &checkpoint, const ExportOptions &options,
                     const std::filesystem::path &output);

/// The model as text, in one of its forms.
std::string emitModel(const Checkpoint &checkpoint, const ExportOptions &options, Form form);

} // namespace ingot
