#pragma once

#include "runtime/reply/Parts.h"
#include "runtime/reply/Signature.h"
#include "runtime/reply/Syntax.h"

namespace ingot::reply {

/// A call whose arguments are passed on one by one. They become a whole JSON object only by `end`,
/// so those of a call that is given up can never be taken for finished.
class StreamedCall {
public:
  StreamedCall(const Syntax &syntax, Parts &parts, std::string_view name)
      : signature(syntax.tools, name), parts(parts) {
    parts.beginCall(name);
    parts.arguments("{");
  }

  /// `lead` is the key and its colon, as JSON, and `start` all or the start of the value. An empty
  /// `start` leaves the argument out.
  void add(std::string_view lead, std::string_view start) {
    if (!start.empty())
      parts.arguments(concat(std::exchange(hasArgument, true) ? "," : "", lead, start));
  }
  /// The usual `lead`.
  std::string leadOf(std::string_view key) const {
    return (hasArgument ? " " : "") + jsonOf(key) + ": ";
  }
  /// More of the latest value.
  void append(std::string_view more) { parts.arguments(more); }
  /// Likewise for a string, whose bytes are escaped here. They may end within a character.
  void appendToString(std::string_view bytes) {
    for (const char byte : bytes) {
      const std::string quoted = static_cast<uint8_t>(byte) >= 0x80 ? "" : jsonOf({&byte, 1});
      append(quoted.empty() ? std::string(1, byte) : quoted.substr(1, quoted.size() - 2));
    }
  }

  void end(std::string_view space = "") {
    parts.arguments(concat(space, "}"));
    parts.endCall();
  }

  const Signature signature;

private:
  Parts &parts;
  bool hasArgument = false;
};

} // namespace ingot::reply
