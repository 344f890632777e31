#include "runtime/support/Terminal.h"

#include "runtime/support/ProgressLine.h"

#include <cstdio>

namespace ingot {

std::string printable(std::string_view text) {
  constexpr std::string_view Digits = "0123456789abcdef";
  const auto byteAt = [&](size_t at) -> unsigned char { return at < text.size() ? text[at] : 0; };
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    // The second range of controls, U+0080 to U+009F, takes two bytes.
    const bool isHighControl = byteAt(at) == 0xc2 && (byteAt(at + 1) & 0xe0) == 0x80;
    const unsigned char code = byteAt(isHighControl ? ++at : at);
    if (isHighControl || code == 0x7f || (code < ' ' && code != '\n' && code != '\t'))
      shown.append("\\u00").append({Digits[code / 16], Digits[code % 16]});
    else
      shown += text[at];
  }
  return shown;
}

void tell(std::string_view line) {
  ProgressLine::erase();
  std::fputs((printable(line) + '\n').c_str(), stderr);
}

} // namespace ingot
