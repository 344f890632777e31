#pragma once

#include "runtime/image/Pixels.h"

namespace ingot::image {

enum class Filter : uint8_t { Bilinear, Bicubic, Lanczos };

/// One value of a resampled line, as a weighted sum of adjacent values of the source.
struct Taps {
  int64_t first = 0;
  std::vector<double> weights;
};

/// For each of `length` values. Shrinking widens the filter, so that it does not alias.
std::vector<Taps> tapsFor(Filter filter, int64_t sourceLength, int64_t length);

/// With the levels that torchvision gives, which transformers' processors call.
Pixels resize(const Pixels &source, Size size, Filter filter);

} // namespace ingot::image
