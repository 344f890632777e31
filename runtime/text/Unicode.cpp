#include "runtime/text/Unicode.h"

#include <algorithm>
#include <array>
#include <map>
#include <utf8proc.h>
#include <vector>

namespace ingot::unicode {
namespace {

int combiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc_NFC would do, but it sorts combining marks in quadratic time.
void appendNfc(std::string_view validText, std::string &result) {
  std::vector<int32_t> codes;
  while (!validText.empty()) {
    const Character character = firstCharacter(validText);
    std::array<int32_t, 8> parts{};
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(character.code), parts.data(),
                                               parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    validText.remove_prefix(character.size);
  }
  for (auto marks = codes.begin(); marks != codes.end();) {
    marks = std::find_if(marks, codes.end(), combiningClass);
    const auto end = std::find_if_not(marks, codes.end(), combiningClass);
    std::multimap<int, int32_t> byClass;
    for (auto mark = marks; mark != end; ++mark)
      byClass.emplace(combiningClass(*mark), *mark);
    for (const auto &entry : byClass)
      *marks++ = entry.second;
  }
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), UTF8PROC_COMPOSE));
  for (const int32_t code : codes)
    result += toUtf8(code);
}

std::string replaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

} // namespace

Character firstCharacter(std::string_view text) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(text.data());
  if (bytes[0] < 0x80)
    return {bytes[0], 1, true};
  int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, std::ssize(text), &code);
  if (size < 0)
    return {0xFFFD, 1, false};
  return {static_cast<char32_t>(code), static_cast<size_t>(size), true};
}

Character lastCharacter(std::string_view text) {
  for (size_t size = 1; size <= std::min<size_t>(text.size(), 4); ++size) {
    const Character character = firstCharacter(text.substr(text.size() - size));
    if (character.valid && character.size == size)
      return character;
  }
  return {0xFFFD, 1, false};
}

size_t validPrefixSize(std::string_view text) {
  size_t size = 0;
  while (size < text.size()) {
    const Character character = firstCharacter(text.substr(size));
    if (!character.valid)
      break;
    size += character.size;
  }
  return size;
}

std::string toUtf8(char32_t code) {
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool isWhiteSpace(char32_t code) {
  const auto category = utf8proc_category(static_cast<int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string toNfc(std::string_view text) {
  // Nothing below U+0300, whose first byte is 0xCC, changes or combines.
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < 0xCC; }))
    return std::string(text);
  std::string result;
  while (!text.empty()) {
    const size_t size = validPrefixSize(text);
    appendNfc(text.substr(0, size), result);
    result += text.substr(size, 1);
    text.remove_prefix(std::min(size + 1, text.size()));
  }
  return result;
}

std::string spacesToMarks(std::string_view text) { return replaceAll(text, " ", SpaceMark); }

std::string marksToSpaces(std::string_view text) { return replaceAll(text, SpaceMark, " "); }

} // namespace ingot::unicode
