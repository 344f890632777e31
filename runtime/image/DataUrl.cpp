#include "runtime/image/DataUrl.h"

#include "runtime/image/Decode.h"
#include "runtime/support/Base64.h"
#include "runtime/support/Error.h"
#include "runtime/support/Text.h"

namespace ingot::image {

std::string fileInDataUrl(std::string_view url) {
  const size_t comma = url.find(',');
  if (lowerCase(url.substr(0, 5)) != "data:" || comma == std::string_view::npos ||
      !lowerCase(url.substr(0, comma)).ends_with(";base64"))
    fail("Ingot fetches nothing; send the image itself, as data:image/png;base64,...");
  // The program `base64` breaks its lines, and some libraries leave the padding out.
  std::string digits(url.substr(comma + 1));
  std::erase_if(digits, [](char each) { return each == '\n' || each == '\r' || each == ' '; });
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::optional<std::string> file = decodeBase64(digits);
  if (!file)
    fail("the image's data is not base64");
  return std::move(*file);
}

std::string dataUrlOf(std::string_view file) {
  return concat("data:", mediaTypeOf(file), ";base64,", encodeBase64(file));
}

} // namespace ingot::image
