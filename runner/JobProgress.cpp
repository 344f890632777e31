#include "runner/JobProgress.h"

#include "runtime/support/Error.h"
#include "runtime/support/Quantities.h"

#include <cstdio>
#include <unistd.h>

namespace ingot::runner {

JobProgress::JobProgress(std::string verb, size_t total, std::string noun, size_t inherited)
    : verb(std::move(verb)), noun(std::move(noun)), total(total), inherited(inherited),
      isTerminal(isatty(STDERR_FILENO) != 0) {}

JobProgress::~JobProgress() {
  if (isTerminal && shown != started)
    std::fprintf(stderr, "\r%60s\r", "");
}

void JobProgress::show(size_t done) {
  if (Clock::now() - shown < std::chrono::milliseconds(isTerminal ? 500 : 10000))
    return;
  shown = Clock::now();
  const std::chrono::duration<double> elapsed = shown - started;
  const std::string line =
      concat(verb, " ", done, " of ", total, " ", noun,
             describeTimeLeft(elapsed.count(), static_cast<double>(done - inherited),
                              static_cast<double>(total - done)));
  std::fprintf(stderr, isTerminal ? "\r%-60s" : "%s\n", line.c_str());
}

} // namespace ingot::runner
