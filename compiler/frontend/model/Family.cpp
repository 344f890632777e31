// Joins a family's layers to the head that the checkpoint has.
#include "compiler/frontend/model/Family.h"

#include "runtime/model/Task.h"

#include <array>

namespace ingot {
namespace {

using Value = ModelBuilder::Value;
using Role = ModelBuilder::Role;

constexpr std::array<std::string_view, 2> Answers = {"yes", "no"};

/// Of the whole head, a reranker needs only the rows of its answers.
void keepAnswers(Model &model) {
  auto &tensors = model.tensors;
  const SharedTensor head = tensors.at(tensors.contains("head") ? "head" : "embedding");
  const std::vector<int64_t> &tokens = model.config.head.answers;
  for (size_t answer = 0; answer < tokens.size(); ++answer)
    tensors[std::string(Answers[answer])] = selectRows(head, {tokens[answer]});
  tensors.erase("head");
}

Value scoreAnswers(ModelBuilder &m, const Family &family, Value hidden) {
  const auto logitOf = [&](std::string_view answer) {
    return family.finishLogits(m, concat(answer, "_logit"),
                               m.linear(answer, hidden, Role::Readout));
  };
  const Value yes = logitOf("yes");
  return m.has("no") ? m.add("odds", yes, m.scale("against", logitOf("no"), -1)) : yes;
}

Value project(ModelBuilder &m, Value x) {
  for (size_t index = 0; index < m.config.head.projections.size(); ++index) {
    const std::string name = concat("dense.", index + 1);
    x = m.linear(name, x, Role::Readout);
    if (const std::optional<Activation> function = m.config.head.projections[index].activation)
      x = m.activation(name + ".activation", x, *function);
  }
  return x;
}

void forwardWithHead(ModelBuilder &m, const Family &family, bool givesStates) {
  const Head &head = m.config.head;
  const Value x = family.forward(m);
  const bool normsAll = head.takesMean || (givesStates && !family.draftsBeforeNorm());
  const Value all = normsAll ? family.finalNorm(m, x) : Value();
  const Value hidden = all.opaque ? m.wantedRows(head.takesMean ? m.runningMean("mean", all) : all)
                                  : family.finalNorm(m, m.wantedRows(x));
  switch (head.kind) {
  case Head::Kind::Logits:
    m.output(names::Logits, family.finishLogits(m, "logits", m.head(hidden, "head")));
    m.output(names::Hidden, hidden);
    if (givesStates)
      m.output(names::States, family.draftsBeforeNorm() ? x : all);
    break;
  case Head::Kind::Embedding:
    m.output(head.projections.empty() ? names::Hidden : names::Embedding, project(m, hidden));
    break;
  case Head::Kind::Classifier:
    m.output(names::Scores, family.classify(m, hidden));
    break;
  case Head::Kind::Projection:
    m.output(names::Scores, project(m, hidden));
    break;
  case Head::Kind::YesOrNo:
    m.output(names::Scores, scoreAnswers(m, family, hidden));
  }
}

} // namespace

void completeModel(Model &model, const std::shared_ptr<const Family> &family, TensorMap t) {
  family->mapTensors(t);
  if (model.config.head.kind == Head::Kind::Classifier)
    family->mapClassifier(t);
  if (model.config.hasLogits())
    family->mapDrafter(t);
  t.finish();
  if (model.config.head.kind == Head::Kind::YesOrNo)
    keepAnswers(model);
  // A drafter may yet be dropped, or one be added that does without the states.
  model.entries = {
      {std::string(names::Main), [family, had = model.config.hasDrafter](ModelBuilder &m) {
         forwardWithHead(m, *family, had && m.config.hasDrafter);
       }}};
  if (model.config.hasDrafter)
    model.entries.push_back({std::string(names::Guess), [family](ModelBuilder &m) {
                               const auto [states, hidden] = family->draft(m);
                               const Value logits = m.head(hidden, DrafterHead);
                               m.output(names::Logits, family->finishLogits(m, "logits", logits));
                               m.output(names::States, states);
                             }});
}

} // namespace ingot
