#include "runtime/image/Decode.h"

#include "runtime/image/Codecs.h"
#include "runtime/image/Orientation.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <algorithm>
#include <array>

namespace ingot::image {
namespace {

struct Codec {
  std::string_view mediaType;
  size_t offset;
  std::string_view signature;
  Stored (*read)(std::string_view file);
};

constexpr auto Codecs = std::to_array<Codec>({{"image/png", 0, "\x89PNG", readPng},
                                              {"image/jpeg", 0, "\xFF\xD8\xFF", readJpeg},
                                              {"image/webp", 8, "WEBP", readWebp},
                                              {"image/gif", 0, "GIF8", readGif}});

const Codec *codecOf(std::string_view file) {
  const auto *found = std::ranges::find_if(Codecs, [&](const Codec &codec) {
    return file.size() > codec.offset && file.substr(codec.offset).starts_with(codec.signature);
  });
  return found == Codecs.end() ? nullptr : found;
}

/// In place, since a photo can take hundreds of megabytes.
Pixels onWhite(Stored stored) {
  std::vector<uint8_t> &levels = stored.levels;
  for (int64_t pixel = 0; stored.channels == 4 && pixel < stored.size.area(); ++pixel) {
    const int alpha = levels[4 * pixel + 3];
    for (int64_t channel = 0; channel < Pixels::Channels; ++channel)
      levels[3 * pixel + channel] =
          (levels[4 * pixel + channel] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
  levels.resize(stored.size.area() * Pixels::Channels);
  Pixels pixels;
  pixels.size = stored.size;
  pixels.levels = std::move(levels);
  return pixels;
}

} // namespace

Stored::Stored(Size size, int64_t channels) : size(size), channels(channels) {
  if (size.width < 1 || size.height < 1)
    fail("the image has no pixels");
  if (std::max(size.width, size.height) > limits::MaxImageSide ||
      size.area() > limits::MaxImagePixels)
    fail("the image has ", size.width, " x ", size.height, " pixels, and the limits are ",
         limits::MaxImagePixels, " in all and ", limits::MaxImageSide, " on a side");
  levels.resize(size.area() * channels);
}

std::string_view mediaTypeOf(std::string_view file) {
  const Codec *codec = codecOf(file);
  return codec ? codec->mediaType : "";
}

Pixels decode(std::string_view file) {
  if (file.size() > limits::MaxImageBytes)
    fail("the image has ", file.size(), " bytes, and the limit is ", limits::MaxImageBytes);
  const Codec *codec = codecOf(file);
  if (!codec)
    fail("the image is not a PNG, JPEG, WebP or GIF file");
  Stored stored = codec->read(file);
  const int orientation = orientationIn(stored.exif);
  return upright(onWhite(std::move(stored)), orientation);
}

} // namespace ingot::image
