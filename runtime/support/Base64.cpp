#include "runtime/support/Base64.h"

#include <cstdint>

namespace ingot {
namespace {

constexpr std::string_view Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

} // namespace

std::string encodeBase64(std::string_view bytes) {
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - first);
    uint32_t group = 0;
    for (size_t at = 0; at < count; ++at)
      group |= uint32_t{static_cast<uint8_t>(bytes[first + at])} << (16 - 8 * at);
    for (size_t at = 0; at < 4; ++at)
      text += at <= count ? Digits[group >> (18 - 6 * at) & 63] : '=';
  }
  return text;
}

std::optional<std::string> decodeBase64(std::string_view text) {
  if (text.empty() || text.size() % 4 != 0)
    return std::nullopt;
  std::string bytes;
  uint32_t bits = 0;
  int bitCount = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t value = Digits.find(digit);
    if (value == std::string_view::npos)
      return std::nullopt;
    bits = (bits << 6) | value;
    bitCount += 6;
    if (bitCount >= 8) {
      bitCount -= 8;
      bytes += static_cast<char>(bits >> bitCount);
    }
  }
  return bytes;
}

} // namespace ingot
