// What did the recipe cost a vision tower?
#pragma once

#include "compiler/diff/Report.h"
#include "runtime/backend/Backend.h"
#include "runtime/image/Image.h"

namespace ingot::diff {

/// Compares the tokens that the two language models' towers make of the image's first and last
/// view.
ImageCostReport measureImageCost(Backend &exported, Backend &reference, const image::Image &image);

} // namespace ingot::diff
