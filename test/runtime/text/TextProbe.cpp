// Answers requests, one JSON object a line, for the checks in test/full that compare this library
// with the reference implementations.
//
//   {"load": path} or {"gguf": fields}                       -> {"stops"}
//   {"text": s, "special": b}                                -> {"ids", "text"}
//   {"ids": [...]}                                           -> {"text"}
//   {"template": s, "messages": [...], "prompt": b}          -> {"ids", "text"}
//   {"template": s, "variables": JSON text}                  -> {"text"}
//   {"template": s, "tools": JSON text, "reply": s}          -> {"format", "calls"}
//
// A refusal is answered with {"error": message}.
#include "runtime/reply/Conversation.h"
#include "runtime/reply/MessagesJson.h"
#include "runtime/reply/Reply.h"
#include "runtime/support/Error.h"
#include "runtime/text/ChatTemplate.h"
#include "runtime/text/TokenizerCompiler.h"
#include "runtime/text/jinja/Json.h"

#include <iostream>
#include <nlohmann/json.hpp>

using namespace ingot;
using Json = nlohmann::json;

namespace {

GgufTokenizer ggufFrom(const Json &fields) {
  return {.model = fields.at("model"),
          .preTokenizer = fields.value("pre", ""),
          .tokens = fields.at("tokens"),
          .scores = fields.value("scores", std::vector<float>()),
          .types = fields.at("token_type"),
          .merges = fields.value("merges", std::vector<std::string>()),
          .bosId = fields.value("bos_token_id", -1),
          .eosId = fields.value("eos_token_id", -1),
          .architecture = fields.value("architecture", "")};
}

/// The names and arguments of the calls in a reply.
Json readCalls(const Json &request, const Tokenizer &tokenizer) {
  reply::Conversation conversation(request.at("template").get<std::string>(), tokenizer);
  conversation.configure({.tools = reply::parseTools(request.at("tools").get<std::string>())});
  conversation.add({.role = "user", .content = "Hi"});
  reply::Reply parsed(tokenizer, {.syntax = conversation.syntax()});
  for (const int32_t id : tokenizer.encode(request["reply"].get<std::string>(), {.addBos = false}))
    parsed.push(id);
  parsed.finish();
  Json calls = Json::array();
  while (const std::optional<reply::Part> part = parsed.take())
    if (part->kind == reply::Part::Call || part->kind == reply::Part::Arguments)
      calls.push_back(part->text);
  return {{"format", conversation.syntax()->format->name}, {"calls", calls}};
}

/// The prompt, after the conversation has been adapted to the template.
Json adapt(const Json &request, const Tokenizer &tokenizer) {
  reply::Conversation conversation(request.at("template").get<std::string>(), tokenizer);
  conversation.configure({.tools = reply::parseTools(request.at("tools").get<std::string>())});
  for (reply::Message &message : reply::parseMessages(request.at("conversation").dump()))
    conversation.add(std::move(message));
  return {{"text", tokenizer.decode(conversation.encode())}};
}

class Probe {
public:
  Json answer(const Json &request) {
    if (request.contains("load") || request.contains("gguf")) {
      blob = request.contains("load") ? compileTokenizerFile(request["load"].get<std::string>())
                                      : compileTokenizer(ggufFrom(request["gguf"]), "gguf");
      tokenizer.emplace(blob);
      return {{"stops", tokenizer->stopIds()}};
    }
    if (request.contains("ids"))
      return {{"text", tokenizer.value().decode(request["ids"].get<std::vector<int32_t>>())}};
    if (request.contains("text")) {
      const auto ids = tokenizer.value().encode(request["text"].get<std::string>(),
                                                {.parseSpecial = request.at("special")});
      return {{"ids", ids}, {"text", tokenizer->decode(ids)}};
    }
    if (request.contains("conversation"))
      return adapt(request, tokenizer.value());
    if (request.contains("reply"))
      return readCalls(request, tokenizer.value());
    const ChatTemplate chat(request.at("template").get<std::string>(), tokenizer.value());
    if (request.contains("variables"))
      return {{"text", chat.render(jinja::parseVariables(request["variables"].get<std::string>(),
                                                         Origin::Message, "variables"))
                           .view()}};
    std::vector<ChatMessage> messages;
    for (const Json &message : request.at("messages"))
      messages.push_back({message.at("role"), message.at("content")});
    const bool prompt = request.at("prompt");
    return {{"ids", chat.encode(messages, prompt)}, {"text", chat.render(messages, prompt)}};
  }

private:
  std::string blob;
  std::optional<Tokenizer> tokenizer;
};

} // namespace

int main() {
  std::ios::sync_with_stdio(false);
  Probe probe;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << probe.answer(Json::parse(line)) << '\n';
    } catch (const Error &error) {
      const Json refusal = {{"error", error.what()}};
      std::cout << refusal.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
    }
  }
}
