// /v1/rerank and /v1/classify.
#include "runner/protocols/PooledTexts.h"
#include "runner/protocols/openai/OpenAi.h"

#include <numeric>

namespace ingot::serve {
namespace {

using namespace runner;

void checkScoringModel(const ServedModel &served, const char *kind) {
  if (served.info.label_count == 0)
    throw Refusal(400,
                  concat("this model is no ", kind, ": its checkpoint has no head for scores"));
}

class Rerank final : public PooledTexts {
public:
  explicit Rerank(const Incoming &in)
      : PooledTexts(in, INGOT_REQUEST_RANK),
        count(in.fields.integer("top_n", 1, INT32_MAX).value_or(INT32_MAX)) {
    checkScoringModel(served, "reranker");
    Fields &fields = in.fields;
    const std::string &query = fields.text("query");
    const bool echoes = fields.flag("return_documents");
    for (const Json &document : inputsAt(fields, "documents")) {
      const Json &text =
          document.size() == 1 && document.contains("text") ? document["text"] : document;
      if (!text.is_string())
        refuse("documents", R"(must be a list of strings, or of objects such as {"text": "..."})");
      const auto &contents = text.get_ref<const std::string &>();
      add("documents", query, &contents);
      if (echoes)
        documents.push_back(contents);
    }
  }

  void write(Output &out) const override {
    std::vector<size_t> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](size_t index) { return std::pair(-rows[index].front(), index); });
    order.resize(std::min(order.size(), count));
    out << R"({"object":"list","model":)" << literal(served.name) << R"(,"results":[)";
    for (const size_t index : order) {
      out << (index == order.front() ? "" : ",") << startOfItem(index) << R"(,"relevance_score":)"
          << numberOf(rows[index].front());
      if (!documents.empty())
        out << R"(,"document":{"text":)" << literal(documents[index]) << "}";
      out << "}";
    }
    writeUsage(out);
  }

private:
  size_t count;
  /// Empty unless the answer is to repeat them.
  std::vector<std::string> documents;
};

class Classify final : public PooledTexts {
public:
  explicit Classify(const Incoming &in) : PooledTexts(in, INGOT_REQUEST_CLASSIFY) {
    checkScoringModel(served, "classifier");
    for (const Json &input : inputsAt(in.fields, "input")) {
      const std::span<const Json> texts = listOf(input);
      if ((input.is_array() && texts.size() != 2) || !std::ranges::all_of(texts, &Json::is_string))
        refuse("input", "must be a string, or a list of strings or of pairs of strings");
      add("input", texts[0].get_ref<const std::string &>(),
          texts.size() == 2 ? texts[1].get_ptr<const std::string *>() : nullptr);
    }
  }

  void write(Output &out) const override {
    out << R"({"object":"list","model":)" << literal(served.name) << R"(,"data":[)";
    for (size_t index = 0; index < rows.size(); ++index) {
      const std::vector<float> &scores = rows[index];
      const char *label = nullptr;
      check(ingot_model_label(&served.model, std::ranges::max_element(scores) - scores.begin(),
                              &label));
      out << (index == 0 ? "" : ",") << startOfItem(index) << R"(,"label":)" << literal(label)
          << R"(,"probs":)" << listOfFloats(scores) << R"(,"num_classes":)" << scores.size() << "}";
    }
    writeUsage(out);
  }
};

} // namespace

std::unique_ptr<PooledTexts> readRerank(const Incoming &in) { return std::make_unique<Rerank>(in); }

std::unique_ptr<PooledTexts> readClassify(const Incoming &in) {
  return std::make_unique<Classify>(in);
}

} // namespace ingot::serve
