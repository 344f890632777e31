#include "compiler/diff/ImageCost.h"

#include "compiler/diff/TaskCost.h"
#include "runtime/engine/Tower.h"

namespace ingot::diff {

ImageCostReport measureImageCost(Backend &exported, Backend &reference, const image::Image &image) {
  Tower own(exported);
  Tower exact(reference);
  std::vector views = {image.views.front()};
  if (image.views.size() > 1)
    views.push_back(image.views.back());
  ImageCostReport report;
  int64_t rows = 0;
  for (const auto &view : views) {
    const int64_t tokens = view->tokens.area();
    const Features got = own.read(*view);
    for (const auto &[port, wanted] : exact.read(*view)) {
      const size_t width = wanted.size() / tokens;
      for (size_t first = 0; first < wanted.size(); first += width, ++rows) {
        const auto one = std::span(got.at(port)).subspan(first, width);
        const auto other = std::span(wanted).subspan(first, width);
        const double cosine = cosineOf(one, other);
        report.meanCosine += cosine;
        report.lowestCosine = std::min(report.lowestCosine, cosine);
      }
    }
    report.tokens += tokens;
  }
  report.meanCosine /= static_cast<double>(rows);
  return report;
}

} // namespace ingot::diff
