#include "runtime/image/Codecs.h"
#include "runtime/support/Error.h"

#include <cstring>
#include <png.h>

namespace ingot::image {
namespace {

/// It unwinds through the library's frames, as its own `longjmp` would.
[[noreturn]] void refuse(png_structp /*png*/, const char *reason) {
  fail("the PNG file is damaged: ", reason);
}

void readBytes(png_structp png, png_bytep target, size_t size) {
  auto &rest = *static_cast<std::string_view *>(png_get_io_ptr(png));
  if (size > rest.size())
    refuse(png, "it is cut short");
  std::memcpy(target, rest.data(), size);
  rest.remove_prefix(size);
}

struct Reader {
  Reader() = default;
  Reader(const Reader &) = delete;
  Reader &operator=(const Reader &) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse,
                                           [](png_structp, const char * /*warning*/) {});
  png_infop info = png_create_info_struct(png);
};

} // namespace

Stored readPng(std::string_view file) {
  const Reader reader;
  png_structp png = reader.png;
  png_infop info = reader.info;
  if (!info)
    throw std::bad_alloc();
  png_set_read_fn(png, &file, readBytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  // These are compressed, and so can be of any size.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                              reinterpret_cast<png_const_bytep>("iCCP\0iTXt\0zTXt"), 3);
  png_read_info(png, info);
  Stored stored({png_get_image_width(png, info), png_get_image_height(png, info)}, 4);

  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, 0xFF, PNG_FILLER_AFTER);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t y = 0; y < stored.size.height; ++y)
      png_read_row(png, stored.row(y), nullptr);
  png_read_end(png, info);

  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif) != 0)
    stored.exif.assign(exif, exif + size);
  return stored;
}

} // namespace ingot::image
