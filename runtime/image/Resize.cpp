#include "runtime/image/Resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ingot::image {
namespace {

constexpr int64_t Channels = Pixels::Channels;

double radiusOf(Filter filter) { return 1 + static_cast<int>(filter); }

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

double weightAt(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radiusOf(filter))
    return 0;
  if (filter == Filter::Bilinear)
    return 1 - x;
  if (filter == Filter::Lanczos)
    return sinc(x) * sinc(x / 3);
  // Keys's cubic with Pillow's constant. OpenCV has -0.75.
  constexpr double A = -0.5;
  return x < 1 ? ((A + 2) * x - (A + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * A;
}

/// The taps of one axis in fixed point, with as many bits as leave the largest weight within 16.
struct FixedTaps {
  FixedTaps(Filter filter, int64_t sourceLength, int64_t length) {
    constexpr int MostBits = 22;
    const std::vector<Taps> exact = tapsFor(filter, sourceLength, length);
    double largest = 0;
    for (const Taps &taps : exact)
      largest = std::max(largest, std::ranges::max(taps.weights));
    while (bits < MostBits && std::lround(std::ldexp(largest, bits + 1)) <= INT16_MAX)
      ++bits;
    for (const Taps &taps : exact) {
      firsts.push_back(taps.first);
      weights.emplace_back();
      for (const double weight : taps.weights)
        weights.back().push_back(static_cast<int16_t>(std::lround(std::ldexp(weight, bits))));
    }
  }

  uint8_t levelOf(int32_t sum) const {
    return std::clamp((sum + (1 << (bits - 1))) >> bits, 0, 255);
  }

  int bits = 0;
  std::vector<int64_t> firsts;
  std::vector<std::vector<int16_t>> weights;
};

Pixels resizeRows(const Pixels &source, int64_t width, Filter filter) {
  const FixedTaps taps(filter, source.size.width, width);
  Pixels result({width, source.size.height});
  for (int64_t y = 0; y < source.size.height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const uint8_t *pixel = source.at(taps.firsts[x], y);
      std::array<int32_t, Channels> sums{};
      for (const int16_t weight : taps.weights[x])
        for (int32_t &sum : sums)
          sum += weight * *pixel++;
      std::ranges::transform(sums, result.at(x, y), [&](int32_t sum) { return taps.levelOf(sum); });
    }
  }
  return result;
}

Pixels resizeColumns(const Pixels &source, int64_t height, Filter filter) {
  const FixedTaps taps(filter, source.size.height, height);
  Pixels result({source.size.width, height});
  std::vector<int32_t> sums;
  for (int64_t y = 0; y < height; ++y) {
    sums.assign(source.size.width * Channels, 0);
    int64_t row = taps.firsts[y];
    for (const int16_t weight : taps.weights[y]) {
      const uint8_t *levels = source.at(0, row++);
      for (int32_t &sum : sums)
        sum += weight * *levels++;
    }
    std::ranges::transform(sums, result.at(0, y), [&](int32_t sum) { return taps.levelOf(sum); });
  }
  return result;
}

} // namespace

std::vector<Taps> tapsFor(Filter filter, int64_t sourceLength, int64_t length) {
  const double scale = static_cast<double>(sourceLength) / static_cast<double>(length);
  const double width = std::max(scale, 1.0);
  const double reach = radiusOf(filter) * width;
  std::vector<Taps> all(length);
  for (int64_t index = 0; index < length; ++index) {
    Taps &taps = all[index];
    const double centre = scale * (static_cast<double>(index) + 0.5);
    taps.first = std::max<int64_t>(std::lround(centre - reach), 0);
    const int64_t end = std::min<int64_t>(std::lround(centre + reach), sourceLength);
    for (int64_t at = taps.first; at < end; ++at)
      taps.weights.push_back(weightAt(filter, (static_cast<double>(at) - centre + 0.5) / width));
    const double total = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0);
    for (double &weight : taps.weights)
      weight /= total;
  }
  return all;
}

Pixels resize(const Pixels &source, Size size, Filter filter) {
  const bool keepsWidth = size.width == source.size.width;
  if (size.height == source.size.height)
    return keepsWidth ? source : resizeRows(source, size.width, filter);
  // The rows go first, and are rounded to bytes.
  return keepsWidth ? resizeColumns(source, size.height, filter)
                    : resizeColumns(resizeRows(source, size.width, filter), size.height, filter);
}

} // namespace ingot::image
