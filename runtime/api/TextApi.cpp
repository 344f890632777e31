#include "runtime/api/Boundary.h"
#include "runtime/text/ChatTemplate.h"

using namespace ingot;
using namespace ingot::api;

struct IngotTokens {
  std::vector<int32_t> ids;
};

struct IngotDecoder {
  std::shared_ptr<const Model> model;
  StreamDecoder stream;
  std::string text;
};

struct IngotChat {
  std::shared_ptr<const Model> model;
  ChatTemplate format;
  std::vector<ChatMessage> messages;
};

namespace {

template <typename Decode>
IngotStatus decodeInto(IngotDecoder *decoder, const char **text, size_t *textSize, Decode decode) {
  return guarded([&] {
    IngotDecoder &state = required(decoder, "decoder");
    const char *&data = required(text, "text");
    size_t &size = required(textSize, "text_size");
    state.text = decode(state.stream);
    data = state.text.c_str();
    size = state.text.size();
  });
}

/// Returns false if there is only one turn.
bool dropOldestTurn(std::vector<ChatMessage> &messages) {
  const auto isUser = [](const ChatMessage &message) { return message.role == "user"; };
  const auto oldest = std::ranges::find_if(messages, isUser);
  if (oldest == messages.end())
    return false;
  const auto next = std::find_if(oldest + 1, messages.end(), isUser);
  if (next == messages.end())
    return false;
  messages.erase(oldest, next);
  return true;
}

} // namespace

const int32_t *ingot_tokens_data(const IngotTokens *tokens) {
  return tokens ? tokens->ids.data() : nullptr;
}

size_t ingot_tokens_count(const IngotTokens *tokens) { return tokens ? tokens->ids.size() : 0; }

void ingot_tokens_destroy(IngotTokens *tokens) { delete tokens; }

IngotStatus ingot_tokenize(const IngotModel *model, const char *text, size_t text_size,
                           uint32_t flags, IngotTokens **tokens) {
  return guarded([&] {
    const Tokenizer &tokenizer = required(model, "model").shared->requireTokenizer();
    IngotTokens *&result = required(tokens, "tokens");
    if (const uint32_t unknown = flags & ~(INGOT_TOKENIZE_ADD_BOS | INGOT_TOKENIZE_PARSE_SPECIAL))
      fail("this version of Ingot does not know the tokenizer flags ", unknown);
    const EncodeOptions options{.addBos = (flags & INGOT_TOKENIZE_ADD_BOS) != 0,
                                .parseSpecial = (flags & INGOT_TOKENIZE_PARSE_SPECIAL) != 0};
    result = new IngotTokens{tokenizer.encode(textOf(text, text_size, "text"), options)};
  });
}

IngotStatus ingot_token_bytes(const IngotModel *model, int32_t token, const char **bytes,
                              size_t *bytes_size) {
  return guarded([&] {
    const std::string_view piece = required(model, "model").shared->requireTokenizer().piece(token);
    const char *&data = required(bytes, "bytes");
    required(bytes_size, "bytes_size") = piece.size();
    data = piece.empty() ? "" : piece.data();
  });
}

IngotStatus ingot_decoder_create(const IngotModel *model, IngotDecoder **decoder) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotDecoder *&result = required(decoder, "decoder");
    result = new IngotDecoder{shared, StreamDecoder(shared->requireTokenizer())};
  });
}

void ingot_decoder_destroy(IngotDecoder *decoder) { delete decoder; }

IngotStatus ingot_decoder_push(IngotDecoder *decoder, int32_t token, const char **text,
                               size_t *text_size) {
  return decodeInto(decoder, text, text_size,
                    [&](StreamDecoder &stream) { return stream.push(token); });
}

IngotStatus ingot_decoder_finish(IngotDecoder *decoder, const char **text, size_t *text_size) {
  return decodeInto(decoder, text, text_size,
                    [](StreamDecoder &stream) { return stream.finish(); });
}

IngotStatus ingot_chat_create(const IngotModel *model, IngotChat **chat) {
  return guarded([&] {
    const auto &shared = required(model, "model").shared;
    IngotChat *&result = required(chat, "chat");
    result =
        new IngotChat{shared, ChatTemplate(shared->parts.chatTemplate, shared->requireTokenizer())};
  });
}

void ingot_chat_destroy(IngotChat *chat) { delete chat; }

IngotStatus ingot_chat_add(IngotChat *chat, const char *role, const char *content,
                           size_t content_size) {
  return guarded([&] {
    const std::string name = &required(role, "role");
    if (name != "system" && name != "user" && name != "assistant")
      fail("a message's role must be system, user or assistant, not '", name, "'");
    required(chat, "chat")
        .messages.push_back({name, std::string(textOf(content, content_size, "content"))});
  });
}

IngotStatus ingot_chat_render(const IngotChat *chat, IngotTokens **tokens) {
  return guarded([&] {
    const IngotChat &state = required(chat, "chat");
    IngotTokens *&result = required(tokens, "tokens");
    result = new IngotTokens{state.format.encode(state.messages)};
  });
}

IngotStatus ingot_chat_trim(IngotChat *chat, size_t max_tokens, size_t *dropped_turns) {
  return guarded([&] {
    IngotChat &state = required(chat, "chat");
    size_t &result = required(dropped_turns, "dropped_turns");
    std::vector<ChatMessage> kept = state.messages;
    size_t dropped = 0;
    while (state.format.encode(kept).size() > max_tokens && dropOldestTurn(kept))
      ++dropped;
    state.messages = std::move(kept);
    result = dropped;
  });
}
