#include "runtime/image/Codecs.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

#include <array>
#include <cstdio>

#include <jerror.h>
#include <jpeglib.h>

namespace ingot::image {
namespace {

constexpr int ExifMarker = JPEG_APP0 + 1;

/// It unwinds through the library's frames, as the `longjmp` of its manual would.
[[noreturn]] void refuse(j_common_ptr jpeg) {
  if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
    throw std::bad_alloc();
  std::array<char, JMSG_LENGTH_MAX> reason{};
  jpeg->err->format_message(jpeg, reason.data());
  fail("the JPEG file cannot be read: ", reason.data());
}

/// After these the library would make up the pixels that it lacks. Cameras' files cause others.
void refuseLosses(j_common_ptr jpeg, int /*level*/) {
  for (const int loss : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC})
    if (jpeg->err->msg_code == loss)
      refuse(jpeg);
}

void countScans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > limits::MaxJpegScans)
    fail("the JPEG file has more than ", limits::MaxJpegScans, " scans");
}

struct Reader {
  Reader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = refuse;
    errors.emit_message = refuseLosses;
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
  }
  Reader(const Reader &) = delete;
  Reader &operator=(const Reader &) = delete;
  ~Reader() { jpeg_destroy_decompress(&jpeg); }

  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = countScans};
  jpeg_decompress_struct jpeg{};
};

/// Files hold 255 less each ink, as Photoshop writes them.
void inksToLight(std::vector<uint8_t> &levels) {
  for (size_t pixel = 0; pixel < levels.size(); pixel += 4) {
    for (size_t ink = pixel; ink < pixel + 3; ++ink)
      levels[ink] = (levels[ink] * levels[pixel + 3] + 127) / 255;
    levels[pixel + 3] = 255;
  }
}

} // namespace

Stored readJpeg(std::string_view file) {
  Reader reader;
  jpeg_decompress_struct &jpeg = reader.jpeg;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char *>(file.data()), file.size());
  jpeg_save_markers(&jpeg, ExifMarker, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  const bool hasInks = jpeg.out_color_space == JCS_CMYK;
  if (!hasInks)
    jpeg.out_color_space = JCS_RGB;
  Stored stored({jpeg.image_width, jpeg.image_height}, hasInks ? 4 : 3);
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker; marker = marker->next)
    if (const std::string_view data(reinterpret_cast<const char *>(marker->data),
                                    marker->data_length);
        data.starts_with("Exif") && stored.exif.empty())
      stored.exif = data;

  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = stored.row(jpeg.output_scanline);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  if (hasInks)
    inksToLight(stored.levels);
  return stored;
}

} // namespace ingot::image
