// Requests of /v1/completions, /v1/chat/completions and /v1/responses.
#include "runner/protocols/openai/ChatFields.h"
#include "runner/protocols/openai/OpenAi.h"
#include "runner/request/CacheScope.h"
#include "runner/request/Prompts.h"
#include "runner/request/Sampling.h"
#include "runtime/support/Limits.h"

#include <charconv>

namespace ingot::serve {
namespace {

/// OpenAI's default for /v1/completions.
constexpr uint32_t DefaultTextTokens = 16;

std::optional<uint32_t> readMaxTokens(Fields &fields, const Completion &completion) {
  const auto older = readTokenLimit(fields, "max_tokens", completion.echo ? 0 : 1);
  const auto newer = readTokenLimit(fields, "max_completion_tokens");
  if (older && newer && older != newer)
    refuse("max_tokens", "and `max_completion_tokens` disagree");
  return newer ? newer : older;
}

std::vector<IngotLogitBias> readBiases(const Json *given, uint32_t vocabSize) {
  std::vector<IngotLogitBias> biases;
  if (!given)
    return biases;
  const auto refuseBiases = [&] {
    refuse("logit_bias", "must map token ids from 0 to ", vocabSize - 1,
           " to numbers from -100 to 100");
  };
  if (!given->is_object())
    refuseBiases();
  for (const auto &[key, bias] : given->items()) {
    uint32_t token = 0;
    std::from_chars(key.data(), key.data() + key.size(), token);
    if (std::to_string(token) != key || token >= vocabSize || !Fields::isWithin(bias, -100, 100))
      refuseBiases();
    biases.push_back({static_cast<int32_t>(token), bias.get<float>()});
  }
  return biases;
}

std::optional<size_t> readLogprobs(Fields &fields, bool isChat) {
  if (!isChat) {
    const Json *given = fields.find("logprobs");
    return given && *given == false ? std::nullopt
                                    : fields.integer("logprobs", 0, limits::MaxTopLogprobs);
  }
  const size_t count = fields.integer("top_logprobs", 0, limits::MaxTopLogprobs).value_or(0);
  if (fields.flag("logprobs"))
    return count;
  if (count != 0)
    refuse("top_logprobs", "needs `logprobs` to be true");
  return std::nullopt;
}

bool readStreamUsage(const Json *given) {
  if (!given)
    return false;
  Fields options(*given, "stream_options");
  const bool wanted = options.flag("include_usage");
  // Padding, which clients drop.
  options.flag("include_obfuscation");
  options.refuseUnread();
  return wanted;
}

/// The fields that all three routes have.
Completion readCommon(const Incoming &in, const char *promptField) {
  Fields &fields = in.fields;
  fields.ignore({"metadata", "prompt_cache_key"});
  Completion completion{.promptField = promptField,
                        .sampling = readSampling(fields, in.served.model, INGOT_DEFAULTS_OPENAI),
                        .biases = readBiases(fields.find("logit_bias"), in.served.info.vocab_size),
                        .stops = readStops(fields, "stop"),
                        .stream = fields.flag("stream")};
  if (!fields.flag("skip_special_tokens", true))
    completion.replyFlags |= INGOT_REPLY_SHOW_CONTROL_TOKENS;
  completion.sampling.cache_scope = readCacheScope(fields, in.key);
  return completion;
}

/// The fields that /v1/responses lacks.
void readChoices(Fields &fields, bool isChat, Completion &completion) {
  completion.choicesPerPrompt = fields.integer("n", 1, limits::MaxChoices).value_or(1);
  completion.topLogprobs = readLogprobs(fields, isChat);
  completion.respond = [streamsUsage =
                            readStreamUsage(fields.find("stream_options"))](auto &...arguments) {
    return makeChoicesResponse(arguments..., streamsUsage);
  };
}

void readPrompts(const Incoming &in, Completion &completion) {
  const Json &given = in.fields.require("prompt");
  const bool isOne = given.is_array() && (given.empty() || given[0].is_number());
  const std::span<const Json> prompts = isOne ? std::span(&given, 1) : listOf(given);
  if (prompts.size() * completion.choicesPerPrompt > limits::MaxChoices)
    refuse("prompt", "asks for more than ", limits::MaxChoices, " choices");
  const std::string suffix = in.fields.textOrEmpty("suffix");
  for (const Json &prompt : prompts) {
    if (suffix.empty())
      addPrompt(prompt, in.served, completion);
    else if (prompt.is_string() && !completion.echo)
      addGap(prompt.get_ref<const std::string &>(), suffix, {}, "suffix", in.served, completion);
    else
      refuse("suffix", "needs a prompt that is text, and no `echo`");
  }
}

} // namespace

Completion readTextCompletion(const Incoming &in) {
  Completion completion = readCommon(in, "prompt");
  readChoices(in.fields, /*isChat=*/false, completion);
  completion.echo = in.fields.flag("echo");
  in.fields.allowOnly("best_of", concat("[", completion.choicesPerPrompt, ", 1]").c_str());
  const uint32_t maxTokens = readMaxTokens(in.fields, completion).value_or(DefaultTextTokens);
  ChatRequest format;
  readResponseFormat(in.fields, in.body, format);
  completion.schemaField = format.schemaField;
  completion.schema = std::move(format.schema);
  readPrompts(in, completion);
  in.fields.refuseUnread();
  fitPrompts(maxTokens, in.served, completion);
  return completion;
}

Completion readChatCompletion(const Incoming &in) {
  Completion completion = readCommon(in, "messages");
  readChoices(in.fields, /*isChat=*/true, completion);
  const uint32_t maxTokens = readMaxTokens(in.fields, completion).value_or(UINT32_MAX);
  const ChatRequest request = readChatRequest(in.fields, in.body);
  in.fields.refuseUnread();
  addChat(request, in.served, completion);
  fitPrompts(maxTokens, in.served, completion);
  return completion;
}

Completion readResponses(const Incoming &in) {
  Completion completion = readCommon(in, "input");
  const uint32_t maxTokens = readTokenLimit(in.fields, "max_output_tokens").value_or(UINT32_MAX);
  std::string repeated;
  const ChatRequest request = readResponsesRequest(in.fields, in.body, repeated);
  in.fields.refuseUnread();
  completion.respond = [repeated = std::move(repeated)](auto &...arguments) {
    return makeItemsResponse(arguments..., repeated);
  };
  addChat(request, in.served, completion);
  fitPrompts(maxTokens, in.served, completion);
  return completion;
}

} // namespace ingot::serve
