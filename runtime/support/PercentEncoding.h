#pragma once

#include <charconv>
#include <cstdint>
#include <string>

namespace ingot {

/// Replaces each %XX with its byte.
inline std::string percentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool isEscape = text.size() >= 3 && text[0] == '%' &&
                          std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    decoded += isEscape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(isEscape ? 3 : 1);
  }
  return decoded;
}

} // namespace ingot
