#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot::serve {

/// A line of a batch file that is not blank.
struct RequestLine {
  /// From 1, blank lines included.
  size_t number;
  /// Its answer's. It stands for the line's text and for the model, so that a later run can tell
  /// whether an answer is to this very request.
  std::string id;
  std::optional<std::string> customId;
  std::string url;
  std::string body;
  /// Why it is no request; empty if it is one.
  std::string fault;
};

constexpr std::string_view AnswerIdPrefix = "batch_req_";

/// `modelIdentity` is as in IngotModelInfo.
std::vector<RequestLine> readRequestLines(std::string_view text, uint64_t modelIdentity);

} // namespace ingot::serve
