// Gemma 4's drafter, which is a checkpoint of its own: a few narrow layers whose attention reads
// the model's cache. runtime/engine/drafters/Assistant.h says how it is run.
#pragma once

#include "compiler/frontend/model/Family.h"

namespace ingot {

class Gemma4Assistant {
public:
  /// Both refuse what is no assistant, or not one of this model.
  Gemma4Assistant(ConfigJson &json, const Model &model);
  Gemma4Assistant(GgufKeys &keys, const Model &model);

  /// Adds its tensors to the model's, as layers after the last.
  void mapTensors(TensorMap &t) const;
  /// The entry "guess".
  void forward(ModelBuilder &m) const;

private:
  /// Those of one type have the cache of the model's last such layer, and so its heads.
  struct Lender {
    int64_t layer = 0;
    int64_t headDim = 0;
    RopeTable rope;
  };

  void findLenders(const Model &model, int64_t modelDim, const std::string &origin);
  const Lender &lenderOf(int64_t layer) const {
    return config.windows[layer] != 0 ? sliding : full;
  }
  void mapLayer(TensorMap &t, int64_t layer) const;
  ModelBuilder::Value forwardLayer(ModelBuilder &m, ModelBuilder::Value x,
                                   ModelBuilder::Value angles, const Lender &lender) const;

  ModelConfig config;
  bool hasBias = false;
  Lender full;
  Lender sliding;
};

} // namespace ingot
