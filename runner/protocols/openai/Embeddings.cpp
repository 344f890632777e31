// /v1/embeddings.
#include "runner/protocols/PooledTexts.h"
#include "runner/protocols/openai/OpenAi.h"
#include "runtime/support/Base64.h"

#include <numeric>

namespace ingot::serve {
namespace {

std::string base64Of(std::span<const std::byte> bytes) {
  return encodeBase64({reinterpret_cast<const char *>(bytes.data()), bytes.size()});
}

double lengthOf(std::span<const float> vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

class Embeddings final : public PooledTexts {
public:
  explicit Embeddings(const Incoming &in)
      : PooledTexts(in, INGOT_REQUEST_EMBED), dimensions(served.info.hidden_size) {
    Fields &fields = in.fields;
    if (served.info.label_count != 0)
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
      add("input", text.get_ref<const std::string &>());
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

std::unique_ptr<PooledTexts> readEmbeddings(const Incoming &in) {
  return std::make_unique<Embeddings>(in);
}

} // namespace ingot::serve
