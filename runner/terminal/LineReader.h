#pragma once

#include <optional>
#include <sstream>
#include <string>

struct editline;
struct history;

namespace ingot::runner {

/// Reads lines from the standard input: on a terminal, with editing and history.
class LineReader {
public:
  LineReader();
  LineReader(const LineReader &) = delete;
  LineReader &operator=(const LineReader &) = delete;
  ~LineReader();

  bool isInteractive() const { return editor != nullptr; }

  /// A line without its ending, or nothing at the end of the input. Only a terminal is shown the
  /// prompt, and there Ctrl-C discards what was typed, and a paste may bring line breaks.
  std::optional<std::string> read(std::string prompt);

private:
  std::optional<std::string> edit();
  std::optional<std::string> readPiped();

  editline *editor = nullptr;
  struct history *pastLines = nullptr;
  std::string currentPrompt;
  bool atStart = true;
  /// All of a piped input that was not UTF-8.
  std::optional<std::istringstream> decoded;
};

} // namespace ingot::runner
