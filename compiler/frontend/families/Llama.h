#pragma once

#include "compiler/frontend/families/Families.h"
#include "compiler/frontend/model/Drafter.h"
#include "compiler/frontend/model/Experts.h"
#include "compiler/frontend/model/Images.h"

namespace ingot {

/// Most families start from this one, and override what they change.
class Llama : public Family {
public:
  ModelConfig readConfig(ConfigJson &json) override;
  ModelConfig readGguf(GgufKeys &keys) override;
  void mapTensors(TensorMap &t) const override;
  Value forward(ModelBuilder &m) const override;
  Value finalNorm(ModelBuilder &m, Value x) const override { return m.rmsNorm("norm", x); }
  Draft draft(ModelBuilder &m) const override;

protected:
  struct Heads {
    Value q;
    Value k;
    Value v;
  };

  /// The sizes of Llama 7B, which are also transformers' defaults for many of its relatives.
  static ModelConfig defaults();
  /// The sizes, the activation and RoPE.
  static ModelConfig readBasics(ConfigJson &json, const ModelConfig &defaults,
                                double ropeBase = DefaultRopeBase);
  static ModelConfig readBasics(GgufKeys &keys);
  void readAttentionBias(ConfigJson &json);

  virtual void mapLayer(TensorMap &t) const;
  static void mapNorms(TensorMap &t);
  void mapAttention(TensorMap &t) const;
  virtual std::vector<ExpertNames> expertNames() const { return {{}}; }
  /// These two take experts, in a layer that has them.
  virtual void mapFeedForward(TensorMap &t) const;
  virtual Value feedForward(ModelBuilder &m, Value input) const;
  virtual Value addShared(ModelBuilder &m, Value input, Value mixed) const;
  Value forwardLayer(ModelBuilder &m, Value x, Value angles) const;
  /// The block in which positions meet, which in Llama is attention and its linears.
  virtual Value mixPositions(ModelBuilder &m, Value input, Value angles) const;
  /// All between the linears of attention and attention itself, which in Llama is RoPE.
  virtual void prepareHeads(ModelBuilder &m, Heads &heads, Value angles) const;
  virtual ModelBuilder::Scores scoresOf(ModelBuilder & /*m*/) const { return {}; }

  bool qkvBias = false;
  bool outputBias = false;
  bool ffnBias = false;
};

} // namespace ingot
