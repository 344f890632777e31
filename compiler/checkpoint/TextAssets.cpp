#include "compiler/checkpoint/TextAssets.h"

#include "compiler/checkpoint/JsonValue.h"
#include "compiler/checkpoint/ModelFile.h"

#include <algorithm>

namespace ingot {
namespace {

std::string readChatTemplate(const std::filesystem::path &folder) {
  if (const std::filesystem::path file = folder / "chat_template.jinja"; exists(file))
    return readTextFile(openModelFile(file)->path());
  const JsonValue source =
      JsonValue::readIfPresent(folder / "tokenizer_config.json")["chat_template"];
  if (!source.isList())
    return source.string("");
  for (const JsonValue &named : source.elements())
    if (named["name"].string() == "default")
      return named["template"].string();
  source.refuse("has no template named 'default'");
}

} // namespace

void attachText(Checkpoint &checkpoint, const std::filesystem::path &folder,
                const std::filesystem::path & /*tokenizerPath*/) {
  checkpoint.chatTemplate = readChatTemplate(folder);
  std::vector<int32_t> &ids = checkpoint.stopIds;
  std::erase_if(ids, [&](int32_t id) { return id < 0 || id >= checkpoint.config.vocabSize; });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

} // namespace ingot
