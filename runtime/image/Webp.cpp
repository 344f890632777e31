#include "runtime/image/Codecs.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <memory>
#include <webp/demux.h>

namespace ingot::image {

Stored readWebp(std::string_view file) {
  constexpr const char *Damaged = "the WebP file is damaged or cut short";
  const WebPData data{reinterpret_cast<const uint8_t *>(file.data()), file.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0)
    fail(Damaged);
  Stored stored({width, height}, 4);

  // It takes a still picture too, and gives red, green, blue and alpha.
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder *)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  uint8_t *frame = nullptr;
  if (int time = 0; !decoder || WebPAnimDecoderGetInfo(decoder.get(), &info) == 0 ||
                    stored.size != Size{info.canvas_width, info.canvas_height} ||
                    WebPAnimDecoderGetNext(decoder.get(), &frame, &time) == 0)
    fail(Damaged);
  std::copy_n(frame, stored.levels.size(), stored.levels.begin());

  if (WebPChunkIterator exif{};
      WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0) {
    stored.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return stored;
}

} // namespace ingot::image
