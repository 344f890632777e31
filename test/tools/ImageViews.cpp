// Usage: image-views MODEL.so IMAGE
// Prints the bytes of each view that the model makes of the image, one after the other.
#include "runtime/image/Image.h"
#include "runtime/model/ModelFile.h"
#include "runtime/support/MappedFile.h"

#include <cstdio>
#include <iostream>

int main(int /*argc*/, char **argv) try {
  const ingot::ModelFile model(argv[1]);
  const ingot::image::Image image(ingot::readImageFile(argv[2]), model.task().images.value());
  for (const auto &view : image.views)
    std::fwrite(view->pixels.levels.data(), 1, view->pixels.levels.size(), stdout);
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
