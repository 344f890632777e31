#include "runner/protocols/openai/Parameters.h"

#include "runner/Api.h"
#include "runner/request/CacheScope.h"
#include "runner/request/ChatRequest.h"
#include "runner/request/Prompts.h"
#include "runtime/support/Limits.h"

#include <charconv>
#include <random>
#include <utility>

namespace ingot::serve {
namespace {

/// As in llama.cpp, -1 is no limit.
std::optional<uint32_t> readTokenLimit(Fields &fields, const std::string &key, int64_t least = 1) {
  const Json *given = fields.find(key);
  if (!given)
    return std::nullopt;
  if (*given == -1 || Fields::isWithin(*given, UINT32_MAX, HUGE_VAL))
    return UINT32_MAX;
  if (!Fields::isWholeWithin(*given, least, UINT32_MAX))
    refuse(key, "must be a whole number from ", least, " on, or -1 for all that the context holds");
  return given->get<uint32_t>();
}

std::optional<uint32_t> readMaxTokens(Fields &fields, const Completion &completion) {
  if (completion.protocol == Protocol::Responses)
    return readTokenLimit(fields, "max_output_tokens");
  const auto older = readTokenLimit(fields, "max_tokens", completion.echo ? 0 : 1);
  const auto newer = readTokenLimit(fields, "max_completion_tokens");
  if (older && newer && older != newer)
    refuse("max_tokens", "and `max_completion_tokens` disagree");
  return newer ? newer : older;
}

IngotRequestOptions readSampling(Fields &fields, const IngotModel &model) {
  const Json *seed = fields.find("seed");
  if (seed && !seed->is_number_integer())
    refuse("seed", "must be a whole number of at most 64 bits");
  IngotRequestOptions options{
      .size = sizeof options,
      .flags = fields.flag("ignore_eos") ? uint32_t{INGOT_REQUEST_IGNORE_STOP} : 0,
      .seed = seed ? seed->get<uint64_t>() : std::random_device()(),
      .presence_penalty = fields.number("presence_penalty", -2, 2).value_or(0),
      .frequency_penalty = fields.number("frequency_penalty", -2, 2).value_or(0)};
  // The checkpoint's advice replaces OpenAI's defaults, and the request's fields replace both.
  runner::check(ingot_default_sampling(INGOT_DEFAULTS_OPENAI, &options));
  runner::check(ingot_model_sampling(&model, &options));
  options.temperature = fields.number("temperature", 0, 2).value_or(options.temperature);
  options.top_k =
      std::max<int64_t>(fields.integer("top_k", -1, INT32_MAX).value_or(options.top_k), 0);
  options.top_p = fields.number("top_p", 0, 1).value_or(options.top_p);
  options.min_p = fields.number("min_p", 0, 1).value_or(options.min_p);
  options.repeat_penalty =
      fields.number("repetition_penalty", 0.01, 100).value_or(options.repeat_penalty);
  // To a client this means only the likeliest token, but to ingot.h it means all.
  if (options.top_p == 0)
    options.temperature = 0;
  return options;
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

std::vector<std::string> readStops(const Json *given) {
  std::vector<std::string> stops;
  for (const Json &stop : given ? listOf(*given) : std::span<const Json>()) {
    if (!stop.is_string() || stops.size() == limits::MaxStopStrings ||
        stop.get_ref<const std::string &>().size() > limits::MaxStopStringBytes)
      refuse("stop", "must be up to ", limits::MaxStopStrings, " strings of up to ",
             limits::MaxStopStringBytes, " bytes");
    stops.push_back(stop.get<std::string>());
  }
  std::erase(stops, "");
  return stops;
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

/// The fields that /v1/responses lacks.
void readChoices(Fields &fields, Completion &completion) {
  completion.choicesPerPrompt = fields.integer("n", 1, limits::MaxChoices).value_or(1);
  completion.topLogprobs = readLogprobs(fields, completion.isChat());
  completion.streamUsage = readStreamUsage(fields.find("stream_options"));
  if (completion.isChat())
    return;
  completion.echo = fields.flag("echo");
  fields.allowOnly("best_of", concat("[", completion.choicesPerPrompt, ", 1]").c_str());
  fields.allowOnly("suffix", R"([""])");
}

} // namespace

void checkModelName(std::string_view name, const ServedModel &served) {
  if (served.insistsOnName && name != served.name)
    throw Refusal(404,
                  concat("there is no model '", name.substr(0, 100), "', only '", served.name, "'"),
                  "model", "model_not_found");
}

Completion parseCompletion(std::string_view body, std::string_view key, Protocol protocol,
                           const ServedModel &served, Account &account) {
  const JsonBody json(body, account);
  Fields fields(json.root(), "");
  if (fields.find("model"))
    checkModelName(fields.text("model"), served);
  fields.ignore({"metadata", "prompt_cache_key"});
  Completion completion{.protocol = protocol,
                        .sampling = readSampling(fields, served.model),
                        .biases = readBiases(fields.find("logit_bias"), served.vocabSize),
                        .stops = readStops(fields.find("stop")),
                        .stream = fields.flag("stream"),
                        .showsControlTokens = !fields.flag("skip_special_tokens", true)};
  completion.sampling.cache_scope = readCacheScope(fields, key);
  if (protocol != Protocol::Responses)
    readChoices(fields, completion);
  const std::optional<uint32_t> maxTokens = readMaxTokens(fields, completion);

  // A request spells its messages again, in strings that grow.
  const Charge copies(account, completion.isChat() ? 3 * body.size() : 0);
  ChatRequest request;
  if (protocol == Protocol::Text) {
    readResponseFormat(fields, json, request);
    readPrompts(fields, served, account, completion);
  } else if (protocol == Protocol::Chat) {
    request = readChatRequest(fields, json);
  } else {
    request = readResponsesRequest(fields, json, account, completion.repeated);
  }
  fields.refuseUnread();
  if (completion.isChat())
    renderChat(request, served, account, completion);
  fitPrompts(maxTokens, served, completion);
  account.take(request.schema.size() + completion.repeated.size());
  completion.schemaField = request.schemaField;
  completion.schema = std::move(request.schema);
  return completion;
}

void prepareReplies(Completion &completion, const ServedModel &served, Account &account) {
  const std::string &schema = completion.schema;
  blaming(completion.schemaField.empty() ? "tools" : completion.schemaField, [&] {
    if (completion.isChat())
      completion.grammar =
          runner::create(ingot_grammar_destroy, ingot_grammar_from_chat, completion.chat.get());
    else if (!completion.schemaField.empty())
      completion.grammar = runner::create(ingot_grammar_destroy, ingot_grammar_from_schema,
                                          &served.model, runner::orNull(schema), schema.size());
  });
  completion.sampling.grammar = completion.grammar.get();
  for (size_t choice = 0; choice < completion.choices(); ++choice)
    completion.parsers.push_back(
        runner::createReply(served.model, completion.chat.get(), completion.promptOf(choice).tokens,
                            completion.stops, completion.showsControlTokens));
  completion.chat.reset();
  account.give(std::exchange(completion.chatBytes, 0));
}

} // namespace ingot::serve
