#include "test/fuzz/Chats.h"

#include "runner/protocols/anthropic/Anthropic.h"
#include "runner/protocols/openai/ChatFields.h"
#include "runtime/reply/MessagesJson.h"
#include "runtime/reply/Reply.h"
#include "runtime/reply/ReplyForm.h"
#include "runtime/support/MappedFile.h"
#include "runtime/text/TokenizerCompiler.h"
#include "runtime/text/encode/Unicode.h"
#include "runtime/text/jinja/Json.h"

#include <filesystem>

namespace ingot::fuzz {
namespace {

using namespace reply;

/// Some markers are tokens of it, and the others are text.
Tokenizer vocabulary() {
  static const std::string Blob = [] {
    const std::string file = readTextFile("nemo.json");
    const std::string plain = compileTokenizer(file, "nemo.json");
    int32_t id = Tokenizer(plain).vocabSize();
    TokenizerOptions options;
    for (const char *marker : {"</think>", "<tool_call>", "[TOOL_CALLS]", "<|channel|>"})
      options.addedTokens.push_back({marker, id++, marker[0] == '['});
    return compileTokenizer(file, "nemo.json", options);
  }();
  return Tokenizer(Blob);
}

/// An empty one for each template in the working folder.
const std::vector<Conversation> &conversations() {
  static const std::vector<Conversation> All = [] {
    std::set<std::filesystem::path> paths;
    for (const auto &entry : std::filesystem::directory_iterator("templates"))
      paths.insert(entry.path());
    std::vector<Conversation> all;
    all.reserve(paths.size());
    for (const std::filesystem::path &path : paths)
      all.emplace_back(readTextFile(path), vocabulary());
    return all;
  }();
  return All;
}

std::vector<std::shared_ptr<const Syntax>> findSyntaxes() {
  std::vector<std::shared_ptr<const Syntax>> syntaxes;
  for (Conversation conversation : conversations()) {
    conversation.configure({.tools = parseTools(R"([{"type": "function", "function": {"name": "f",
      "parameters": {"properties": {"s": {"type": "string"}}}}}])")});
    conversation.add({.role = "user"});
    syntaxes.push_back(conversation.syntax());
  }
  return syntaxes;
}

void checkParts(Reply &reply, bool &hasCall) {
  while (const std::optional<Part> part = reply.take()) {
    hasCall = hasCall || part->kind == Part::Call;
    if (part->text.empty() || unicode::validPrefixSize(part->text) != part->text.size() ||
        (part->kind == Part::Arguments && !hasCall))
      throw std::logic_error("a wrong part: " + part->text);
  }
}

void render(const serve::ChatRequest &request, Conversation conversation) {
  conversation.configure(
      {.tools = parseTools(request.tools.empty() ? "[]" : request.tools),
       .choice =
           (request.flags & INGOT_CHAT_MUST_CALL) != 0 ? ToolChoice::Required : ToolChoice::Auto,
       .requiredTool = request.requiredTool,
       .continuesLast = !request.continueField.empty(),
       .variables = jinja::parseVariables(request.variables.empty() ? "{}" : request.variables,
                                          Origin::Outsider, ""),
       .reasoningEffort = request.effort});
  for (Message &message : parseMessages(request.messages))
    conversation.add(std::move(message));
  dumpMessages(conversation.messages());
  conversation.encode();
  formOfReply(conversation);
}

} // namespace

void readReply(std::string_view text) try {
  static const Tokenizer Vocabulary = vocabulary();
  static const std::vector<std::shared_ptr<const Syntax>> Syntaxes = findSyntaxes();
  const std::vector<int32_t> tokens =
      Vocabulary.encode(text, {.addBos = false, .parseSpecial = true});
  Reply reply(Vocabulary, {.syntax = Syntaxes[text.size() % Syntaxes.size()], .stops = {"éé"}});
  bool hasCall = false;
  for (const int32_t token : tokens) {
    reply.push(token);
    checkParts(reply, hasCall);
  }
  reply.finish();
  checkParts(reply, hasCall);
} catch (const Error &error) {
  throw std::logic_error(error.what());
}

void readChatRequest(std::string_view body) {
  const serve::JsonBody json(body);
  if (serve::Json::parse(json.spell(json.root())) != json.root())
    throw std::logic_error("the body is spelled differently");
  serve::Fields fields(json.root(), "");
  std::string repeated;
  const auto read = [&] {
    if (fields.find("input"))
      return readResponsesRequest(fields, json, repeated);
    return fields.find("system") ? readMessagesRequest(fields, json)
                                 : readChatRequest(fields, json);
  };
  render(read(), conversations()[body.size() % conversations().size()]);
}

} // namespace ingot::fuzz
