// /v1/embeddings.
#include "runner/protocols/PooledTexts.h"
#include "runner/protocols/openai/Parameters.h"
#include "runtime/support/Text.h"

#include <numeric>

namespace ingot::serve {
namespace {

using namespace runner;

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

class Embeddings final : public PooledTexts {
public:
  Embeddings(Fields &fields, std::string_view key, const ServedModel &served,
             const std::shared_ptr<Account> &account)
      : PooledTexts(fields, INGOT_REQUEST_EMBED, key, served, account),
        dimensions(infoOf(served.model).hidden_size) {
    if (fields.find("model"))
      checkOwnModel(fields.text("model"), served);
    if (infoOf(served.model).label_count != 0)
      throw Refusal(400, "this model gives no embeddings: it is a classifier or a reranker");
    if (fields.find("encoding_format")) {
      isBase64 = fields.text("encoding_format") == "base64";
      if (!isBase64 && fields.text("encoding_format") != "float")
        refuse("encoding_format", "must be float or base64");
    }
    if (dimensions != 0)
      dimensions = fields.integer("dimensions", 1, dimensions).value_or(dimensions);
    for (const Json &text : inputsAt(fields, "input")) {
      if (text.is_number() || text.is_array())
        refuse("input", "must be text: clients make token ids with another tokenizer than this "
                        "model's. In LangChain, set check_embedding_ctx_length=False");
      if (!text.is_string() || text.get_ref<const std::string &>().empty())
        refuse("input", "must be a string or a list of strings, none of them empty");
      add("input", dimensions, text.get_ref<const std::string &>());
    }
  }

  void write(Output &out) const override {
    out << R"({"object":"list","model":)" << literal(served.name) << R"(,"data":[)";
    for (size_t index = 0; index < rows.size(); ++index) {
      const std::span<const float> vector = rows[index];
      out << (index == 0 ? "" : ",") << startOfItem(index)
          << R"(,"object":"embedding","embedding":)"
          << (isBase64 ? '"' + base64Of(std::as_bytes(vector)) + '"' : listOfFloats(vector)) << "}";
    }
    writeUsage(out);
  }

private:
  /// A shortened vector has length 1, as OpenAI's has.
  void keep(std::vector<float> vector) override {
    if (dimensions < vector.size()) {
      vector.resize(dimensions);
      vector.shrink_to_fit();
      const double length = std::max(lengthOf(vector), 1e-12);
      for (float &value : vector)
        value = static_cast<float>(value / length);
    }
    rows.push_back(std::move(vector));
  }

  size_t dimensions;
  bool isBase64 = false;
};

} // namespace

std::unique_ptr<PooledTexts> readEmbeddings(Fields &fields, std::string_view key,
                                            const ServedModel &served,
                                            const std::shared_ptr<Account> &account) {
  return std::make_unique<Embeddings>(fields, key, served, account);
}

} // namespace ingot::serve
