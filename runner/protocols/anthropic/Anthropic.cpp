#include "runner/protocols/anthropic/Anthropic.h"

#include "runner/request/CacheScope.h"
#include "runner/request/Prompts.h"
#include "runner/request/Sampling.h"
#include "runtime/support/Text.h"

#include <iomanip>

namespace ingot::serve {
namespace {

/// All of a request but its length, which counting its tokens does not need to fit.
Completion readUnfitted(const Incoming &in) {
  Fields &fields = in.fields;
  Completion completion{.promptField = "messages",
                        .sampling = readSampling(fields, in.served.model, INGOT_DEFAULTS_OPENAI),
                        .stops = readStops(fields, "stop_sequences"),
                        .stream = fields.flag("stream")};
  const std::string user =
      fields.find("metadata") ? fields.inner("metadata").textOrEmpty("user_id") : "";
  completion.sampling.cache_scope = readCacheScope(fields, concat(in.key, "\n", user));
  // These say how Anthropic is to serve and bill a request. Every prefix is cached here, and a
  // prompt that would need trimming is refused.
  fields.ignore({"cache_control", "context_management", "diagnostics", "inference_geo",
                 "service_tier", "speed"});
  fields.allowOnly("mcp_servers", "[[]]");
  const ChatRequest request = readMessagesRequest(fields, in.body);
  const bool showsThinking =
      !fields.find("thinking") || fields.inner("thinking").textOrEmpty("display") != "omitted";
  completion.respond = [showsThinking](auto &...arguments) {
    return makeBlocksResponse(arguments..., showsThinking);
  };
  fields.ignore({"max_tokens"});
  fields.refuseUnread();
  addChat(request, in.served, completion);
  return completion;
}

Completion readMessages(const Incoming &in) {
  const uint32_t maxTokens = readTokenLimit(in.fields, "max_tokens", 0).value_or(UINT32_MAX);
  Completion completion = readUnfitted(in);
  fitPrompts(maxTokens, in.served, completion);
  return completion;
}

std::string countTokens(const Incoming &in) {
  return concat(R"({"input_tokens":)", readUnfitted(in).prompts[0].tokens.size(), "}");
}

const char *errorTypeOf(int status) {
  switch (status) {
  case 401:
    return "authentication_error";
  case 403:
    return "permission_error";
  case 404:
    return "not_found_error";
  case 413:
    return "request_too_large";
  case 429:
    return "rate_limit_error";
  case 503:
    return "overloaded_error";
  default:
    return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

std::string errorJson(const Refusal &refusal) {
  // Agents look for these words, and then shorten the conversation.
  const char *lead = refusal.code == "context_length_exceeded" ? "prompt is too long: " : "";
  return concat(R"({"type":"error","error":{"type":)", literal(errorTypeOf(refusal.status)),
                R"(,"message":)", literal(concat(lead, refusal.what())), "}}");
}

std::string modelJson(const Listing &model, int64_t created) {
  const std::time_t time = created;
  std::tm utc{};
  return concat(R"({"type":"model","id":)", literal(model.name), R"(,"display_name":)",
                literal(model.name), R"(,"lifecycle":"active","created_at":")",
                std::put_time(gmtime_r(&time, &utc), "%FT%TZ"), R"(","max_input_tokens":)",
                model.maxTokens != 0 ? concat(model.maxTokens) : "null", "}");
}

std::string modelsJson(std::span<const Listing> models, int64_t created) {
  return concat(R"({"has_more":false,"first_id":)", literal(models.front().name), R"(,"last_id":)",
                literal(models.back().name), R"(,"data":[)",
                listed(models, [&](const Listing &model) { return modelJson(model, created); }),
                "]}");
}

} // namespace

const Protocol &anthropic() {
  static const Protocol Anthropic{{{"/v1/messages", Purpose::Generate, readMessages},
                                   {"/v1/messages/count_tokens", Purpose::Generate, countTokens}},
                                  errorJson,
                                  modelJson,
                                  modelsJson};
  return Anthropic;
}

} // namespace ingot::serve
