#include "runner/terminal/Settings.h"

#include "runner/terminal/Reply.h"
#include "runtime/support/Spelling.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <charconv>

namespace ingot::runner {
namespace {

const std::vector<std::string> Names = {"temperature", "top_k",          "top_p",
                                        "min_p",       "repeat_penalty", "repeat_last_n",
                                        "seed",        "max_new_tokens"};

template <typename Number>
void assign(std::optional<Number> &target, const std::string &name, const std::string &text,
            std::type_identity_t<Number> least,
            std::type_identity_t<Number> most = std::numeric_limits<Number>::max()) {
  Number value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size() ||
      !(value >= least && value <= most))
    fail(name, " must be a ", std::is_integral_v<Number> ? "whole " : "", "number from ", least,
         " to ", most, ", not ", quote(text));
  target = value;
}

} // namespace

void changeSetting(FrontendOptions &options, std::string name, const std::string &value) {
  std::ranges::replace(name, '-', '_');
  if (name == "temperature")
    assign(options.temperature, name, value, 0, 100);
  else if (name == "top_k")
    assign(options.topK, name, value, 0);
  else if (name == "top_p")
    assign(options.topP, name, value, 0, 1);
  else if (name == "min_p")
    assign(options.minP, name, value, 0, 1);
  else if (name == "repeat_penalty")
    assign(options.repeatPenalty, name, value, 0.01F, 100);
  else if (name == "repeat_last_n")
    assign(options.repeatWindow, name, value, 0);
  else if (name == "seed")
    assign(options.seed, name, value, 0);
  else if (name == "max_new_tokens" || name == "max_tokens" || name == "num_predict")
    assign(options.maxNewTokens, name, value, 1);
  else
    fail("/set takes one of ", listed(Names), ", and a value", suggestion(name, Names));
}

std::string describeSettings(const FrontendOptions &options, const IngotRequestOptions &sampling) {
  const uint32_t limit = replyLimit(options);
  return concat("temperature     ", sampling.temperature, "\ntop_k           ", sampling.top_k,
                "\ntop_p           ", sampling.top_p, "\nmin_p           ", sampling.min_p,
                "\nrepeat_penalty  ", sampling.repeat_penalty, "\nrepeat_last_n   ",
                sampling.repeat_window, "\nseed            ", sampling.seed, "\nmax_new_tokens  ",
                limit == UINT32_MAX ? "all that fit" : concat(limit));
}

} // namespace ingot::runner
