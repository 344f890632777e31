#include "runner/serve/Embeddings.h"

#include "runner/serve/CacheScope.h"
#include "runner/serve/JsonBody.h"
#include "runner/serve/Parameters.h"
#include "runtime/support/Limits.h"
#include "runtime/support/Text.h"

#include <charconv>
#include <numeric>

namespace ingot::serve {
namespace {

using namespace runner;

/// The most memory that tokenizing takes, for each byte of text.
constexpr size_t WorkPerByte = 50;

std::string base64Of(std::span<const std::byte> bytes) {
  constexpr std::string_view Digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - first);
    uint32_t group = 0;
    for (size_t at = 0; at < count; ++at)
      group |= std::to_integer<uint32_t>(bytes[first + at]) << (16 - 8 * at);
    for (size_t at = 0; at < 4; ++at)
      text += at <= count ? Digits[group >> (18 - 6 * at) & 63] : '=';
  }
  return text;
}

/// Each in the fewest digits that give the same float back.
std::string listOfFloats(std::span<const float> values) {
  std::string text;
  for (const float value : values) {
    std::array<char, 32> digits{};
    text += text.empty() ? '[' : ',';
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
  return text + ']';
}

double lengthOf(std::span<const float> vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

/// Any model can answer a chat, but the vectors of two models cannot be compared, and nothing in
/// them shows that. So the name must be this model's, in any case and with or without an owner.
void checkOwnModel(std::string_view name, const ServedModel &served) {
  checkModelName(name, served);
  // For one that has no vectors under any name, the engine's refusal is the useful one.
  if (infoOf(served.model).hidden_size == 0)
    return;
  if (name.empty() || name == served.name ||
      lowerCase(name.substr(name.rfind('/') + 1)) == lowerCase(served.name))
    return;
  throw Refusal(404,
                concat("the vectors of ", quote(name), " were asked for, but this server has only ",
                       quote(served.name),
                       "; ask for that, or give it the other name with --model-name"),
                "model", "model_not_found");
}

} // namespace

Embeddings::Embeddings(std::string_view body, std::string_view key, const ServedModel &served,
                       std::shared_ptr<Account> account)
    : served(served), account(std::move(account)), dimensions(infoOf(served.model).hidden_size) {
  const JsonBody json(body, *this->account);
  Fields fields(json.root(), "");
  if (fields.find("model"))
    checkOwnModel(fields.text("model"), served);
  cacheScope = readCacheScope(fields, key);
  if (fields.find("encoding_format")) {
    isBase64 = fields.text("encoding_format") == "base64";
    if (!isBase64 && fields.text("encoding_format") != "float")
      refuse("encoding_format", "must be float or base64");
  }

  const std::span<const Json> texts = listOf(fields.require("input"));
  if (texts.empty() || texts.size() > limits::MaxEmbeddingInputs)
    refuse("input", "must have 1 to ", limits::MaxEmbeddingInputs, " texts");
  for (const Json &text : texts) {
    if (text.is_number() || text.is_array())
      refuse("input", "must be text: clients make token ids with another tokenizer than this "
                      "model's. In LangChain, set check_embedding_ctx_length=False");
    if (!text.is_string() || text.get_ref<const std::string &>().empty())
      refuse("input", "must be a string or a list of strings, none of them empty");
    add(text.get_ref<const std::string &>());
  }
  dimensions = fields.integer("dimensions", 1, dimensions).value_or(dimensions);
  fields.refuseUnread();
  this->account->take(inputs.size() * dimensions * sizeof(float));
}

void Embeddings::add(const std::string &text) {
  const Charge work(*account, text.size() * WorkPerByte);
  std::vector<int32_t> ids = blaming("input", [&] {
    return idsOf(create(ingot_tokens_destroy, ingot_tokenize_for_embedding, &served.model,
                        text.data(), text.size()));
  });
  if (ids.empty())
    refuse("input", "has a text without any token");
  if (ids.size() > served.maxTokens)
    throw Refusal(400,
                  concat("the ", ids.size(), " tokens of input[", inputs.size(),
                         "] exceed this server's maximum context length of ", served.maxTokens,
                         " tokens"),
                  "input", "context_length_exceeded");
  account->take(sizeof(Prompt) + ids.size() * sizeof(int32_t));
  usage.promptTokens += ids.size();
  inputs.push_back({.tokens = std::move(ids), .newTokens = 1});
}

/// A few inputs at a time, so that a request of thousands fits the queue.
void Embeddings::compute(Dispatcher &dispatcher, const std::function<bool()> &isAbandoned) {
  constexpr std::chrono::milliseconds Patience(100);
  const size_t atOnce = std::min(limits::MaxPlacesPerRequest, dispatcher.places());
  while (vectors.size() < inputs.size()) {
    const auto part = std::make_shared<Completion>();
    part->sampling = {.size = sizeof(IngotRequestOptions),
                      .flags = INGOT_REQUEST_EMBED,
                      .cache_scope = cacheScope};
    for (size_t at = vectors.size(); at < inputs.size() && part->prompts.size() < atOnce; ++at)
      part->prompts.push_back(std::move(inputs[at]));
    Dispatcher::Job job(dispatcher, part, account);
    for (size_t ended = 0; ended < part->choices(); ended += job.await(Patience).size())
      if (isAbandoned())
        throw ClientGone();
    usage.reusedTokens += job.usage().reusedTokens;
    for (std::vector<float> &vector : job.takeEmbeddings())
      keep(std::move(vector));
  }
}

/// A shortened vector has length 1, as OpenAI's has.
void Embeddings::keep(std::vector<float> vector) {
  if (dimensions < vector.size()) {
    vector.resize(dimensions);
    vector.shrink_to_fit();
    const double length = std::max(lengthOf(vector), 1e-12);
    for (float &value : vector)
      value = static_cast<float>(value / length);
  }
  vectors.push_back(std::move(vector));
}

void Embeddings::write(Output &out) const {
  out << R"({"object":"list","model":)" << literal(served.name) << R"(,"data":[)";
  for (size_t index = 0; index < vectors.size(); ++index) {
    const std::span<const float> vector = vectors[index];
    out << (index == 0 ? "" : ",") << R"({"object":"embedding","index":)" << index
        << R"(,"embedding":)"
        << (isBase64 ? '"' + base64Of(std::as_bytes(vector)) + '"' : listOfFloats(vector)) << "}";
  }
  out << R"(],"usage":{"prompt_tokens":)" << usage.promptTokens << R"(,"total_tokens":)"
      << usage.promptTokens << "}}";
}

} // namespace ingot::serve
