#pragma once

#include "compiler/frontend/families/Llama.h"

namespace ingot {

class Qwen35 : public Llama {
protected:
  virtual ModelConfig usualSizes() const;
  ModelConfig readConfig(ConfigJson &json) override;
  ModelConfig readGguf(GgufKeys &keys) override;
  void mapTensors(TensorMap &t) const override;
  void mapDrafter(TensorMap &t) const override;
  void mapLayer(TensorMap &t) const override;
  /// All of a layer but its norms.
  void mapBlocks(TensorMap &t) const;
  std::vector<ExpertNames> expertNames() const override;
  void mapGatedAttention(TensorMap &t) const;
  /// Files fuse these six linears in several ways. Qwen3-Next's own has a block for each key head.
  void mapDeltaLinears(TensorMap &t) const;
  void mapDeltaRule(TensorMap &t) const;
  static Value gatedAttention(ModelBuilder &m, Value input, Value angles,
                              const ModelBuilder::Scores &scores);
  Value gatedDeltaRule(ModelBuilder &m, Value input) const;
  Value mixPositions(ModelBuilder &m, Value input, Value angles) const override;
  Value addShared(ModelBuilder &m, Value input, Value mixed) const override;

  int64_t taps = 0;
  int64_t keyDim = 0;
  int64_t valueDim = 0;
  int64_t keyHeads = 0;
  int64_t valueHeads = 0;
  bool isTiled = false;
  Activation deltaGate = Activation::Silu;
};

class Qwen35Moe : public Qwen35 {
protected:
  ModelConfig usualSizes() const override;
  virtual Mixture usualMixture(ConfigJson &json, const ModelConfig &config) const;
  ModelConfig readConfig(ConfigJson &json) override;
  ModelConfig readGguf(GgufKeys &keys) override;
};

} // namespace ingot
