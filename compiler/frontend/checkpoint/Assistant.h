// A drafter that is published apart from its model.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/files/GgufFile.h"

namespace ingot {

/// Both make it the checkpoint's own drafter.
void attachAssistant(Checkpoint &checkpoint, const StoredArrays &arrays,
                     const std::filesystem::path &weightsPath);
void attachAssistant(Checkpoint &checkpoint, GgufFile file);

} // namespace ingot
