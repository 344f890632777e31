// What a folder of sentence-transformers adds to a checkpoint of transformers.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace ingot {

/// Comes between the config and the tensors. If the folder asks for what Ingot lacks, a model that
/// can still write text gets a notice and refuses to embed; any other is refused.
void readSentenceTransformers(Checkpoint &checkpoint, const std::filesystem::path &folder);

} // namespace ingot
