#include "runner/service/RequestLog.h"

#include <algorithm>
#include <iomanip>

namespace ingot::serve {

void LogEntry::write(const Exchange &exchange) const {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::string line =
      concat(std::put_time(gmtime_r(&now, &utc), "%FT%TZ "), exchange.peer(), " ", route, " ",
             status, std::fixed, std::setprecision(3), " seconds=", taken.count());
  if (!model.empty())
    line += " model=" + model;
  if (usage)
    line += concat(" prompt_tokens=", usage->promptTokens, " cached_tokens=", usage->reusedTokens,
                   " completion_tokens=", usage->newTokens);
  if (!code.empty())
    line += " code=" + code;
  if (!parameter.empty()) {
    // The client may have made the name up, and must not forge a line or a field with it.
    std::string name = parameter;
    std::ranges::replace_if(
        name,
        [](unsigned char c) {
          return std::isalnum(c) == 0 &&
                 std::string_view("_-.[]").find(c) == std::string_view::npos;
        },
        '?');
    line += " param=" + name;
  }
  runner::noteUnlessFull(line);
}

} // namespace ingot::serve
