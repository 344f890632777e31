#include "compiler/frontend/checkpoint/TextAssets.h"

#include "compiler/frontend/files/ByteReader.h"
#include "compiler/frontend/files/JsonValue.h"
#include "runtime/text/Tokenizer.h"
#include "runtime/text/TokenizerCompiler.h"

#include <algorithm>

namespace ingot {
namespace {

/// As in transformers, files of templates come before those in a configuration.
void readChatTemplates(Checkpoint &checkpoint, const std::filesystem::path &folder) {
  if (const std::filesystem::path file = folder / "chat_template.jinja"; exists(file)) {
    checkpoint.chatTemplate = readTextFile(openModelFile(file)->path());
    if (const auto other = folder / "additional_chat_templates/tool_use.jinja"; exists(other))
      checkpoint.toolTemplate = readTextFile(openModelFile(other)->path());
    return;
  }
  JsonValue source = JsonValue::readIfPresent(folder / "tokenizer_config.json")["chat_template"];
  // Where a multimodal model's processor keeps it.
  if (!source)
    source = JsonValue::readIfPresent(folder / "chat_template.json")["chat_template"];
  if (!source.isList()) {
    checkpoint.chatTemplate = source.string("");
    return;
  }
  for (const JsonValue &named : source.elements())
    if (const std::string name = named["name"].string(); name == "default" || name == "tool_use")
      (name == "default" ? checkpoint.chatTemplate : checkpoint.toolTemplate) =
          named["template"].string();
  if (checkpoint.chatTemplate.empty())
    source.refuse("has no template named 'default'");
}

std::string compileOrAdvise(const std::filesystem::path &path, Frames &frames) {
  try {
    const JsonValue config = JsonValue::readIfPresent(path.parent_path() / "tokenizer_config.json");
    if (const JsonValue code = config["auto_map"])
      code.refuse("names a tokenizer with code of its own, which Ingot does not run");
    return compileTokenizerFile(path, &frames);
  } catch (const Error &error) {
    fail(error.what(),
         " (--tokenizer-path selects another; without any, a model runs on token ids)");
  }
}

void adoptTokenizer(Checkpoint &checkpoint, const std::filesystem::path &path, bool isNamed) {
  Frames frames;
  std::string blob = isNamed ? compileTokenizerFile(path, &frames) : compileOrAdvise(path, frames);
  try {
    Tokenizer(blob).checkBelongsTo(checkpoint.config.vocabSize, nullptr, path.string());
    for (const Frame &frame : {frames.single, frames.pair})
      for (const FramePiece piece : frame)
        if (piece.id >= checkpoint.config.vocabSize)
          fail(path.string(), " puts the token ", piece.id,
               " beside a text, which the model lacks");
    checkpoint.tokenizer = std::move(blob);
    // A GGUF file may know of an end token that this tokenizer leaves out.
    if (frames.single.back().id != FramePiece::First || checkpoint.task.frames == Frames())
      checkpoint.task.frames = std::move(frames);
  } catch (const Error &error) {
    // One folder often holds several models and the tokenizer of only some.
    if (isNamed)
      throw;
    checkpoint.notices.push_back(concat(error.what(), "; leaving it out"));
  }
}

} // namespace

void attachText(Checkpoint &checkpoint, const std::vector<std::filesystem::path> &folders,
                const std::filesystem::path &tokenizerPath) {
  const bool isSelfContained = !checkpoint.tokenizer.empty();
  if (!tokenizerPath.empty())
    adoptTokenizer(checkpoint, tokenizerPath, /*isNamed=*/true);
  for (const std::filesystem::path &folder : folders) {
    if (const auto found = findTokenizerFile(folder); found && checkpoint.tokenizer.empty())
      adoptTokenizer(checkpoint, *found, /*isNamed=*/false);
    if (checkpoint.chatTemplate.empty() && !isSelfContained)
      readChatTemplates(checkpoint, folder);
  }
  if (checkpoint.chatTemplate.empty() && !tokenizerPath.empty())
    readChatTemplates(checkpoint,
                      is_directory(tokenizerPath) ? tokenizerPath : tokenizerPath.parent_path());

  std::vector<int32_t> &ids = checkpoint.stopIds;
  if (!checkpoint.tokenizer.empty())
    std::ranges::copy(Tokenizer(checkpoint.tokenizer).stopIds(), std::back_inserter(ids));
  std::erase_if(ids, [&](int32_t id) { return id < 0 || id >= checkpoint.config.vocabSize; });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

} // namespace ingot
