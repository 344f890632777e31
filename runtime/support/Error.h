// Refusals travel as exceptions, up to a tool's main or to the edge of the C API.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace ingot {

/// Its message is complete and is shown to the user as it is.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw Error(concat(parts...));
}

} // namespace ingot
