#pragma once

#include "compiler/checkpoint/Canonical.h"
#include "compiler/checkpoint/JsonValue.h"

namespace ingot {

struct HuggingFaceConfig {
  ModelConfig model;
  TensorLayout layout;
};

/// Reads a config.json. A key that is left out has the default that transformers gives it.
HuggingFaceConfig readHuggingFaceConfig(const JsonValue &json);

} // namespace ingot
