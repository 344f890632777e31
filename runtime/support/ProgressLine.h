#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// While it lives, the steps of some long work share one line of stderr. A terminal has that
/// redrawn with each step, and anything else gets only the heading. If no step is shown, neither is
/// the line.
class ProgressLine {
public:
  explicit ProgressLine(std::string heading);
  ProgressLine(const ProgressLine &) = delete;
  ProgressLine &operator=(const ProgressLine &) = delete;
  ~ProgressLine();

  // Any thread may call these.
  static bool isOpen();
  /// False if there is no such line, and the step is for the caller to tell.
  static bool show(std::string_view step);
  /// Makes way for a line of another kind. The next step draws it again.
  static void erase();
};

} // namespace ingot
