#pragma once

#include "compiler/frontend/checkpoint/Checkpoint.h"
#include "compiler/frontend/files/JsonValue.h"
#include "compiler/frontend/files/StoredArray.h"

namespace ingot {

class Adapter;
class Family;

/// Sets the checkpoint's config from a config.json, and returns the family that read it.
std::shared_ptr<Family> readHuggingFaceConfig(Checkpoint &checkpoint, const JsonValue &json);

/// Refuses what can be told before the weights are at hand. Whether a `quantization_config` is in
/// force shows only in the names of the tensors, so give those if they are known.
void checkHuggingFaceConfig(const std::filesystem::path &configPath,
                            const std::vector<std::string> &tensorNames = {});

/// Tensors under transformers' names, described by the config.json at `configPath`. The
/// adapter may be null.
Checkpoint readHuggingFace(StoredArrays arrays, const std::filesystem::path &weightsPath,
                           const std::filesystem::path &configPath, Adapter *adapter,
                           bool wantsTower = true);

} // namespace ingot
