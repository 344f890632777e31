// The routes of llama.cpp's server that editors and other tools use.
#pragma once

#include "runner/protocols/Endpoint.h"

namespace ingot::serve {

/// What /infill asks of its answer.
struct InfillOptions {
  /// The text ends before a line that is indented less.
  size_t leastIndent = 0;
  /// Unless it is 0, the text ends with the first line that ends this long after its first token.
  std::chrono::milliseconds patience{0};
  /// If there are any, the last event has only these, such as "timings/prompt_n".
  std::vector<std::string> fields;
};

std::unique_ptr<Response> makeInfillResponse(const Completion &completion,
                                             const ServedModel &served, Output &out,
                                             const InfillOptions &options);

} // namespace ingot::serve
