#include "runner/request/Response.h"

#include <nlohmann/json.hpp>

#include <random>

namespace ingot::serve {

std::string literal(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string randomId(std::string_view prefix) {
  std::random_device random;
  return concat(prefix, std::hex, random(), random(), random());
}

bool isUtf8(std::string_view text) {
  return literal(text) ==
         nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::ignore);
}

} // namespace ingot::serve
