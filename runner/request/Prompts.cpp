#include "runner/request/Prompts.h"

#include "runner/Api.h"
#include "runtime/support/Limits.h"

namespace ingot::serve {
namespace {

using namespace runner;

/// OpenAI's default for /v1/completions.
constexpr uint32_t DefaultTextTokens = 16;
/// The most memory that rendering and tokenizing take, for each byte of text and for each message.
constexpr size_t WorkPerByte = 50;
constexpr size_t WorkPerMessage = 4096;
/// What the library takes for a value of JSON, less its text.
constexpr size_t ValueBytes = 256;
/// A text longer than a few of these is first measured piece by piece.
constexpr size_t PieceBytes = size_t{64} << 10;

std::string keyOf(const Completion &completion) {
  if (completion.protocol == Protocol::Responses)
    return "input";
  return completion.isChat() ? "messages" : "prompt";
}

[[noreturn]] void refuseAsTooLong(const std::string &tokens, const std::string &key,
                                  const ServedModel &served) {
  throw Refusal(400,
                concat("the prompt's ", tokens, " exceed this server's maximum context length of ",
                       served.maxTokens, " tokens"),
                key, "context_length_exceeded");
}

class PromptReader {
public:
  PromptReader(const ServedModel &served, Account &account, const Completion &completion)
      : served(served), account(account), completion(completion) {}

  Prompt read(const Json &given) {
    Prompt prompt{};
    if (given.is_string()) {
      const auto &text = given.get_ref<const std::string &>();
      const Charge work(account, workFor({text}));
      prompt.tokens = tokenizePrompt(served.model, text);
      if (completion.echo)
        prompt.text = text;
    } else {
      prompt.tokens = readIds(given);
    }
    account.take(prompt.tokens.capacity() * sizeof(int32_t) + prompt.textBytes());
    return prompt;
  }

  /// The memory for tokenizing these. What is far too long is refused without spending that.
  size_t workFor(const std::vector<std::string_view> &texts) {
    size_t bytes = 0;
    for (const std::string_view text : texts)
      bytes += text.size();
    if (bytes > 4 * PieceBytes)
      refuseIfFarTooLong(texts);
    return bytes * WorkPerByte;
  }

private:
  void refuseIfFarTooLong(const std::vector<std::string_view> &texts) {
    const Charge work(account, PieceBytes * WorkPerByte);
    size_t tokens = 0;
    for (std::string_view rest : texts) {
      while (!rest.empty()) {
        size_t cut = std::min(rest.size(), PieceBytes);
        while (cut < rest.size() && (rest[cut] & 0xC0) == 0x80)
          --cut;
        tokens += tokenizePrompt(served.model, rest.substr(0, cut)).size();
        rest.remove_prefix(cut);
        // The margin covers the tokens that the cuts add, and text that a template leaves out.
        if (tokens > 2 * size_t{served.maxTokens} + PieceBytes)
          refuseAsTooLong(concat("more than ", tokens / 2, " tokens"), keyOf(completion), served);
      }
    }
  }

  std::vector<int32_t> readIds(const Json &given) const {
    const auto isId = [&](const Json &id) {
      return Fields::isWholeWithin(id, 0, served.vocabSize - 1);
    };
    if (!given.is_array() || !std::ranges::all_of(listOf(given), isId))
      refuse("prompt", "must be a string, a list of token ids from 0 to ", served.vocabSize - 1,
             ", or a list of those");
    return given.get<std::vector<int32_t>>();
  }

