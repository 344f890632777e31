#include "compiler/frontend/checkpoint/NamePattern.h"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace ingot {

NamePattern::NamePattern(std::string_view expression, JsonValue source)
    : source(std::move(source)) {
  // Thousands of times what a real pattern needs for a name; this stops one that explodes.
  const std::string limited = concat("(*LIMIT_MATCH=1000000)", expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  code = {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(limited.data()), limited.size(),
                        PCRE2_ANCHORED | PCRE2_ENDANCHORED, &error, &offset, nullptr),
          pcre2_code_free};
  if (code)
    return;
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  this->source.refuse("is not a regular expression: ", message.data());
}

std::optional<std::string> NamePattern::match(std::string_view name) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data *)> data(
      pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free);
  const int groups = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(name.data()), name.size(),
                                 0, 0, data.get(), nullptr);
  if (groups == PCRE2_ERROR_NOMATCH)
    return std::nullopt;
  if (groups <= 0)
    source.refuse("takes too much time or memory to match");
  const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data.get()) + 2 * (groups - 1);
  return std::string(name.substr(bounds[0], bounds[1] - bounds[0]));
}

} // namespace ingot
