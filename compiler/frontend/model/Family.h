#pragma once

#include "compiler/frontend/model/ConfigJson.h"
#include "compiler/frontend/model/GgufKeys.h"
#include "compiler/frontend/model/ModelBuilder.h"
#include "compiler/frontend/model/TensorMap.h"
#include "runtime/include/ingot_abi.h"

namespace ingot {

/// The tensor of a drafter's head, if that has only some rows of the model's.
constexpr std::string_view DrafterHead = "guess_head";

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
  /// From the tokens to the end of the last layer.
  virtual Value forward(ModelBuilder &m) const = 0;
  /// From there to the hidden states. It treats each row alone, so it can skip unwanted ones.
  virtual Value finalNorm(ModelBuilder & /*m*/, Value x) const { return x; }
  /// What the family does to logits after its head, under this name.
  virtual Value finishLogits(ModelBuilder & /*m*/, std::string_view /*name*/, Value logits) const {
    return logits;
  }

  /// Takes the tensors of a head that guesses further tokens, if the file has one.
  virtual void mapDrafter(TensorMap & /*t*/) const {}
  /// Whether that head reads the states before `finalNorm`, and not those after it.
  virtual bool draftsBeforeNorm() const { return false; }
  /// Of the wanted rows: what the head's next row reads, and what gives its logits.
  struct Draft {
    Value states;
    Value hidden;
  };
  /// From the tokens and the port `states`.
  virtual Draft draft(ModelBuilder & /*m*/) const { return {}; }

  // transformers' ...ForSequenceClassification. For every decoder it is one linear, "score".
  virtual void mapClassifier(TensorMap &t) const {
    t.linear("classifier", {"score"}, {t.config.head.labels, t.config.dim});
  }
  virtual Value classify(ModelBuilder &m, Value hidden) const {
    return m.linear("classifier", hidden, Role::Readout);
  }
  /// Which of a text's hidden states it reads.
  virtual IngotPooling classifierPooling() const { return INGOT_POOLING_LAST; }
};

/// Completes a model whose config `family` has read: its tensors, by way of `t`, and its main
/// entry.
void completeModel(Model &model, const std::shared_ptr<const Family> &family, TensorMap t);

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
