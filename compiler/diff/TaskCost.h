// What did the recipe cost a model that embeds or scores?
#pragma once

#include "compiler/diff/Report.h"
#include "runtime/engine/TextInput.h"

namespace ingot::diff {

/// If either is all zeros, 1 if both are, and otherwise 0.
double cosineOf(std::span<const float> a, std::span<const float> b);

/// Compares the results of two fresh backends for each input.
TaskCostReport measureTaskCost(std::unique_ptr<Backend> exported,
                               std::unique_ptr<Backend> reference,
                               std::span<const TextInput> inputs);

/// Cut to fit. For a model that takes pairs, the first text is the query for each.
std::vector<TextInput> frameTexts(const ModelShape &shape, std::string_view tokenizer,
                                  std::string_view chatTemplate,
                                  std::span<const std::string> texts);

} // namespace ingot::diff
