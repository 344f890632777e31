// PEFT's adapter_config.json.
#pragma once

#include "compiler/frontend/files/JsonValue.h"

namespace ingot {

/// Modules go by the names that they had in training, such as "model.layers.0.mlp.up_proj".
class AdapterConfig {
public:
  /// Refuses, by name, each option that Ingot does not apply as PEFT does.
  explicit AdapterConfig(const std::filesystem::path &path);
  AdapterConfig(AdapterConfig &&) noexcept;
  ~AdapterConfig();

  /// Whether PEFT would give the module a low-rank change.
  bool targets(const std::string &module) const;
  /// Whether the module was trained whole, on a copy of its own.
  bool savesWhole(const std::string &module) const;
  int64_t rankOf(const std::string &module) const;
  /// What multiplies the product of the module's two matrices.
  float factorOf(const std::string &module) const;
  /// The rows that were trained of a module that has some. Fails unless they are below `rows`.
  std::vector<int64_t> trainedTokensOf(const std::string &module, int64_t rows) const;
  /// A path, or an id on the hub.
  std::string baseModel() const;

  JsonValue json;
  bool classifies = false;
  bool isDora = false;
  bool hasLoraBias = false;
  bool keepsTie = false;

private:
  struct Patterns;
  std::unique_ptr<const Patterns> patterns;
};

} // namespace ingot
