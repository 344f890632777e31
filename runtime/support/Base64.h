#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

std::string encodeBase64(std::string_view bytes);
/// Nothing unless it is base64, with its padding.
std::optional<std::string> decodeBase64(std::string_view text);

} // namespace ingot
