#include "runner/serve/Response.h"

#include <nlohmann/json.hpp>

#include <ctime>
#include <random>

namespace ingot::serve {
namespace {

using Json = nlohmann::json;

/// A token, or what an error quotes, need not be valid UTF-8.
std::string dump(const Json &json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json orNull(const std::string &text) { return text.empty() ? Json() : Json(text); }

Json usageJson(const Usage &usage) {
  return {{"prompt_tokens", usage.promptTokens},
          {"completion_tokens", usage.newTokens},
          {"total_tokens", usage.promptTokens + usage.newTokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.reusedTokens}}}};
}

std::string bytesOf(const IngotModel &model, int32_t token) {
  const char *bytes = nullptr;
  size_t size = 0;
  runner::check(ingot_token_bytes(&model, token, &bytes, &size));
  return {bytes, size};
}

/// Part of a character is spelled as "bytes:\xe2\x80", so that such tokens stay distinct.
std::string spellingOf(const std::string &bytes) {
  const Json text = bytes;
  if (dump(text) == text.dump(-1, ' ', false, Json::error_handler_t::ignore))
    return bytes;
  std::string spelling = "bytes:";
  for (const unsigned char byte : bytes)
    spelling += concat("\\x", std::hex, byte / 16, byte % 16);
  return spelling;
}

Json chatLogprobs(const IngotModel &model, std::span<const ScoredToken> tokens) {
  const auto entryOf = [&](const TokenScore &score) -> Json {
    const std::string bytes = bytesOf(model, score.token);
    return {{"token", spellingOf(bytes)},
            {"logprob", *score.logprob},
            {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const ScoredToken &token : tokens) {
    Json &likeliest = content.emplace_back(entryOf(token))["top_logprobs"] = Json::array();
    for (const TokenScore &other : token.likeliest)
      likeliest.push_back(entryOf(other));
  }
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

Json textLogprobs(const IngotModel &model, std::span<const ScoredToken> tokens) {
  Json lists;
  for (const char *name : {"tokens", "token_logprobs", "top_logprobs", "text_offset"})
    lists[name] = Json::array();
  for (const ScoredToken &token : tokens) {
    const std::string spelling = spellingOf(bytesOf(model, token.token));
    Json likeliest;
    for (const TokenScore &other : token.likeliest)
      likeliest.emplace(spellingOf(bytesOf(model, other.token)), *other.logprob);
    if (token.logprob)
      likeliest.emplace(spelling, *token.logprob);
    lists["tokens"].push_back(spelling);
    lists["token_logprobs"].push_back(token.logprob ? Json(*token.logprob) : Json());
    lists["top_logprobs"].push_back(std::move(likeliest));
    lists["text_offset"].push_back(token.offset);
  }
  return lists;
}

Json choiceJson(const Completion &completion, const IngotModel &model, size_t index,
                const Delta &delta) {
  Json choice = {{"index", index},
                 {"logprobs", nullptr},
                 {"finish_reason", delta.finishReason ? Json(delta.finishReason) : Json()}};
  if (completion.topLogprobs)
    choice["logprobs"] = (completion.isChat ? chatLogprobs : textLogprobs)(model, delta.tokens);
  if (!completion.isChat)
    choice["text"] = delta.text;
  else if (!completion.stream)
    choice["message"] = {{"role", "assistant"}, {"content", delta.text}, {"refusal", nullptr}};
  else
    choice["delta"] = delta.text.empty() ? Json::object() : Json{{"content", delta.text}};
  return choice;
}

std::string envelope(const Completion &completion, const ResponseLabel &label,
                     Json::array_t choices, Json usage = {}) {
  const char *chatKind = completion.stream ? "chat.completion.chunk" : "chat.completion";
  Json json = {{"id", label.id},
               {"object", completion.isChat ? chatKind : "text_completion"},
               {"created", label.created},
               {"model", label.model}};
  json["choices"] = std::move(choices);
  if (!usage.is_null() || completion.streamUsage)
    json["usage"] = std::move(usage);
  return dump(json);
}

std::string newId(bool isChat) {
  std::random_device random;
  return concat(isChat ? "chatcmpl-" : "cmpl-", std::hex, random(), random(), random());
}

} // namespace

Response::Response(const Completion &completion, const ServedModel &served)
    : completion(completion), model(served.model),
      label{newId(completion.isChat), std::time(nullptr), served.name} {}

std::string Response::whole(std::span<const Delta> choices, const Usage &usage) const {
  Json::array_t list;
  for (const Delta &choice : choices)
    list.push_back(choiceJson(completion, model, list.size(), choice));
  return envelope(completion, label, std::move(list), usageJson(usage));
}

std::string Response::roleChunk(size_t choice) const {
  Json first = choiceJson(completion, model, choice, {});
  first["delta"] = {{"role", "assistant"}, {"content", ""}};
  return envelope(completion, label, Json::array_t(1, first));
}

std::string Response::chunk(size_t choice, const Delta &delta) const {
  return envelope(completion, label,
                  Json::array_t(1, choiceJson(completion, model, choice, delta)));
}

std::string Response::usageChunk(const Usage &usage) const {
  return envelope(completion, label, {}, usageJson(usage));
}

std::string errorJson(const Refusal &refusal) {
  const char *clientFault = refusal.status == 429 ? "rate_limit_error" : "invalid_request_error";
  return dump({{"error",
                {{"message", refusal.what()},
                 {"type", refusal.status >= 500 ? "server_error" : clientFault},
                 {"param", orNull(refusal.parameter)},
                 {"code", orNull(refusal.code)}}}});
}

std::string modelJson(const ServedModel &served, int64_t created) {
  return dump({{"id", served.name},
               {"object", "model"},
               {"created", created},
               {"owned_by", "ingot"},
               {"max_model_len", served.maxTokens}});
}

} // namespace ingot::serve
