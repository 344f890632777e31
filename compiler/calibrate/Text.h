#pragma once

#include "compiler/export/Progress.h"
#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/transforms/recipe/Recipe.h"

namespace ingot::calibration {

using Ids = std::vector<int32_t>;
/// Sequences of token ids, each from position 0.
using Text = std::vector<Ids>;

/// Many short sequences cover more ground than a few long ones, and are sampled faster.
constexpr int64_t SequenceLength = 256;

/// A sequence of the text, or its opening.
struct Start {
  Ids ids;
  /// For the model to sample after them.
  uint32_t newTokens = 0;
  uint64_t seed = 0;
};

/// From the recipe's file, or else for the model to go on from. A model that cannot write gets
/// invented text.
std::vector<Start> planText(const Checkpoint &checkpoint, const Calibration &calibration,
                            const Notify &notify);

int64_t tokensIn(const Text &text);

[[noreturn]] inline void refuseNotFinite(const std::string &name) {
  fail("cannot calibrate '", name, "': the model's values on the text are not finite");
}

/// With control tokens spelled out, one sequence after another.
std::string spell(const Text &text, const Checkpoint &checkpoint);

} // namespace ingot::calibration
