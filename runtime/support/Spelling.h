// What a user may have meant by a word that names nothing.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot {

/// The candidate that takes the fewest slips to type as `typed`, if those are few for its length.
/// A slip is a letter more, less or other, or two letters swapped; letter case does not count.
std::optional<std::string> nearestTo(std::string_view typed,
                                     std::span<const std::string> candidates);

/// Such as "; did you mean 'export'?", or nothing.
std::string suggestion(std::string_view typed, std::span<const std::string> candidates);

/// The same for a path that does not exist, among the files beside it.
std::string pathSuggestion(const std::filesystem::path &typed);

} // namespace ingot
