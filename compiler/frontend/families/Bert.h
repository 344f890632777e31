#pragma once

#include "compiler/frontend/families/Families.h"

namespace ingot {

/// The encoders that put a norm after each block start from this one.
class Bert : public Family {
public:
  ModelConfig readConfig(ConfigJson &json) override;
  ModelConfig readGguf(GgufKeys &keys) override;
  void mapTensors(TensorMap &t) const override;
  Value forward(ModelBuilder &m) const override;

  void mapClassifier(TensorMap &t) const override;
  Value classify(ModelBuilder &m, Value hidden) const override;
  IngotPooling classifierPooling() const override { return INGOT_POOLING_FIRST; }

protected:
  /// What transformers calls the modules of a layer, and those of the classifier.
  struct Names {
    std::string_view layers = "bert.encoder.layer";
    std::string_view q = "attention.self.query";
    std::string_view k = "attention.self.key";
    std::string_view v = "attention.self.value";
    std::string_view o = "attention.output.dense";
    std::string_view attentionNorm = "attention.output.LayerNorm";
    std::string_view up = "intermediate.dense";
    std::string_view down = "output.dense";
    std::string_view ffnNorm = "output.LayerNorm";
    std::string_view pooler = "bert.pooler.dense";
    std::string_view classifier = "classifier";
  };

  /// The sizes of BERT-base.
  static ModelConfig defaults();
  /// The sizes and the activation, as BERT spells them.
  static ModelConfig readBasics(ConfigJson &json, const ModelConfig &defaults);
  /// For a table of positions that starts after the padding token's id, as RoBERTa's does.
  static void skipPadding(ConfigJson &json, ModelConfig &config, int64_t paddingId);

  /// The tables of tokens, of their types and of positions, and the norm of their sum.
  void mapEmbeddings(TensorMap &t, std::string_view norm) const;
  Value embed(ModelBuilder &m) const;
  Value runLayers(ModelBuilder &m, Value x, const ModelBuilder::Scores &scores) const;

  Names stored;
  int64_t tokenTypes = 0;
  Activation poolerActivation = Activation::Tanh;
};

} // namespace ingot
