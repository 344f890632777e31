#include "compiler/frontend/checkpoint/Heads.h"

#include "compiler/frontend/model/Family.h"
#include "runtime/support/Limits.h"

namespace ingot {
namespace {

/// As transformers' pipeline for classifying text has it.
Task::Activation activationOf(const JsonValue &config, size_t labels) {
  const std::string problem = config["problem_type"].string("");
  if (problem == "regression")
    return Task::Activation::None;
  return problem == "multi_label_classification" || labels == 1 ? Task::Activation::Sigmoid
                                                                : Task::Activation::Softmax;
}

} // namespace

void poolForHead(Checkpoint &checkpoint, uint32_t pooling) {
  const bool takesMean = pooling == INGOT_POOLING_MEAN;
  if (!takesMean && pooling != INGOT_POOLING_FIRST && pooling != INGOT_POOLING_LAST)
    fail("a Dense module is implemented only after pooling the mean, the first token or the last");
  if (takesMean && !checkpoint.task.poolsPrompt)
    fail("a Dense module after a mean that leaves out the prompt is not implemented");
  checkpoint.config.head.takesMean = takesMean;
  // The model's running mean is that of the whole text at its last token.
  checkpoint.task.pooling = takesMean ? uint32_t{INGOT_POOLING_LAST} : pooling;
}

std::vector<std::string> numberedLabels(int64_t count) {
  std::vector<std::string> labels;
  labels.reserve(count);
  for (int64_t id = 0; id < count; ++id)
    labels.push_back(concat("LABEL_", id));
  return labels;
}

std::vector<std::string> readLabels(const JsonValue &config) {
  const JsonValue names = config["id2label"];
  if (!names)
    return numberedLabels(config["num_labels"].count(limits::MaxLayerWidth, 2));
  std::vector<std::string> labels(names.keys().size());
  if (labels.empty() || std::ssize(labels) > limits::MaxLayerWidth)
    names.refuse("must have from 1 to ", limits::MaxLayerWidth, " labels");
  for (size_t id = 0; id < labels.size(); ++id) {
    const JsonValue name = names[std::to_string(id)];
    labels[id] = name.number() ? concat(*name.number()) : name.string();
  }
  return labels;
}

void makeClassifier(Checkpoint &checkpoint, const Family &family, std::vector<std::string> labels,
                    const JsonValue &config) {
  Task &task = checkpoint.task;
  checkpoint.config.head = {.kind = Head::Kind::Classifier, .labels = std::ssize(labels)};
  task.purpose = Task::Purpose::Classify;
  task.activation = activationOf(config, labels.size());
  task.labels = std::move(labels);
  poolForHead(checkpoint, family.classifierPooling());
  if (task.pooling != INGOT_POOLING_LAST || checkpoint.config.head.takesMean)
    return;
  const JsonValue padding =
      config["pad_token_id"] ? config["pad_token_id"] : config["text_config"]["pad_token_id"];
  if (padding && !checkpoint.config.isEncoder)
    task.paddingId = static_cast<int32_t>(padding.integer(-1, INT32_MAX));
}

void makeEmbedder(Checkpoint &checkpoint) {
  checkpoint.config.head.kind = Head::Kind::Embedding;
  checkpoint.task.purpose = Task::Purpose::Embed;
}

void assumeMeanPooling(Checkpoint &checkpoint) {
  checkpoint.task.pooling = INGOT_POOLING_MEAN;
  checkpoint.notices.emplace_back("the checkpoint does not say how to pool; an embedding will be "
                                  "the mean of a text's hidden states, at length 1");
}

} // namespace ingot
