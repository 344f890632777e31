// A LoRA adapter as PEFT saves it. It is merged into each row of a weight when that is read.
#pragma once

#include "compiler/frontend/checkpoint/AdapterConfig.h"
#include "compiler/frontend/model/WeightPatch.h"

#include <algorithm>
#include <functional>
#include <set>

namespace ingot {

class Adapter final : public WeightPatch {
public:
  Adapter(AdapterConfig config, const StoredArrays &stored);

  /// The rows of the embedding or head that the adapter brings along, as after adding tokens.
  std::optional<int64_t> vocabSize() const;

  bool classifies() const { return config.classifies; }
  /// The outputs of the classifier that it brings along.
  std::optional<int64_t> labelCount() const;
  std::filesystem::path folder() const {
    return std::filesystem::path(config.json.origin()).parent_path();
  }

  bool touches(std::string_view module) const override;
  void tie(const std::string &embedding, const std::string &head) override;
  bool changesBias(const std::string &module) const override;
  std::optional<StoredArray> replace(const std::string &name) override;
  SharedTensor apply(const std::string &name, SharedTensor tensor) override;
  void finish(const FoundTensors &leftOut) override;

  FloatType wideType = FloatType::F32; ///< What a quantized matrix becomes once it is changed.
  bool resizesVocabulary = false;
  std::vector<std::string> notices;
  /// Whether it has a tensor for whose name this holds.
  bool changesAny(const std::function<bool(std::string_view)> &holds) const {
    return std::ranges::any_of(arrays, [&](const auto &each) { return holds(each.first); });
  }

private:
  const StoredArray *find(std::string_view name) const;
  std::optional<int64_t> rowsOfAny(std::initializer_list<const char *> modules, int64_t most) const;
  SharedTensor take(const std::string &name, const std::vector<int64_t> &shape,
                    const StoredArray &companion, bool transposes = false);
  void checkTie(const std::string &embedding, const std::string &head) const;
  SharedTensor withTrainedRows(const std::string &module, SharedTensor base);
  SharedTensor applyToMatrix(const std::string &module, SharedTensor base);

  AdapterConfig config;
  StoredArrays arrays; ///< Those not yet used, by their names within the base model.
  std::set<std::string> tiedHeads;
  std::set<std::string> untargeted;
  std::map<std::string, float> biasFactors; ///< Of the modules whose matrix has been changed.
  int64_t changes = 0;
  bool hasTrainedRows = false;
};

} // namespace ingot
