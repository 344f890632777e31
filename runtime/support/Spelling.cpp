#include "runtime/support/Spelling.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace ingot {
namespace {

/// Longer words are no names, and the work grows with the square.
constexpr size_t MostLetters = 256;

size_t slipsBetween(const std::string &a, const std::string &b) {
  std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t &slips = table[i][j] = i + j;
      if (i > 0 && j > 0)
        slips = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                          table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        slips = std::min(slips, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

std::string asking(const std::string &meant) { return concat("; did you mean '", meant, "'?"); }

} // namespace

std::optional<std::string> nearestTo(std::string_view typed,
                                     std::span<const std::string> candidates) {
  const std::string word = lowerCase(typed.substr(0, MostLetters));
  std::optional<std::string> nearest;
  size_t fewest = std::clamp<size_t>((word.size() + 1) / 3, 1, 4) + 1;
  for (const std::string &candidate : candidates) {
    if (const size_t slips = slipsBetween(word, lowerCase(candidate)); slips < fewest) {
      fewest = slips;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggestion(std::string_view typed, std::span<const std::string> candidates) {
  const std::optional<std::string> nearest = nearestTo(typed, candidates);
  return nearest && *nearest != typed ? asking(*nearest) : "";
}

std::string pathSuggestion(const std::filesystem::path &typed) {
  const std::filesystem::path path = typed.has_filename() ? typed : typed.parent_path();
  std::error_code ignored;
  if (exists(symlink_status(path, ignored)))
    return "";
  std::vector<std::string> names;
  for (const auto &entry : std::filesystem::directory_iterator("." / path.parent_path(), ignored))
    names.push_back(entry.path().filename().string());
  const std::optional<std::string> nearest = nearestTo(path.filename().string(), names);
  return nearest ? asking((path.parent_path() / *nearest).string()) : "";
}

} // namespace ingot
