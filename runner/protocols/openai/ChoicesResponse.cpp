// The answers of /v1/completions and /v1/chat/completions.
#include "runner/protocols/openai/OpenAi.h"

#include <algorithm>
#include <ctime>

namespace ingot::serve {
namespace {

const char *finishReasonOf(Ending ending) {
  switch (ending) {
  case Ending::None:
    return "null";
  case Ending::Calls:
    return R"("tool_calls")";
  case Ending::Length:
    return R"("length")";
  default:
    return R"("stop")";
  }
}

std::string logprobOf(const TokenScore &score) {
  return score.logprob ? Json(*score.logprob).dump() : "null";
}

/// Writes the items with commas between them.
template <typename Items, typename Write>
void writeEach(Output &out, const Items &items, Write write) {
  std::string_view separator;
  for (const auto &item : items) {
    out << std::exchange(separator, ",");
    write(item);
  }
}

/// As a JSON string. Part of a character is "bytes:\xe2\x80", so that such tokens stay distinct.
std::string spellingOf(const IngotModel &model, int32_t token) {
  const std::string_view bytes = runner::bytesOf(model, token);
  if (isUtf8(bytes))
    return literal(bytes);
  constexpr std::string_view Digits = "0123456789abcdef";
  std::string spelled = "bytes:";
  for (const unsigned char byte : bytes)
    spelled += {'\\', 'x', Digits[byte / 16], Digits[byte % 16]};
  return literal(spelled);
}

std::string openingOf(const Completion &completion, const ServedModel &served) {
  const std::string id = randomId(completion.isChat ? "chatcmpl-" : "cmpl-");
  const char *chatKind = completion.stream ? "chat.completion.chunk" : "chat.completion";
  return concat(completion.stream ? "data: " : "", R"({"id":)", literal(id), R"(,"object":)",
                literal(completion.isChat ? chatKind : "text_completion"), R"(,"created":)",
                std::time(nullptr), R"(,"model":)", literal(served.name), R"(,"choices":[)");
}

class ChoicesResponse : public Response {
public:
  ChoicesResponse(const Completion &completion, const ServedModel &served, Output &out,
                  bool streamsUsage)
      : completion(completion), model(served.model), out(out), streamsUsage(streamsUsage),
        opening(openingOf(completion, served)) {}

  void whole(std::span<const Delta> choices, const Usage &usage) override {
    out << opening;
    size_t index = 0;
    writeEach(out, choices, [&](const Delta &choice) { writeChoice(index++, choice, true); });
    writeEnd(&usage);
  }

  void firstEvents() override {
    for (size_t choice = 0; choice < completion.choices() && completion.isChat; ++choice) {
      out << opening;
      writeChoice(choice, {}, true);
      writeEnd(nullptr);
    }
  }

  void deltaEvent(size_t choice, const Delta &delta) override {
    out << opening;
    writeChoice(choice, delta, false);
    writeEnd(nullptr);
  }

  void lastEvents(const Usage &usage) override {
    if (streamsUsage) {
      out << opening;
      writeEnd(&usage);
    }
    out << "data: [DONE]\n\n";
  }

  void fail(const Refusal &refusal) override {
    out << concat("data: ", openAi().errorJson(refusal), "\n\n");
  }

private:
  void writeChoice(size_t index, const Delta &delta, bool isFirst) {
    out << R"({"index":)" << index << ",";
    if (completion.isChat)
      writeMessage(delta, isFirst);
    else
      out << R"("text":)" << literal(delta.joined(INGOT_PART_TEXT));
    out << R"(,"logprobs":)";
    if (!completion.topLogprobs)
      out << "null";
    else if (completion.isChat)
      writeChatLogprobs(delta.tokens);
    else
      writeTextLogprobs(delta.tokens);
    out << R"(,"finish_reason":)" << finishReasonOf(delta.ending) << "}";
  }

