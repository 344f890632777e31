#include "runner/protocols/PooledTexts.h"

#include "runner/request/CacheScope.h"
#include "runtime/support/Limits.h"

#include <charconv>
#include <numeric>

namespace ingot::serve {

using namespace runner;

PooledTexts::PooledTexts(const Incoming &in, uint32_t flags)
    : served(in.served), options{.size = sizeof options,
                                 .flags = flags,
                                 .cache_scope = readCacheScope(in.fields, in.key)} {
  Fields &fields = in.fields;
  if (flags != INGOT_REQUEST_EMBED && fields.flag("raw_scores"))
    options.flags |= INGOT_REQUEST_RAW_SCORES;
  if (fields.find("prompt_name"))
    promptName = fields.label("prompt_name");
  if (fields.find("truncate"))
    truncates = fields.flag("truncate");
  // vLLM's spelling, in which -1 stands for all that the model takes.
  if (const auto tokens = fields.integer("truncate_prompt_tokens", -1, INT32_MAX)) {
    if (*tokens == 0 || truncates == false)
      refuse("truncate_prompt_tokens", *tokens == 0 ? "must not be 0" : "contradicts `truncate`");
    truncates = true;
    maxTokens = std::min<uint64_t>(*tokens, served.maxTokens);
  }
}

std::span<const Json> PooledTexts::inputsAt(Fields &fields, const char *field) {
  const std::span<const Json> texts = listOf(fields.require(field));
  if (texts.empty() || texts.size() > limits::MaxEmbeddingInputs)
    refuse(field, "must have 1 to ", limits::MaxEmbeddingInputs, " texts");
  return texts;
}

void PooledTexts::add(const char *field, const std::string &text, const std::string *second) {
  const IngotString first{text.data(), text.size()};
  const IngotString other{second ? second->data() : nullptr, second ? second->size() : 0};
  const IngotTextOptions how{.size = sizeof how,
                             .flags = truncationFlags(truncates),
                             .prompt_name = promptName ? promptName->c_str() : nullptr,
                             .max_tokens = maxTokens};
  const std::string place = concat(field, "[", inputs.size(), "]");
  IngotTokens *made = nullptr;
  const IngotStatus status =
      ingot_tokenize_input(&served.model, &first, second ? &other : nullptr, &how, &made);
  Handle<IngotTokens> input(made, ingot_tokens_destroy);
  if (status == INGOT_TOO_LONG)
    throw Refusal(400,
                  concat("the tokens of ", place, " exceed the maximum context length: ",
                         ingot_last_error(), truncates == true ? "" : " (`truncate`)"),
                  field, "context_length_exceeded");
  blaming(status == INGOT_INVALID_ARGUMENT && promptName ? "prompt_name" : field,
          [&] { check(status); });
  std::vector<int32_t> ids = idsOf(input);
  if (ids.empty())
    refuse(field, "has a text without any token");
  if (ids.size() > served.maxTokens)
    throw Refusal(400,
                  concat("the ", ids.size(), " tokens of ", place,
                         " exceed this server's maximum context length of ", served.maxTokens,
                         " tokens"),
                  field, "context_length_exceeded");
  usage.promptTokens += ids.size();
  cut.push_back(ingot_tokens_cut(input.get()));
  inputs.push_back({.tokens = std::move(ids), .newTokens = 1, .input = std::move(input)});
}

/// A few inputs at a time, so that a request of thousands fits the queue.
void PooledTexts::compute(Dispatcher &dispatcher, const std::shared_ptr<Account> &account,
                          const std::function<bool()> &isAbandoned) {
  constexpr std::chrono::milliseconds Patience(100);
  const size_t atOnce = std::min(limits::MaxPlacesPerRequest, dispatcher.places());
  while (rows.size() < inputs.size()) {
    const auto part = std::make_shared<Completion>();
    part->sampling = options;
    for (size_t at = rows.size(); at < inputs.size() && part->prompts.size() < atOnce; ++at)
      part->prompts.push_back(std::move(inputs[at]));
    Dispatcher::Job job(dispatcher, part, account);
    for (size_t ended = 0; ended < part->choices(); ended += job.await(Patience).size())
      if (isAbandoned())
        throw ClientGone();
    usage.reusedTokens += job.usage().reusedTokens;
    for (std::vector<float> &row : job.takePooled())
      keep(std::move(row));
  }
}

std::string PooledTexts::numberOf(float value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string PooledTexts::listOfFloats(std::span<const float> values) {
  std::string text;
  for (const float value : values)
    text += (text.empty() ? '[' : ',') + numberOf(value);
  return text + ']';
}

std::string PooledTexts::startOfItem(size_t index) const {
  return concat(R"({"index":)", index,
                cut[index] == 0 ? "" : concat(R"(,"truncated_tokens":)", cut[index]));
}

void PooledTexts::writeUsage(Output &out) const {
  out << R"(],"usage":{"prompt_tokens":)" << usage.promptTokens << R"(,"total_tokens":)"
      << usage.promptTokens;
  if (const size_t all = std::reduce(cut.begin(), cut.end()); all != 0)
    out << R"(,"truncated_tokens":)" << all;
  out << "}}";
}

} // namespace ingot::serve
