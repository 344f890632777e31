// Text as users save it, and as messages show it.
#pragma once

#include "runtime/support/Error.h"

#include <functional>
#include <string>
#include <string_view>

namespace ingot {

std::string_view withoutByteOrderMark(std::string_view text);

/// Whether these are the few lines that Git leaves in place of a large file.
bool isLfsPointer(std::string_view bytes);

/// Changes only ASCII.
std::string lowerCase(std::string_view text);

/// A name taken from a file, in quotes, shortened and without control characters.
std::string quote(std::string_view name);

/// Such as "a, b, c".
template <typename Range, typename Projection = std::identity>
std::string listed(const Range &items, Projection projection = {}) {
  std::string text;
  for (const auto &item : items)
    text += concat(text.empty() ? "" : ", ", std::invoke(projection, item));
  return text;
}

} // namespace ingot
