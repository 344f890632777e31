// The params.json of Meta, Mistral, torchchat and gpt-fast, and llama2.c's arguments.
#pragma once

#include "compiler/checkpoint/Checkpoint.h"
#include "compiler/checkpoint/JsonValue.h"
#include "compiler/checkpoint/KnownModels.h"

namespace ingot {

struct MetaDescription {
  std::string weightsOrigin;
  ModelSizes shape;   ///< As measured on the tensors.
  int64_t keyDim = 0; ///< Likewise.
  JsonValue params;   ///< From a file; may be missing.
  JsonValue embedded; ///< From the checkpoint itself; may be missing. `params` comes first.
};

/// Sets the config. What is stated nowhere comes from the known model of that shape or from the
/// format's default, with a notice.
void configureMeta(Checkpoint &checkpoint, const MetaDescription &description);

} // namespace ingot
