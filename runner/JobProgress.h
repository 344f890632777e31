#pragma once

#include <chrono>
#include <string>

namespace ingot::runner {

/// A line on stderr now and then, once a job has proved long. A terminal has it redrawn in place.
class JobProgress {
public:
  /// Such as "embedded 3 of 9 texts". An earlier run has done the `inherited` ones.
  JobProgress(std::string verb, size_t total, std::string noun, size_t inherited = 0);
  JobProgress(const JobProgress &) = delete;
  JobProgress &operator=(const JobProgress &) = delete;
  ~JobProgress();

  void show(size_t done);

private:
  using Clock = std::chrono::steady_clock;

  std::string verb, noun;
  size_t total, inherited;
  bool isTerminal;
  Clock::time_point started = Clock::now();
  Clock::time_point shown = started;
};

} // namespace ingot::runner
