// What to export and how, for `export`, `run` and `serve`.
#pragma once

#include "compiler/tools/Commands.h"

namespace ingot::tools {

struct DraftFlags {
  std::string model;
  std::string recipe = "int4-quick";
  uint32_t vocabulary = 65536;
  bool keepsOwn = true;
};

struct ExportFlags {
  /// Those that all three commands have.
  void addTo(CLI::App &command);
  /// Those that only `export` has.
  void addOutputFlagsTo(CLI::App &command);

  /// Writes `output`, or prints what `emit` names.
  void run() const;
  /// Changes whenever `run` might write another file.
  std::string fingerprint() const {
    // Flags that make no sense are refused before a download.
    const std::string own = settings();
    return own + model.fingerprint();
  }
  /// The part of that which needs no checkpoint.
  std::string settings() const;

  ModelFlags model;
  RecipeFlags recipe;
  DraftFlags draft;
  std::optional<uint32_t> maxSeqLength;
  std::string device;
  std::vector<std::string> targets;
  uint32_t ranks = 1;
  std::string emit;
  std::string calibrationText;
  std::string output;
  /// For `run` and `serve`, which choose a recipe if the flags give none.
  bool isForCache = false;
  bool needsTokenizer = false;
};

} // namespace ingot::tools
