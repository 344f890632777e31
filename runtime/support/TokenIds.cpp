#include "runtime/support/TokenIds.h"

#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"

#include <charconv>

namespace ingot {

std::vector<int32_t> readIds(const std::string &path) {
  std::istringstream words(readTextFile(path));
  std::vector<int32_t> ids;
  for (std::string word; words >> word;) {
    const char *end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, ids.emplace_back());
    if (error != std::errc() || stop != end)
      fail(path, ": expected token ids separated by white space, but word ", ids.size(), " is '",
           word.substr(0, 40).c_str(), "'");
  }
  return ids;
}

} // namespace ingot