  void writeMessage(const Delta &delta, bool isFirst) {
    std::string_view separator;
    const auto member = [&](std::string_view key) -> Output & {
      return out << std::exchange(separator, ",") << "\"" << key << "\":";
    };
    std::vector<const Part *> calls;
    for (const Part &part : delta.parts)
      if (part.isOfCall())
        calls.push_back(&part);

    out << (completion.stream ? R"("delta":{)" : R"("message":{"refusal":null,)");
    if (isFirst)
      member("role") << R"("assistant")";
    if (const std::string reasoning = delta.joined(INGOT_PART_REASONING); !reasoning.empty())
      member("reasoning_content") << literal(reasoning);
    if (const std::string text = delta.joined(INGOT_PART_TEXT); isFirst || !text.empty())
      member("content") << (text.empty() && !calls.empty() ? "null" : literal(text));
    if (!calls.empty()) {
      member("tool_calls") << "[";
      writeEach(out, calls, [&](const Part *call) { writeCall(*call); });
      out << "]";
    }
    out << "}";
  }

  void writeCall(const Part &call) {
    out << "{";
    if (completion.stream)
      out << R"("index":)" << call.callIndex << ",";
    if (call.kind == INGOT_PART_CALL)
      out << R"("id":)" << literal(call.callId) << R"(,"type":"function","function":{"name":)"
          << literal(call.name) << ",";
    else
      out << R"("function":{)";
    out << R"("arguments":)" << literal(call.text) << "}}";
  }

  void writeEnd(const Usage *usage) {
    out << "]";
    if (usage)
      out << R"(,"usage":{"prompt_tokens":)" << usage->promptTokens << R"(,"completion_tokens":)"
          << usage->newTokens << R"(,"total_tokens":)" << usage->promptTokens + usage->newTokens
          << R"(,"prompt_tokens_details":{"cached_tokens":)" << usage->reusedTokens
          << R"(},"completion_tokens_details":{"reasoning_tokens":)" << usage->reasoningTokens
          << "}}";
    else if (streamsUsage)
      out << R"(,"usage":null)";
    out << (completion.stream ? "}\n\n" : "}");
  }

  void writeChatLogprobs(std::span<const ScoredToken> tokens) {
    const auto openEntry = [&](const TokenScore &score) {
      out << R"({"token":)" << spellingOf(model, score.token) << R"(,"logprob":)"
          << logprobOf(score) << R"(,"bytes":[)";
      writeEach(out, runner::bytesOf(model, score.token),
                [&](uint8_t byte) { out << size_t{byte}; });
      out << "]";
    };
    out << R"({"refusal":null,"content":[)";
    writeEach(out, tokens, [&](const ScoredToken &token) {
      openEntry(token);
      out << R"(,"top_logprobs":[)";
      writeEach(out, token.likeliest, [&](const TokenScore &other) {
        openEntry(other);
        out << "}";
      });
      out << "]}";
    });
    out << "]}";
  }

  void writeTextLogprobs(std::span<const ScoredToken> tokens) {
    out << R"({"tokens":[)";
    writeEach(out, tokens,
              [&](const ScoredToken &token) { out << spellingOf(model, token.token); });
    out << R"(],"token_logprobs":[)";
    writeEach(out, tokens, [&](const ScoredToken &token) { out << logprobOf(token); });
    out << R"(],"text_offset":[)";
    writeEach(out, tokens, [&](const ScoredToken &token) { out << token.offset; });
    out << R"(],"top_logprobs":[)";
    writeEach(out, tokens, [&](const ScoredToken &token) {
      if (!token.logprob) {
        out << "null";
        return;
      }
      // Two tokens may be spelled alike, and then the likelier keeps the key.
      std::vector<std::string> keys;
      const auto writeOnce = [&](const TokenScore &score) {
        std::string key = spellingOf(model, score.token);
        if (std::ranges::count(keys, key) != 0)
          return;
        out << (keys.empty() ? "{" : ",") << key << ":" << logprobOf(score);
        keys.push_back(std::move(key));
      };
      std::ranges::for_each(token.likeliest, writeOnce);
      writeOnce(token);
      out << "}";
    });
    out << "]}";
  }

  const Completion &completion;
  const IngotModel &model;
  Output &out;
  bool streamsUsage;
  /// What the answer, or each event, begins with: all up to the first choice.
  std::string opening;
};

} // namespace

std::unique_ptr<Response> makeChoicesResponse(const Completion &completion,
                                              const ServedModel &served, Output &out,
                                              bool streamsUsage) {
  return std::make_unique<ChoicesResponse>(completion, served, out, streamsUsage);
}

} // namespace ingot::serve
