#include "runtime/support/ProgressLine.h"

#include "runtime/support/Terminal.h"

#include <cstdio>
#include <mutex>
#include <optional>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace ingot {
namespace {

std::mutex mutex;
std::optional<std::string> openHeading;
bool hasToldHeading = false;
/// The columns that the line takes on a terminal.
int drawn = 0;

size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

} // namespace

ProgressLine::ProgressLine(std::string heading) {
  const std::scoped_lock lock(mutex);
  openHeading = std::move(heading);
  hasToldHeading = false;
}

ProgressLine::~ProgressLine() {
  const std::scoped_lock lock(mutex);
  if (std::exchange(drawn, 0) != 0)
    std::fputc('\n', stderr);
  openHeading.reset();
}

bool ProgressLine::isOpen() {
  const std::scoped_lock lock(mutex);
  return openHeading.has_value();
}

bool ProgressLine::show(std::string_view step) {
  const std::scoped_lock lock(mutex);
  if (!openHeading)
    return false;
  if (isatty(STDERR_FILENO) == 0) {
    if (!std::exchange(hasToldHeading, true))
      std::fprintf(stderr, "note: %s; later runs start at once\n", printable(*openHeading).c_str());
    return true;
  }
  // A line that wrapped could not be drawn over. Where it is tight, the step matters more.
  const size_t room = terminalWidth() - 1;
  const bool fits = openHeading->size() + 2 + step.size() <= room;
  const std::string line =
      printable((fits ? *openHeading + ": " : "").append(step)).substr(0, room);
  std::fprintf(stderr, "\r%-*s", std::exchange(drawn, static_cast<int>(line.size())), line.c_str());
  return true;
}

void ProgressLine::erase() {
  const std::scoped_lock lock(mutex);
  if (drawn != 0)
    std::fprintf(stderr, "\r%*s\r", std::exchange(drawn, 0), "");
}

} // namespace ingot
