#include "runtime/image/Codecs.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <gif_lib.h>
#include <memory>

namespace ingot::image {
namespace {

void check(bool isSound) {
  if (!isSound)
    fail("the GIF file is damaged or cut short");
}

int readBytes(GifFileType *gif, GifByteType *target, int size) {
  auto &rest = *static_cast<std::string_view *>(gif->UserData);
  const size_t copied = rest.copy(reinterpret_cast<char *>(target), size);
  rest.remove_prefix(copied);
  return static_cast<int>(copied);
}

/// Returns the colour that is transparent in that frame, if one is.
int skipToFirstFrame(GifFileType &gif) {
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  while (true) {
    GifRecordType record{};
    check(DGifGetRecordType(&gif, &record) == GIF_OK && record != TERMINATE_RECORD_TYPE);
    if (record == IMAGE_DESC_RECORD_TYPE)
      break;
    int code = 0;
    GifByteType *block = nullptr;
    check(DGifGetExtension(&gif, &code, &block) == GIF_OK);
    if (block && code == GRAPHICS_EXT_FUNC_CODE)
      check(DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK);
    while (block)
      check(DGifGetExtensionNext(&gif, &block) == GIF_OK);
  }
  check(DGifGetImageHeader(&gif) == GIF_OK);
  return control.TransparentColor;
}

/// In the order in which the file has them.
std::vector<int> rowsOf(const GifImageDesc &frame) {
  using Passes = std::vector<std::pair<int, int>>;
  std::vector<int> rows;
  for (const auto &[first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}})
    for (int row = first; row < frame.Height; row += step)
      rows.push_back(frame.Top + row);
  return rows;
}

} // namespace

Stored readGif(std::string_view file) {
  const auto close = [](GifFileType *open) { DGifCloseFile(open, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&file, readBytes, nullptr));
  check(gif != nullptr);
  const int transparent = skipToFirstFrame(*gif);
  const GifImageDesc &frame = gif->Image;
  const ColorMapObject *palette = frame.ColorMap ? frame.ColorMap : gif->SColorMap;
  check(palette && frame.Width > 0 && frame.Height > 0);
  // What the frame does not cover stays transparent.
  Stored stored({std::max(gif->SWidth, frame.Left + frame.Width),
                 std::max(gif->SHeight, frame.Top + frame.Height)},
                4);
  std::vector<GifPixelType> line(frame.Width);
  for (const int row : rowsOf(frame)) {
    check(DGifGetLine(gif.get(), line.data(), frame.Width) == GIF_OK);
    for (int64_t x = 0; x < frame.Width; ++x) {
      if (line[x] == transparent)
        continue;
      check(line[x] < palette->ColorCount);
      const auto [red, green, blue] = palette->Colors[line[x]];
      std::ranges::copy(std::initializer_list<uint8_t>{red, green, blue, 255},
                        stored.row(row) + 4 * (frame.Left + x));
    }
  }
  return stored;
}

} // namespace ingot::image
