#include "runner/request/Prompts.h"

namespace ingot::serve {
namespace {

using namespace runner;

/// A text longer than a few of these is first measured piece by piece.
constexpr size_t PieceBytes = size_t{64} << 10;

[[noreturn]] void refuseAsTooLong(const std::string &tokens, const std::string &field,
                                  const ServedModel &served) {
  throw Refusal(400,
                concat("the prompt's ", tokens, " exceed this server's maximum context length of ",
                       served.maxTokens, " tokens"),
                field, "context_length_exceeded");
}

/// Tokenizing takes many times a text's size in memory. So one that is far too long is found out
/// first, and its client hears of the context and not of the memory.
class LengthCheck {
public:
  LengthCheck(const ServedModel &served, const std::string &field) : served(served), field(field) {}

  void add(std::string_view text) {
    bytes += text.size();
    while (bytes > 4 * PieceBytes && !text.empty()) {
      size_t cut = std::min(text.size(), PieceBytes);
      while (cut < text.size() && (text[cut] & 0xC0) == 0x80)
        --cut;
      tokens += tokenizePrompt(served.model, text.substr(0, cut)).size();
      text.remove_prefix(cut);
      // The margin covers the tokens that the cuts add, and text that a template leaves out.
      if (tokens > 2 * size_t{served.maxTokens} + PieceBytes)
        refuseAsTooLong(concat("more than ", tokens / 2, " tokens"), field, served);
    }
  }

private:
  const ServedModel &served;
  const std::string &field;
  size_t bytes = 0;
  size_t tokens = 0;
};

void checkLength(const IngotChat &chat, const ServedModel &served, const std::string &field) {
  LengthCheck length(served, field);
  for (size_t index = 0;; ++index) {
    IngotMessage message{.size = sizeof message};
    check(ingot_chat_message(&chat, index, &message));
    if (!message.role)
      return;
    length.add({message.content, message.content_size});
  }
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
  if (request.continueField.empty())
    return;
  options.flags |= INGOT_CHAT_CONTINUE;
  apply(request.continueField.c_str());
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

std::optional<std::vector<int32_t>> idsIn(const Json &given, const ServedModel &served) {
  const auto isId = [&](const Json &id) {
    return Fields::isWholeWithin(id, 0, served.info.vocab_size - 1);
  };
  if (!given.is_array() || !std::ranges::all_of(listOf(given), isId))
    return std::nullopt;
  return given.get<std::vector<int32_t>>();
}

void addPrompt(const Json &given, const ServedModel &served, Completion &completion) {
  const std::string &field = completion.promptField;
  Prompt &prompt = completion.prompts.emplace_back();
  if (const auto *text = given.get_ptr<const std::string *>()) {
    prompt.tokens = blaming(field, [&] {
      LengthCheck(served, field).add(*text);
      return tokenizePrompt(served.model, *text);
    });
    if (completion.echo)
      prompt.text = *text;
  } else if (auto ids = idsIn(given, served)) {
    prompt.tokens = std::move(*ids);
  } else {
    refuse(field, "must be a string, a list of token ids from 0 to ", served.info.vocab_size - 1,
           ", or a list of those");
  }
}

void addGap(std::string_view prefix, std::string_view suffix, std::span<const IngotFile> files,
            const std::string &field, const ServedModel &served, Completion &completion) {
  completion.replyFlags |= INGOT_REPLY_INFILL;
  completion.prompts.push_back({blaming(field, [&] {
    LengthCheck length(served, completion.promptField);
    length.add(prefix);
    length.add(suffix);
    for (const IngotFile &file : files)
      length.add({file.text.data, file.text.size});
    const IngotString before{prefix.data(), prefix.size()};
    const IngotString after{suffix.data(), suffix.size()};
    return idsOf(create(ingot_tokens_destroy, ingot_tokenize_infill, &served.model, &before, &after,
                        files.data(), files.size()));
  })});
}

void addChat(const ChatRequest &request, const ServedModel &served, Completion &completion) {
  const std::string &field = completion.promptField;
  completion.isChat = true;
  completion.schemaField = request.schemaField;
  completion.chat =
      blaming(field, [&] { return create(ingot_chat_destroy, ingot_chat_create, &served.model); });
  configure(*completion.chat, request);
  addMessages(*completion.chat, request, field);
  Handle<IngotTokens> prompt = blaming(field, [&] {
    checkLength(*completion.chat, served, field);
    IngotTokens *tokens = nullptr;
    const IngotStatus status = ingot_chat_render(completion.chat.get(), &tokens);
    if (status == INGOT_UNSUPPORTED && !request.tools.empty())
      refuse("tools", "cannot be used: ", ingot_last_error());
    check(status);
    return Handle<IngotTokens>(tokens, ingot_tokens_destroy);
  });
  completion.prompts.push_back({.tokens = idsOf(prompt), .input = std::move(prompt)});
}

void fitPrompts(uint32_t wanted, const ServedModel &served, Completion &completion) {
  for (Prompt &prompt : completion.prompts) {
    const size_t length = prompt.tokens.size();
    if (length == 0)
      refuse(completion.promptField, "must have at least one token");
    const size_t least = wanted == 0 ? 0 : 1;
    if (length + least > served.maxTokens)
      refuseAsTooLong(concat(length, " tokens and ", least, " for the completion"),
                      completion.promptField, served);
    prompt.newTokens = std::min<uint32_t>(served.maxTokens - length, wanted);
  }
}

void prepareReplies(const ServedModel &served, Completion &completion) {
  const std::string &schema = completion.schema;
  blaming(completion.schemaField.empty() ? "tools" : completion.schemaField, [&] {
    // The model keeps compiled grammars for all requests, within a limit of its own.
    const Meter paused(nullptr);
    if (completion.isChat)
      completion.grammar =
          create(ingot_grammar_destroy, ingot_grammar_from_chat, completion.chat.get());
    else if (!completion.schemaField.empty())
      completion.grammar = create(ingot_grammar_destroy, ingot_grammar_from_schema, &served.model,
                                  orNull(schema), schema.size());
  });
  completion.sampling.grammar = completion.grammar.get();
  for (size_t choice = 0; choice < completion.choices(); ++choice)
    completion.parsers.push_back(createReply(served.model, completion.chat.get(),
                                             completion.promptOf(choice).tokens, completion.stops,
                                             completion.replyFlags));
  completion.chat.reset();
}

} // namespace ingot::serve
