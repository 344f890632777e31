#include "runner/request/Response.h"

#include <nlohmann/json.hpp>

#include <random>

namespace ingot::serve {
namespace {

std::string orNull(const std::string &text) { return text.empty() ? "null" : literal(text); }

} // namespace

std::string literal(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string randomId(std::string_view prefix) {
  std::random_device random;
  return concat(prefix, std::hex, random(), random(), random());
}

std::string errorJson(const Refusal &refusal) {
  const char *clientFault = refusal.status == 429 ? "rate_limit_error" : "invalid_request_error";
  return concat(R"({"error":{"message":)", literal(refusal.what()), R"(,"type":)",
                literal(refusal.status >= 500 ? "server_error" : clientFault), R"(,"param":)",
                orNull(refusal.parameter), R"(,"code":)", orNull(refusal.code), "}}");
}

std::string modelJson(const ServedModel &served, int64_t created) {
  return concat(R"({"id":)", literal(served.name), R"(,"object":"model","created":)", created,
                R"(,"owned_by":"ingot","max_model_len":)", served.maxTokens, "}");
}

} // namespace ingot::serve
