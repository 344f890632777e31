// The output of a batch, which is also its record of what is done.
//
// Each answer is appended as one line as soon as it is there. A run that is killed thus leaves
// whole answers and at most the start of one more, which the next run drops. At the end the lines
// are put in the order of the requests.
#pragma once

#include "runner/batch/RequestLines.h"

#include <cstdio>
#include <memory>
#include <span>

namespace ingot::serve {

class AnswerFile {
public:
  /// Fails, and changes nothing, if the file holds anything but answers to `requests`, or if
  /// another run is writing it. Errors that other lines got are dropped, so that those lines can be
  /// mended. With no path, or that of a pipe or a device, it only writes.
  AnswerFile(std::string given, std::span<const RequestLine> requests);

  bool has(size_t index) const { return places[index].size != 0; }
  size_t count() const { return answered; }
  size_t errors() const { return failed; }

  /// `answer` is a line without its end.
  void add(size_t index, std::string answer, bool isError);
  void finish();

private:
  struct Place {
    uint64_t offset = 0;
    size_t size = 0;
  };

  void readEarlier(std::span<const RequestLine> requests);
  [[noreturn]] void refuseToWrite() const;

  const std::string path;
  std::unique_ptr<FILE, int (*)(FILE *)> file{stdout, std::fflush};
  bool isRegular = false;
  /// Of each request's line in the file.
  std::vector<Place> places;
  uint64_t end = 0;
  size_t answered = 0;
  size_t failed = 0;
};

} // namespace ingot::serve
