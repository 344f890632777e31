#pragma once

#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <string>
#include <string_view>

namespace ingot {

/// Who wrote some text, from the most trusted on.
enum class Origin : char {
  Template,
  /// The operator. Of the control tokens, it is part only of those that concern reasoning.
  System,
  /// The model. It is never part of a control token.
  Message,
  /// A user or a tool. Nor is it part of a token that frames reasoning, calls or their results.
  Outsider,
};

/// Text that knows the origin of each of its bytes.
class MarkedText {
public:
  MarkedText() = default;
  explicit MarkedText(std::string_view text, Origin origin = Origin::Template) {
    append(text, origin);
  }

  void append(std::string_view more, Origin origin = Origin::Template) {
    checkRoomFor(more.size());
    text += more;
    marks.append(more.size(), static_cast<char>(origin));
  }

  void append(const MarkedText &other, size_t begin = 0, size_t size = std::string::npos) {
    const std::string_view more = other.view().substr(begin, size);
    checkRoomFor(more.size());
    text += more;
    marks.append(other.marks, begin, size);
  }

  MarkedText slice(size_t begin, size_t size = std::string::npos) const {
    MarkedText result;
    result.append(*this, begin, size);
    return result;
  }

  /// The least trusted of these bytes.
  Origin origin(size_t begin = 0, size_t size = std::string::npos) const {
    const std::string_view part = std::string_view(marks).substr(begin, size);
    return part.empty() ? Origin::Template : static_cast<Origin>(std::ranges::max(part));
  }

  std::string_view view() const { return text; }
  size_t size() const { return text.size(); }

private:
  void checkRoomFor(size_t more) const {
    if (text.size() + more > limits::MaxTextBytes)
      fail("the text is longer than the limit of ", limits::MaxTextBytes >> 20, " MiB");
  }

  std::string text;
  std::string marks;
};

} // namespace ingot
