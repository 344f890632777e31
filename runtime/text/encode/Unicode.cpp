#include "runtime/text/encode/Unicode.h"

#include <algorithm>
#include <array>
#include <map>
#include <utf8proc.h>
#include <vector>

namespace ingot::unicode {
namespace {

/// Normalization leaves these alone. `tokenizers` normalizes by Unicode 9, and all but U+11A7 came
/// later. U+11A7 is a vowel that utf8proc 2.8 loses after a Hangul syllable.
bool isInert(char32_t code) {
  struct Span {
    char32_t first;
    char32_t last;
  };
  static constexpr Span Spans[] = {
      {0x7FD, 0x7FD},     {0x898, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
      {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x11A7, 0x11A7},
      {0x1715, 0x1715},   {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},
      {0x10D24, 0x10D27}, {0x10EAB, 0x10EAC}, {0x10EFD, 0x10EFF}, {0x10F46, 0x10F50},
      {0x10F82, 0x10F85}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E},
      {0x11839, 0x1183A}, {0x11930, 0x11930}, {0x11938, 0x11938}, {0x1193D, 0x1193E},
      {0x11943, 0x11943}, {0x119E0, 0x119E0}, {0x11A34, 0x11A34}, {0x11A47, 0x11A47},
      {0x11A99, 0x11A99}, {0x11D42, 0x11D42}, {0x11D44, 0x11D45}, {0x11D97, 0x11D97},
      {0x11F41, 0x11F42}, {0x16FF0, 0x16FF1}, {0x1E08F, 0x1E08F}, {0x1E130, 0x1E136},
      {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF}, {0x1E4EC, 0x1E4EF}};
  const Span *span = std::ranges::lower_bound(Spans, code, {}, &Span::last);
  return span != std::end(Spans) && span->first <= code;
}

int combiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc_NFC would do, but it sorts combining marks in quadratic time.
void appendNormalized(std::string_view validText, bool composes, std::string &result) {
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
  // STABLE keeps apart the pairs that Unicode excludes from composition.
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (composes)
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  for (const int32_t code : codes)
    result += toUtf8(code);
}

std::string normalized(std::string_view text, bool composes) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = firstCharacter(text.substr(at));
    if (!character.valid || isInert(character.code)) {
      appendNormalized(text.substr(done, at - done), composes, result);
      result += text.substr(at, character.size);
      done = at + character.size;
    }
    at += character.size;
  }
  appendNormalized(text.substr(done), composes, result);
  return result;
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
  if (code < 0x80)
    return code == ' ' || (code >= '\t' && code <= '\r');
  const auto category = utf8proc_category(static_cast<int32_t>(code));
  return code == 0x85 || category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

std::string toNfc(std::string_view text) {
  // Nothing below U+0300, whose first byte is 0xCC, changes or combines.
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < 0xCC; }))
    return std::string(text);
  return normalized(text, /*composes=*/true);
}

std::string toNfd(std::string_view text) { return normalized(text, /*composes=*/false); }

std::string toLower(std::string_view text) {
  constexpr char32_t DottedCapitalI = 0x130;
  std::string result;
  while (!text.empty()) {
    const auto [code, size, valid] = firstCharacter(text);
    if (size == 1)
      result += code >= 'A' && code <= 'Z' ? static_cast<char>(code - 'A' + 'a') : text[0];
    else if (code == DottedCapitalI)
      result += "i\u0307";
    else
      result += toUtf8(utf8proc_tolower(static_cast<int32_t>(code)));
    text.remove_prefix(size);
  }
  return result;
}

size_t firstGraphemeSize(std::string_view text) {
  Character last = firstCharacter(text);
  size_t size = last.size;
  for (int32_t state = 0; last.valid && size < text.size(); size += last.size) {
    const Character next = firstCharacter(text.substr(size));
    if (!next.valid || utf8proc_grapheme_break_stateful(static_cast<int32_t>(last.code),
                                                        static_cast<int32_t>(next.code), &state))
      break;
    last = next;
  }
  return size;
}

std::string_view withoutLeadingSpace(std::string_view text) {
  while (!text.empty() && isWhiteSpace(firstCharacter(text).code))
    text.remove_prefix(firstCharacter(text).size);
  return text;
}

std::string_view withoutTrailingSpace(std::string_view text) {
  while (!text.empty() && isWhiteSpace(lastCharacter(text).code))
    text.remove_suffix(lastCharacter(text).size);
  return text;
}

std::string spacesToMarks(std::string_view text) { return replaceAll(text, " ", SpaceMark); }

std::string marksToSpaces(std::string_view text) { return replaceAll(text, SpaceMark, " "); }

} // namespace ingot::unicode
