#include "compiler/frontend/checkpoint/Gguf.h"

#include "compiler/frontend/checkpoint/GgufText.h"
#include "compiler/frontend/families/Families.h"

#include "compiler/frontend/checkpoint/Heads.h"
#include <array>

namespace ingot {
namespace {

/// By the value of "pooling_type". The first means that the model names none.
constexpr std::array Poolings = {INGOT_POOLING_LAST, INGOT_POOLING_MEAN, INGOT_POOLING_FIRST,
                                 INGOT_POOLING_LAST};
/// The value that a reranker has.
constexpr int64_t RankPooling = 4;

/// The family has counted the labels, if the file holds all of a classifier that it knows.
void readClassifier(Checkpoint &checkpoint, const Family &family, const GgufFile &file,
                    const std::string &architecture) {
  const int64_t count = checkpoint.config.head.labels;
  if (count == 0)
    fail(file.origin(), ": this is a reranker or a classifier, and the file does not hold all that "
                        "its scores depend on; use the Hugging Face folder");
  std::vector<std::string> labels = file.strings(architecture + ".classifier.output_labels");
  makeClassifier(checkpoint, family, std::ssize(labels) == count ? labels : numberedLabels(count),
                 {});
}

void readHead(Checkpoint &checkpoint, const Family &family, const GgufFile &file,
              const GgufKeys &keys, const std::string &architecture) {
  const int64_t type = keys.count("pooling_type", 0, RankPooling, 0);
  if (type == RankPooling || file.tensors.contains("cls.output.weight")) {
    readClassifier(checkpoint, family, file, architecture);
    return;
  }
  checkpoint.task.pooling = Poolings[type];
  if (checkpoint.config.isEncoder) {
    makeEmbedder(checkpoint);
    if (type == 0)
      assumeMeanPooling(checkpoint);
    if (!checkpoint.config.head.projections.empty())
      poolForHead(checkpoint, checkpoint.task.pooling);
  } else if (type != 0 && !file.tensors.contains("output.weight")) {
    // The file does not say whether its embedding was ever trained to serve as a head.
    makeEmbedder(checkpoint);
    checkpoint.notices.emplace_back("the checkpoint has no head, so the model will write no text");
  }
}

} // namespace

Checkpoint readGguf(std::span<const SharedFile> files, bool wantsTokenizer) {
  GgufFile file(files.front());
  if (const int64_t parts = file.integer("split.count").value_or(0);
      std::max<int64_t>(parts, 1) != std::ssize(files))
    file.refuse("split.count", "is ", parts, ", but the file names show ", files.size(),
                " part(s)");
  for (const SharedFile &part : files.subspan(1))
    file.tensors.merge(GgufFile(part).tensors);
  if (file.string("general.type") == "adapter")
    fail(file.origin(), ": this is a LoRA adapter; merge it into its base model with llama.cpp's "
                        "llama-export-lora");

  const std::string architecture = file.string("general.architecture").value_or("");
  const FamilyEntry &entry = findGgufFamily(architecture, file.origin());
  const std::shared_ptr<Family> family = entry.make();
  Checkpoint checkpoint;
  GgufKeys keys(file, architecture, checkpoint.notices);
  checkpoint.config = family->readGguf(keys);
  checkpoint.config.family = entry.modelTypes.empty() ? architecture : entry.modelTypes.front();
  readHead(checkpoint, *family, file, keys, architecture);
  keys.refuseUnread(checkpoint.config);
  completeModel(checkpoint, family,
                {checkpoint, std::move(file.tensors), Naming::Gguf, file.origin(), file.origin(),
                 checkpoint.notices});

  readGgufText(checkpoint, file, wantsTokenizer);
  return checkpoint;
}

} // namespace ingot
