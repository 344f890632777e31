// `ingot diff`: whether an export is its checkpoint. docs/diff.md explains the method.
#pragma once

#include "compiler/diff/Input.h"
#include "compiler/diff/Report.h"

namespace ingot::diff {

struct Options {
  std::filesystem::path exportPath;
  Input input;
  std::filesystem::path referenceLogitsPath; ///< Optional.
  std::filesystem::path imagePath;           ///< Optional.
  std::optional<double> klLimit;             ///< For the mean.
  bool ranksOps = true;
  bool spellsTexts = false; ///< For `toHtml`.
  std::string variant;      ///< Empty for every variant that this CPU can run.
  bool hostExperts = false; ///< As IngotModelOptions has it.
  unsigned threads = 0;     ///< 0 for as many as the process may use.
};

/// Fails only on what cannot be compared; a mismatch is in the report.
Report compare(const Checkpoint &checkpoint, const Options &options);

/// Only the cost that `compare` gives on its default text, for a model that writes text. Fails if
/// this machine cannot run the export.
CostReport costOf(const Checkpoint &checkpoint, const std::filesystem::path &exportPath);

} // namespace ingot::diff
