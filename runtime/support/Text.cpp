#include "runtime/support/Text.h"

#include <cctype>

namespace ingot {

std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view Mark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(Mark) ? Mark.size() : 0);
}

bool isLfsPointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string quote(std::string_view name) {
  constexpr size_t Longest = 120;
  std::string text = "'";
  for (const char letter : name.substr(0, Longest))
    text += static_cast<unsigned char>(letter) < ' ' || letter == '\x7f' ? '?' : letter;
  return text + (name.size() > Longest ? "...'" : "'");
}

} // namespace ingot
