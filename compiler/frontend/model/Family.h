#pragma once

#include "compiler/frontend/model/ConfigJson.h"
#include "compiler/frontend/model/GgufKeys.h"
#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"

namespace ingot {

/// All that Ingot knows of a kind of model. An object serves one checkpoint: reading the config
/// leaves in its members the settings that ModelConfig has no place for.
class Family {
public:
  using Value = ModelBuilder::Value;
  using Role = ModelBuilder::Role;

  virtual ~Family() = default;

  virtual ModelConfig readConfig(ConfigJson &json) = 0;
  virtual ModelConfig readGguf(GgufKeys &keys) = 0;
  virtual void mapTensors(TensorMap &t) const = 0;
  virtual void forward(ModelBuilder &m) const = 0;
};

/// Completes a model whose config `family` has read: its tensors, by way of `t`, and its forward
/// pass.
inline void completeModel(Model &model, std::shared_ptr<const Family> family, TensorMap t) {
  family->mapTensors(t);
  t.finish();
  model.forward = [family = std::move(family)](ModelBuilder &m) { family->forward(m); };
}

/// How a checkpoint names its family.
struct FamilyEntry {
  std::vector<std::string_view> modelTypes; ///< In config.json.
  std::string_view ggufArchitecture;        ///< Empty if its GGUF files pass for another's.
  std::shared_ptr<Family> (*make)();
  /// For a family whose makers' folders still bring the code that transformers has since taken in:
  /// the X of their "modeling_X.py".
  std::string_view publishedCode;
};

template <typename Kind>
std::shared_ptr<Family> makeFamily() {
  return std::make_shared<Kind>();
}

} // namespace ingot
