#include "compiler/frontend/checkpoint/Gguf.h"

#include "compiler/frontend/checkpoint/GgufText.h"
#include "compiler/frontend/families/Families.h"

#include <array>

namespace ingot {
namespace {

/// By the value of "pooling_type". The first means that the model names none.
constexpr std::array Poolings = {INGOT_POOLING_LAST, INGOT_POOLING_MEAN, INGOT_POOLING_FIRST,
                                 INGOT_POOLING_LAST};
/// The value that a reranker has.
constexpr int64_t RankPooling = 4;

void readPooling(Checkpoint &checkpoint, const GgufFile &file, const GgufKeys &keys) {
  const int64_t type = keys.count("pooling_type", 0, RankPooling, 0);
  if (type == RankPooling || file.tensors.contains("cls.output.weight"))
    fail(file.origin(), ": this is a reranker or a classifier; Ingot runs models that write or "
                        "embed text");
  checkpoint.embedding.pooling = Poolings[type];
  // The file does not say whether its embedding was ever trained to serve as a head.
  if (type != 0 && !file.tensors.contains("output.weight")) {
    checkpoint.embedding.lacksHead = true;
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
  readPooling(checkpoint, file, keys);
  checkpoint.config = family->readGguf(keys);
  checkpoint.config.family = entry.modelTypes.front();
  keys.refuseUnread(checkpoint.config);
  completeModel(checkpoint, family,
                {checkpoint, std::move(file.tensors), Naming::Gguf, file.origin(), file.origin(),
                 checkpoint.notices});

  readGgufText(checkpoint, file, wantsTokenizer);
  return checkpoint;
}

} // namespace ingot
