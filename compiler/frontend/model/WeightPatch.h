#pragma once

#include "compiler/frontend/files/Tensors.h"

namespace ingot {

/// Changes to a Hugging Face checkpoint's tensors, such as an adapter's, which a TensorMap applies
/// as it takes them. Names are those within the base model, such as "layers.0.mlp.up_proj.weight"
/// and "lm_head.weight", however the file wraps it.
class WeightPatch {
public:
  virtual ~WeightPatch() = default;

  /// Whether anything is to be done to the module, such as "lm_head".
  virtual bool touches(std::string_view module) const = 0;
  /// Says that the checkpoint has one matrix for these two modules.
  virtual void tie(const std::string &embedding, const std::string &head) = 0;
  /// Whether `apply` changes this linear's bias, so that it needs one, if only of zeros.
  virtual bool changesBias(const std::string &module) const = 0;

  /// What is to be read in place of the checkpoint's tensor, and laid out alike.
  virtual std::optional<StoredArray> replace(const std::string &name) = 0;
  /// A matrix comes as [outputs, inputs], and a table as [ids, width].
  virtual SharedTensor apply(const std::string &name, SharedTensor tensor) = 0;

  /// Refuses changes that have found no tensor, unless they are to what is `leftOut` of the model.
  virtual void finish(const FoundTensors &leftOut) = 0;
};

} // namespace ingot
