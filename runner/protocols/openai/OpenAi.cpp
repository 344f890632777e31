#include "runner/protocols/openai/OpenAi.h"

#include "runtime/support/Text.h"

namespace ingot::serve {
namespace {

std::string orNull(const std::string &text) { return text.empty() ? "null" : literal(text); }

std::string errorJson(const Refusal &refusal) {
  const char *clientFault = refusal.status == 429 ? "rate_limit_error" : "invalid_request_error";
  return concat(R"({"error":{"message":)", literal(refusal.what()), R"(,"type":)",
                literal(refusal.status >= 500 ? "server_error" : clientFault), R"(,"param":)",
                orNull(refusal.parameter), R"(,"code":)", orNull(refusal.code), "}}");
}

std::string modelJson(const Listing &model, int64_t created) {
  constexpr std::array Purposes = {"generate", "embed", "score"};
  return concat(R"({"id":)", literal(model.name), R"(,"object":"model","created":)", created,
                R"(,"owned_by":"ingot","task":)",
                model.purpose ? literal(Purposes[static_cast<int>(*model.purpose)]) : "null",
                R"(,"max_model_len":)", model.maxTokens != 0 ? concat(model.maxTokens) : "null",
                R"(,"images":)", model.takesImages ? "true" : "false", R"(,"loaded":)",
                model.isLoaded ? "true" : "false", "}");
}

std::string modelsJson(std::span<const Listing> models, int64_t created) {
  return concat(R"({"object":"list","data":[)",
                listed(models, [&](const Listing &model) { return modelJson(model, created); }),
                "]}");
}

} // namespace

const Protocol &openAi() {
  static const Protocol OpenAi{{{"/v1/chat/completions", Purpose::Generate, readChatCompletion},
                                {"/v1/completions", Purpose::Generate, readTextCompletion},
                                {"/v1/responses", Purpose::Generate, readResponses},
                                {"/v1/embeddings", Purpose::Embed, readEmbeddings},
                                {"/v1/rerank", Purpose::Score, readRerank},
                                {"/v1/classify", Purpose::Score, readClassify}},
                               errorJson,
                               modelJson,
                               modelsJson};
  return OpenAi;
}

} // namespace ingot::serve
