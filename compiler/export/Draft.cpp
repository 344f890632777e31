#include "compiler/export/Draft.h"

#include "compiler/frontend/files/Tensors.h"
#include "compiler/frontend/model/Family.h"
#include "compiler/transforms/quantize/Weights.h"
#include "runtime/support/Error.h"
#include "runtime/text/Tokenizer.h"

namespace ingot {
namespace {

/// Some rows of a matrix that chooses its own codes.
class CalibratedRows final : public CalibratedTensor {
public:
  CalibratedRows(std::shared_ptr<const CalibratedTensor> matrix, std::vector<int64_t> order)
      : matrix(std::move(matrix)), order(std::move(order)),
        selected(selectRows(this->matrix, this->order)) {
    static_cast<Tensor &>(*this) = *selected;
  }

  void readFloats(int64_t firstRow, int64_t count, std::span<float> values) const override {
    selected->readFloats(firstRow, count, values);
  }

  QuantizedRows readQuantized(int64_t firstRow, int64_t count) const override {
    return selected->readQuantized(firstRow, count);
  }

  QuantizedRows quantize(const QuantFormat &target, int64_t firstRow,
                         int64_t count) const override {
    QuantizedRows result(target, count, columns);
    forEachRunOf(std::span(order).subspan(firstRow, count), [&](int64_t row, int64_t length) {
      result.copyRows(row, matrix->quantize(target, order[firstRow + row], length), 0, length);
    });
    return result;
  }

private:
  std::shared_ptr<const CalibratedTensor> matrix;
  std::vector<int64_t> order;
  SharedTensor selected;
};

/// Empty if that would be all.
std::vector<int32_t> frequentIds(const Checkpoint &checkpoint, int64_t tokens) {
  if (tokens == 0 || tokens >= checkpoint.config.vocabSize)
    return {};
  std::optional<Tokenizer> tokenizer;
  if (!checkpoint.tokenizer.empty())
    tokenizer.emplace(checkpoint.tokenizer);
  std::vector<int32_t> ids;
  for (int32_t id = 0; id < checkpoint.config.vocabSize; ++id)
    if (id < tokens || (tokenizer && tokenizer->findAddedToken(tokenizer->piece(id)) == id))
      ids.push_back(id);
  return ids;
}

/// Gives an entry these rows of its head, as the tensor `name`.
void keepRows(Model &model, Model::Entry &entry, const std::string &name,
              const std::vector<int32_t> &ids) {
  if (ids.empty())
    return;
  entry.logitIds = ids;
  const std::vector<int64_t> order(ids.begin(), ids.end());
  auto &tensors = model.tensors;
  const char *usual = tensors.contains("head") ? "head" : "embedding";
  const SharedTensor head = tensors.at(tensors.contains(name) ? name : usual);
  const auto calibrated = std::dynamic_pointer_cast<const CalibratedTensor>(head);
  tensors[name] =
      calibrated ? std::make_shared<CalibratedRows>(calibrated, order) : selectRows(head, order);
  if (const auto bias = tensors.find("head.bias"); bias != tensors.end())
    bias->second = selectElements(bias->second, order);
}

} // namespace

void checkDraft(const Checkpoint &draft, const Checkpoint &model) {
  if (!draft.config.hasLogits() || !model.config.hasLogits())
    fail("--draft is for models that generate, but the ",
         model.config.hasLogits() ? "draft" : "model", " only makes embeddings or scores");
  // Its scores would read logits that a narrowed head lacks.
  if (draft.task.purpose == Task::Purpose::Classify)
    fail("the draft is a reranker");
  if (!draft.tokenizer.empty() && !model.tokenizer.empty()) {
    if (const auto id = Tokenizer(draft.tokenizer).firstDifference(Tokenizer(model.tokenizer)))
      fail("the draft needs the same tokenizer as the model, but their token ", *id, " differs");
  } else if (draft.config.vocabSize != model.config.vocabSize) {
    fail("the draft has ", draft.config.vocabSize, " tokens and the model ", model.config.vocabSize,
         ", and without both tokenizers nothing shows that the rest are padding");
  }
}

void narrowHead(Checkpoint &draft, int64_t tokens) {
  keepRows(draft, draft.entries.front(), "head", frequentIds(draft, tokens));
}

void narrowOwnDrafter(Checkpoint &model, int64_t tokens) {
  // The two heads would share a bias, of which the model needs all.
  if (model.config.hasDrafter && !model.tensors.contains("head.bias"))
    narrowOwnDrafter(model, frequentIds(model, tokens));
}

void narrowOwnDrafter(Checkpoint &model, const std::vector<int32_t> &ids) {
  keepRows(model, model.entries.back(), std::string(DrafterHead), ids);
}

} // namespace ingot
