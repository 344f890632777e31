// Gives a checkpoint its vision tower, from the same tensors or from an mmproj file.
#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/files/GgufFile.h"
#include "compiler/frontend/files/JsonValue.h"

namespace ingot {

class Adapter;

/// Takes the tower's tensors out of `arrays`, if the folder has all that a tower needs. The
/// checkpoint has its config and its head.
void readTower(Checkpoint &checkpoint, const JsonValue &config, const std::filesystem::path &folder,
               StoredArrays &arrays, const Adapter *adapter);

/// From `named` or, if that is empty, from the file beside the model's that belongs to it.
void readGgufTower(Checkpoint &checkpoint, const GgufFile &model,
                   const std::filesystem::path &named);

/// Comes once the checkpoint has its tokenizer, without whose tokens for images a tower is of no
/// use.
void checkTokensOfTower(Checkpoint &checkpoint);

} // namespace ingot
