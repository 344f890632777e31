#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot::grammar {

/// Where a text stands within a character.
struct Utf8State {
  /// Nothing if the bytes make the text invalid: an overlong form, a surrogate, or a stray byte.
  std::optional<Utf8State> after(std::string_view bytes) const {
    Utf8State state = *this;
    for (const uint8_t byte : bytes) {
      if (state.missing != 0 && byte >= state.lowest && byte <= state.highest)
        state = {state.missing - 1};
      else if (state.missing != 0 || (byte >= 0x80 && (byte < 0xC2 || byte > 0xF4)))
        return std::nullopt;
      else if (byte >= 0xF0)
        state = {3, byte == 0xF0 ? 0x90 : 0x80, byte == 0xF4 ? 0x8F : 0xBF};
      else if (byte >= 0xE0)
        state = {2, byte == 0xE0 ? 0xA0 : 0x80, byte == 0xED ? 0x9F : 0xBF};
      else if (byte >= 0x80)
        state = {1};
    }
    return state;
  }

  int missing = 0;
  /// Of the next byte, if any is missing.
  int lowest = 0x80;
  int highest = 0xBF;
};

} // namespace ingot::grammar
