#include "runtime/engine/TextInput.h"

#include "runtime/support/Failures.h"
#include "runtime/support/Spelling.h"
#include "runtime/text/encode/Unicode.h"

#include "runtime/support/Text.h"
#include <algorithm>

namespace ingot {
namespace {

/// Drops `excess` tokens as `tokenizers` does with "longest_first": from the longer text until both
/// are as long, and then from both.
void shorten(std::array<std::vector<int32_t>, 2> &texts, size_t excess) {
  const size_t room = texts[0].size() + texts[1].size() - excess;
  const size_t shorter = texts[0].size() > texts[1].size() ? 1 : 0;
  texts[shorter].resize(std::min(texts[shorter].size(), room / 2));
  texts[1 - shorter].resize(room - texts[shorter].size());
}

} // namespace

TextFramer::TextFramer(const ModelShape &shape, Tokenizer tokenizer, std::string_view chatTemplate)
    : shape(shape), tokenizer(std::move(tokenizer)) {
  if (shape.task.pairsAsChat)
    pairTemplate.emplace(chatTemplate, this->tokenizer);
}

const std::string &TextFramer::promptOf(const TextOptions &options) const {
  const Task &task = shape.task;
  if (!options.promptName)
    return task.defaultPrompt;
  const auto found = task.prompts.find(*options.promptName);
  if (found != task.prompts.end())
    return found->second;
  const auto nameOf = [](const auto &prompt) { return prompt.first; };
  failAs<InvalidArgument>("the model has no prompt named ", quote(*options.promptName), "; it has ",
                          task.prompts.empty() ? "none" : listed(task.prompts, nameOf));
}

std::vector<int32_t> TextFramer::encode(std::string_view text) const {
  const bool lowers = shape.task.lowersCase && !tokenizer.lowersCase();
  return tokenizer.encode(lowers ? unicode::toLower(text) : std::string(text),
                          {.addBos = false, .parseSpecial = true});
}

TextInput TextFramer::fill(const Frame &frame, const Texts &texts) const {
  const std::vector<int32_t> opening = tokenizer.encode("");
  TextInput input;
  for (const auto [id, type] : frame) {
    if (id == FramePiece::First || id == FramePiece::Second)
      std::ranges::copy(texts[id == FramePiece::First ? 0 : 1], std::back_inserter(input.ids));
    else if (id != FramePiece::Opening)
      input.ids.push_back(id);
    else if (!opening.empty() && (texts[0].empty() || texts[0].front() != opening.front()))
      input.ids.push_back(opening.front());
    input.types.resize(input.ids.size(), type);
  }
  return input;
}

TextInput TextFramer::fillChat(const std::string &prompt, std::string_view query,
                               std::string_view document) const {
  std::vector<ChatMessage> messages = {{"query", std::string(query)},
                                       {"document", std::string(document)}};
  if (!prompt.empty())
    messages.insert(messages.begin(), {"system", prompt});
  return {.ids = pairTemplate->encode(messages, shape.task.addsGenerationPrompt)};
}

TextInput TextFramer::frame(std::string_view first, std::optional<std::string_view> second,
                            const TextOptions &options) const {
  const Task &task = shape.task;
  const std::string &prompt = promptOf(options);
  const bool asChat = second && pairTemplate;
  if (!second && pairTemplate)
    failAs<Unsupported>("this model scores a query with a document, and no single text");
  if (second && !asChat && task.frames.pair.empty())
    failAs<Unsupported>("this model's tokenizer does not say how to join two texts");
  const Frame &frame = second ? task.frames.pair : task.frames.single;
  Texts texts = asChat ? Texts{tokenizer.encode(first, {.addBos = false}),
                               tokenizer.encode(*second, {.addBos = false})}
                       : Texts{encode(prompt + std::string(first)), encode(second.value_or(""))};
  TextInput input = asChat ? fillChat(prompt, first, *second) : fill(frame, texts);

  const uint32_t asked = options.maxTokens != 0 ? options.maxTokens : task.maxTokens;
  const uint32_t limit = std::min(shape.contextLength, asked != 0 ? asked : UINT32_MAX);
  const size_t whole = input.ids.size();
  if (whole > limit && !options.truncates.value_or(task.maxTokens != 0))
    failAs<TooLong>("the text has ", whole, " tokens, but the model takes ", limit,
                    "; ask for truncation to have it cut");
  // A chat's tokens may part in another way once it is cut, so it can take several rounds.
  while (input.ids.size() > limit) {
    const size_t excess = input.ids.size() - limit;
    if (excess >= texts[0].size() + texts[1].size())
      failAs<TooLong>("a limit of ", limit, " tokens leaves no room for the text");
    shorten(texts, excess);
    input = asChat ? fillChat(prompt, tokenizer.decode(texts[0]), tokenizer.decode(texts[1]))
                   : fill(frame, texts);
  }
  input.cut = whole - input.ids.size();

  if (!task.poolsPrompt && !prompt.empty()) {
    // As sentence-transformers counts it: the prompt as a text of its own, less a closing token.
    const std::vector<int32_t> own = fill(task.frames.single, {encode(prompt)}).ids;
    input.unpooled = own.size() - (!own.empty() && tokenizer.isControl(own.back()) ? 1 : 0);
  }
  return input;
}

} // namespace ingot
