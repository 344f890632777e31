#include "runtime/image/DataUrl.h"
#include "runtime/image/Decode.h"
#include "runtime/image/Resize.h"
#include "runtime/support/Error.h"
#include "runtime/support/MappedFile.h"

#include <gtest/gtest.h>

namespace ingot::image {
namespace {

namespace fs = std::filesystem;

const fs::path Folder = INGOT_FIXTURES "/images";

std::vector<fs::path> picturesWithExpectations() {
  std::vector<fs::path> paths;
  for (const fs::directory_entry &entry : fs::directory_iterator(Folder))
    if (entry.path().extension() == ".ppm")
      paths.push_back(Folder / entry.path().stem());
  return paths;
}

TEST(Image, EveryFormHasPillowsPixels) {
  ASSERT_GT(picturesWithExpectations().size(), 25);
  for (const fs::path &path : picturesWithExpectations()) {
    const Pixels pixels = decode(readImageFile(path));
    const std::string file = concat("P6\n", pixels.size.width, " ", pixels.size.height, "\n255\n") +
                             std::string(pixels.levels.begin(), pixels.levels.end());
    EXPECT_TRUE(file == readImageFile(path.string() + ".ppm")) << path;
  }
}

TEST(Image, AFileThatIsCutIsRefusedOrWhole) {
  for (const fs::path &path : picturesWithExpectations()) {
    const std::string file = readImageFile(path);
    const Pixels whole = decode(file);
    for (size_t size = 0; size < file.size(); size += 1 + size / 40) {
      std::optional<Pixels> cut;
      try {
        cut = decode(file.substr(0, size));
      } catch (const Error &) {
        continue;
      }
      EXPECT_TRUE(cut->levels == whole.levels) << path << " at " << size;
    }
  }
}

TEST(Image, ResizingHasTorchvisionsLevels) {
  const Pixels board = decode(readImageFile(Folder / "resized/board.png"));
  for (const auto &[name, filter] : {std::pair("bilinear", Filter::Bilinear),
                                     {"bicubic", Filter::Bicubic},
                                     {"lanczos", Filter::Lanczos}}) {
    for (const int width : {112, 20, 97}) {
      const Pixels expected =
          decode(readImageFile(Folder / concat("resized/", name, "-", width, ".png")));
      EXPECT_TRUE(resize(board, expected.size, filter).levels == expected.levels) << name << width;
    }
  }
}

TEST(Image, ADataUrlMayHaveLineBreaksAndLackItsPadding) {
  EXPECT_EQ(fileInDataUrl("DATA:image/x;BASE64,R0lG\r\nOA"), "GIF8");
  EXPECT_EQ(dataUrlOf("GIF89"), "data:image/gif;base64,R0lGODk=");
  EXPECT_THROW(fileInDataUrl("data:image/png,R0lG"), Error);
}

} // namespace
} // namespace ingot::image
