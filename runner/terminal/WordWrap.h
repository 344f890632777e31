#pragma once

#include <string>
#include <string_view>

namespace ingot::runner {

/// Breaks the lines of a text that streams to a terminal between its words. A block of code is left
/// alone, so that it can be copied, and so is a word that is longer than a line.
class WordWrap {
public:
  /// With a `width` of 0 it changes nothing. The text starts at `column`.
  explicit WordWrap(size_t width = 0, size_t column = 0) : width(width), column(column) {}
  /// That of the terminal at this descriptor, or 0.
  static size_t widthOf(int descriptor);

  /// Takes whole characters, and gives what can be shown: all but the last word.
  std::string push(std::string_view text);
  /// Gives the rest. The next text starts a line.
  std::string finish();

private:
  void endWord(std::string &shown);

  size_t width;
  size_t column;
  std::string spaces;
  std::string word;
  size_t wordWidth = 0;
  /// The start of the word has been shown.
  bool isWithinWord = false;
  bool startsLine = true;
  bool isInCode = false;
};

} // namespace ingot::runner
