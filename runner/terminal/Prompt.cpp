#include "runner/terminal/Prompt.h"

#include "runner/terminal/Reply.h"
#include "runtime/support/Encoding.h"
#include "runtime/support/FileStamp.h"
#include "runtime/support/MappedFile.h"

#include <iostream>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ingot::runner {
namespace {

/// Not a terminal, and not a device such as /dev/null.
bool inputIsRedirected() {
  struct stat status{};
  return fstat(STDIN_FILENO, &status) == 0 &&
         (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/// Empty unless the standard input is redirected.
std::string readPipedText() {
  if (!inputIsRedirected())
    return "";
  // A parent may leave us a pipe that it never closes, which looks just like a slow one.
  constexpr int QuietMs = 1000;
  if (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, QuietMs) == 0)
    note("note: waiting for text on the standard input; if there is none, add `< /dev/null`");
  return decodeText({std::istreambuf_iterator<char>(std::cin), {}}, "the standard input");
}

} // namespace

std::optional<std::string> givenPrompt(const FrontendOptions &options) {
  return options.promptPath.empty() ? options.prompt : readTextFile(options.promptPath);
}

std::string promptText(const FrontendOptions &options) {
  if (std::optional<std::string> given = givenPrompt(options)) {
    // The input may be meant for a loop that calls us, so it is left where it is.
    if (int waiting = 0; options.prompt && inputIsRedirected() &&
                         ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
      note("note: the prompt is that of -i; the text on the standard input is not read");
    return std::move(*given);
  }
  const std::string piped = readPipedText();
  return piped.empty() ? options.defaultPrompt : piped;
}

std::optional<std::string> pipedAndGivenPrompt(const FrontendOptions &options) {
  std::optional<std::string> given = givenPrompt(options);
  std::string piped = isOpenAs(options.promptPath, STDIN_FILENO) ? "" : readPipedText();
  if (piped.empty())
    return given;
  if (given.value_or("").empty())
    return piped;
  return concat(piped, piped.ends_with('\n') ? "\n" : "\n\n", *given);
}

} // namespace ingot::runner
