#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace ingot {

/// Gives a checkpoint the tokenizer at `tokenizerPath` or, if that is empty, the first in
/// `folders`, and their first chat template. Leaves each stop id once, and only those in the
/// vocabulary.
void attachText(Checkpoint &checkpoint, const std::vector<std::filesystem::path> &folders,
                const std::filesystem::path &tokenizerPath);

} // namespace ingot
