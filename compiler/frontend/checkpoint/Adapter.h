// A LoRA adapter as PEFT saves it. It is merged into each row of a weight when that is read.
#pragma once

#include "compiler/frontend/checkpoint/AdapterConfig.h"
#include "compiler/frontend/model/Amendments.h"

#include <set>

namespace ingot {

class Adapter final : public Amendments {
public:
  Adapter(AdapterConfig config, const StoredArrays &stored);

  /// The rows of the embedding or head that the adapter brings along, as after adding tokens.
  std::optional<int64_t> vocabSize() const;

  bool touches(std::string_view module) const override;
  void tie(const std::string &embedding, const std::string &head) override;
  bool changesBias(const std::string &module) const override;
  std::optional<StoredArray> replace(const std::string &name) override;
  SharedTensor amend(const std::string &name, SharedTensor tensor) override;
  void finish(const FoundTensors &leftOut) override;

  FloatType wideType = FloatType::F32; ///< What a quantized matrix becomes once it is changed.
  bool resizesVocabulary = false;
  std::vector<std::string> notices;

private:
  const StoredArray *find(std::string_view name) const;
  SharedTensor take(const std::string &name, const std::vector<int64_t> &shape,
                    const StoredArray &companion, bool transposes = false);
  void checkTie(const std::string &embedding, const std::string &head) const;
  SharedTensor amendMatrix(const std::string &module, SharedTensor base);

  AdapterConfig config;
  StoredArrays arrays; ///< Those not yet used, by their names within the base model.
  std::set<std::string> tiedHeads;
  std::set<std::string> untargeted;
  std::map<std::string, float> biasFactors; ///< Of the modules whose matrix has been changed.
  int64_t changes = 0;
};

} // namespace ingot
