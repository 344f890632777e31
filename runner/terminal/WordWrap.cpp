#include "runner/terminal/WordWrap.h"

#include <algorithm>
#include <sys/ioctl.h>
#include <utf8proc.h>
#include <utility>

namespace ingot::runner {

size_t WordWrap::widthOf(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::string WordWrap::push(std::string_view text) {
  if (width == 0)
    return std::string(text);
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const size_t size = std::max<utf8proc_ssize_t>(
        utf8proc_iterate(reinterpret_cast<const uint8_t *>(text.data()), std::ssize(text), &code),
        1);
    const int cells = utf8proc_charwidth(code);
    const bool isBlank = code == ' ' || code == '\t' || code == '\n';
    // Scripts of wide characters have no spaces, and a line may break before any of them.
    if (isBlank || cells == 2) {
      endWord(shown);
      isWithinWord = false;
    }
    if (code == '\n') {
      shown += std::exchange(spaces, {}) + '\n';
      column = 0;
      startsLine = true;
    } else {
      (isBlank ? spaces : word) += text.substr(0, size);
      wordWidth += isBlank ? 0 : cells;
    }
    if (wordWidth >= width) {
      endWord(shown);
      isWithinWord = true;
    }
    text.remove_prefix(size);
  }
  return shown;
}

std::string WordWrap::finish() {
  std::string shown;
  endWord(shown);
  *this = WordWrap(width);
  return shown;
}

void WordWrap::endWord(std::string &shown) {
  if (word.empty())
    return;
  constexpr size_t TabWidth = 8;
  size_t start = column;
  for (const char space : spaces)
    start += space == '\t' ? TabWidth - start % TabWidth : 1;
  if (std::exchange(startsLine, false) && word.starts_with("```"))
    isInCode = !isInCode;
  if (start + wordWidth > width && column != 0 && !isInCode && !isWithinWord) {
    spaces = "\n";
    start = 0;
  }
  shown += std::exchange(spaces, {}) + std::exchange(word, {});
  // The terminal itself breaks what is too long.
  const size_t end = start + std::exchange(wordWidth, 0);
  column = end <= width ? end : (end - 1) % width + 1;
}

} // namespace ingot::runner
