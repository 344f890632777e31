// What a folder of sentence-transformers adds to a checkpoint of transformers.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"

namespace ingot {

/// Comes between the config and the tensors. If the folder asks for what Ingot lacks, there is a
/// notice, and the model refuses to embed.
void readEmbeddingSettings(Checkpoint &checkpoint, const std::filesystem::path &folder,
                           const std::vector<std::string> &tensorNames);

} // namespace ingot
