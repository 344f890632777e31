#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "runtime/model/ModelFile.h"

#include <optional>

namespace ingot::diff {

/// At most one is given.
struct Input {
  std::optional<std::string> prompt;
  std::string textPath;
  std::string tokensPath; ///< Ids, separated by white space.
};

/// The checkpoint's, or else the export's; empty if neither has one.
std::string_view tokenizerOf(const ModelFile &model, const Checkpoint &checkpoint);

/// For a model that embeds or scores: the prompt, the lines of the file, or else a passage of prose
/// and each of its sentences.
std::vector<std::string> textsOf(const Input &input);

/// The ids to compare on: at least one, and within the export's vocabulary and context. With no
/// input they are a passage of prose or, if there is no tokenizer, the same random ids every time.
std::vector<int32_t> tokensOf(const Input &input, const ModelFile &model,
                              const Checkpoint &checkpoint);

} // namespace ingot::diff
