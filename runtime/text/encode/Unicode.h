#pragma once

#include <string>
#include <string_view>

namespace ingot::unicode {

/// SentencePiece's visible stand-in for a space, U+2581.
constexpr std::string_view SpaceMark = "\xE2\x96\x81";

/// A byte that starts no valid UTF-8 sequence is an invalid character of size 1.
struct Character {
  char32_t code;
  size_t size;
  bool valid;
};

/// `text` must not be empty.
Character firstCharacter(std::string_view text);
Character lastCharacter(std::string_view text);

size_t validPrefixSize(std::string_view text);
std::string toUtf8(char32_t code);

/// Unicode's White_Space property.
bool isWhiteSpace(char32_t code);

/// Normalization form C. Bytes that are not UTF-8 stay as they are.
std::string toNfc(std::string_view text);
/// Normalization form D, likewise.
std::string toNfd(std::string_view text);
/// Each character by itself, so a final sigma stays like any other.
std::string toLower(std::string_view text);
/// The bytes of the first thing that a reader takes for one character, with its marks.
size_t firstGraphemeSize(std::string_view text);

std::string_view withoutLeadingSpace(std::string_view text);
std::string_view withoutTrailingSpace(std::string_view text);

std::string spacesToMarks(std::string_view text);
std::string marksToSpaces(std::string_view text);

} // namespace ingot::unicode
