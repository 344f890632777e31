// Prompts that ask a model of code for the text between a prefix and a suffix.
#pragma once

#include "runtime/text/Tokenizer.h"

namespace ingot {

/// Shown before the file that has the gap.
struct ContextFile {
  std::string_view name;
  std::string_view text;
};

/// No text becomes one of the markers. Fails as Unsupported if the vocabulary lacks them.
std::vector<int32_t> encodeInfill(const Tokenizer &tokenizer, std::string_view prefix,
                                  std::string_view suffix, std::span<const ContextFile> files);

/// The markers of gaps and of files. A model that writes one has left the gap.
std::vector<int32_t> findInfillMarkers(const Tokenizer &tokenizer);

} // namespace ingot
