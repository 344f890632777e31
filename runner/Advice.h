#pragma once

#include <span>
#include <string>

namespace ingot::runner {

/// What to append to the message of a command line that was refused: the flag that is nearest to a
/// mistyped one, or ours for one of llama.cpp's. Empty if there is nothing to say.
std::string adviseOnFlags(std::span<const std::string> words, std::span<const std::string> flags);

/// Whether ingot-run's mode of this name heeds the flag, in any of its spellings.
bool isReadInMode(std::string_view flag, std::string_view mode);

} // namespace ingot::runner