  const ServedModel &served;
  Account &account;
  const Completion &completion;
};

/// The memory for the tree of values that the library makes of this JSON.
size_t treeBytes(std::string_view json) {
  const auto startsValue = [](char byte) {
    return std::string_view(",:[{").find(byte) != std::string_view::npos;
  };
  return 2 * json.size() + ValueBytes * std::ranges::count_if(json, startsValue);
}

/// The options are given one more at a time, so that a refusal names the right field.
void configure(IngotChat &chat, const ChatRequest &request) {
  IngotChatOptions options{.size = sizeof options, .tools = orNull(request.tools)};
  const auto apply = [&](const char *field) {
    blaming(field, [&] { check(ingot_chat_configure(&chat, &options)); });
  };
  apply("tools");
  options.flags = request.flags;
  options.required_tool = orNull(request.requiredTool);
  options.json_schema = orNull(request.schema);
  apply("tool_choice");
  options.reasoning_effort = orNull(request.effort);
  options.template_variables = orNull(request.variables);
  apply("chat_template_kwargs");
}

/// The library begins a refusal with the path of the field, in backquotes.
void addMessages(IngotChat &chat, const ChatRequest &request, const std::string &key) {
  const IngotStatus status =
      ingot_chat_add_json(&chat, request.messages.data(), request.messages.size());
  const std::string_view error = ingot_last_error();
  const size_t end = error.find("` ");
  if (status == INGOT_INVALID_ARGUMENT && error.starts_with("`messages[") &&
      end != std::string::npos) {
    std::string path(error.substr(1, end - 1));
    for (const auto &[ours, theirs] : request.sources)
      if (path.starts_with(ours))
        path.replace(0, ours.size(), theirs);
    refuse(path, error.substr(end + 2));
  }
  blaming(key, [&] { check(status); });
}

} // namespace

void readPrompts(Fields &fields, const ServedModel &served, Account &account,
                 Completion &completion) {
  const Json &given = fields.require("prompt");
  const bool isOne = given.is_array() && (given.empty() || given[0].is_number());
  const std::span<const Json> prompts = isOne ? std::span(&given, 1) : listOf(given);
  if (prompts.size() * completion.choicesPerPrompt > limits::MaxChoices)
    refuse("prompt", "asks for more than ", limits::MaxChoices, " choices");
  blaming("prompt", [&] {
    PromptReader reader(served, account, completion);
    for (const Json &prompt : prompts)
      completion.prompts.push_back(reader.read(prompt));
  });
}

void renderChat(const ChatRequest &request, const ServedModel &served, Account &account,
                Completion &completion) {
  const std::string key = keyOf(completion);
  // The chat keeps the tools and the messages as trees, and rendering makes more of those.
  const size_t keptTrees = treeBytes(request.tools) + treeBytes(request.variables);
  account.take(keptTrees + request.schema.size());
  Charge work(account, 2 * keptTrees + request.objects * WorkPerMessage);
  for (const std::string_view arguments : request.arguments)
    work.add(treeBytes(arguments));
  std::vector<std::string_view> texts = request.texts;
  texts.insert(texts.end(), {request.tools, request.variables, request.effort});
  const size_t textWork =
      blaming(key, [&] { return PromptReader(served, account, completion).workFor(texts); });
  // A tree has two bytes for each of its text, and a message one more.
  completion.chatBytes = 3 * request.messages.size() + request.values * ValueBytes;
  account.take(completion.chatBytes);
  work.add(textWork);

  completion.chat =
      blaming(key, [&] { return create(ingot_chat_destroy, ingot_chat_create, &served.model); });
  configure(*completion.chat, request);
  addMessages(*completion.chat, request, key);
  completion.prompts.push_back({blaming(key, [&] {
    IngotTokens *tokens = nullptr;
    const IngotStatus status = ingot_chat_render(completion.chat.get(), &tokens);
    if (status == INGOT_UNSUPPORTED && !request.tools.empty())
      refuse("tools", "cannot be used: ", ingot_last_error());
    check(status);
    return idsOf({tokens, ingot_tokens_destroy});
  })});
  account.take(completion.prompts[0].tokens.capacity() * sizeof(int32_t));
}

void fitPrompts(std::optional<uint32_t> wanted, const ServedModel &served, Completion &completion) {
  const std::string key = keyOf(completion);
  for (Prompt &prompt : completion.prompts) {
    const size_t length = prompt.tokens.size();
    if (length == 0)
      refuse(key, "must have at least one token");
    const size_t least = wanted == 0 ? 0 : 1;
    if (length + least > served.maxTokens)
      refuseAsTooLong(concat(length, " tokens and ", least, " for the completion"), key, served);
    const uint32_t room = served.maxTokens - length;
    prompt.newTokens =
        std::min(room, wanted.value_or(completion.isChat() ? room : DefaultTextTokens));
  }
}

} // namespace ingot::serve
