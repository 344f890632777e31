// JSON carries an image as "data:image/png;base64,...".
#pragma once

#include <string>
#include <string_view>

namespace ingot::image {

/// Fails for any other address, since nothing is fetched. The type that it states is not trusted.
std::string fileInDataUrl(std::string_view url);
std::string dataUrlOf(std::string_view file);

} // namespace ingot::image
