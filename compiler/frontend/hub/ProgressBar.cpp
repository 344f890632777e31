#include "compiler/frontend/hub/ProgressBar.h"

#include "runtime/support/Error.h"
#include "runtime/support/ProgressLine.h"
#include "runtime/support/Quantities.h"
#include "runtime/support/Terminal.h"

#include <algorithm>
#include <cstdio>
#include <unistd.h>

namespace ingot {

ProgressBar::ProgressBar(std::string label, bool isEnabled)
    : label(std::move(label)), isEnabled(isEnabled), isTerminal(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (done != 0)
    draw(/*isLast=*/true);
}

void ProgressBar::update(uint64_t done, uint64_t total) {
  first = std::min(first, done);
  this->done = done;
  this->total = total;
  if (Clock::now() - drawn > std::chrono::milliseconds(isTerminal ? 100 : 10000))
    draw(/*isLast=*/false);
}

void ProgressBar::draw(bool isLast) {
  drawn = Clock::now();
  if (!isEnabled)
    return;
  const auto megabytes = [](uint64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  const double fraction = total == 0 ? 0 : std::min(1.0, megabytes(done) / megabytes(total));
  const std::string bar(static_cast<size_t>(fraction * 10), '#');
  const std::chrono::duration<double> elapsed = drawn - started;
  const std::string left = describeTimeLeft(elapsed.count(), megabytes(done - first),
                                            isLast ? 0 : megabytes(total) - megabytes(done));
  if (ProgressLine::show(concat("downloading ", describeBytes(total), ", ",
                                static_cast<int>(100 * fraction), "%", left)))
    return;
  // It fits 80 columns, and covers a longer line before it.
  std::fprintf(stderr, "%s%-17.17s [%-10s] %3.0f%% %7.1f MB %5.1f MB/s%-20s%s",
               isTerminal ? "\r" : "", printable(label).c_str(), bar.c_str(), 100 * fraction,
               megabytes(done), megabytes(done - first) / elapsed.count(), left.c_str(),
               isTerminal && !isLast ? "" : "\n");
}

} // namespace ingot
