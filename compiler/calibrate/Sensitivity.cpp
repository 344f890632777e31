#include "compiler/calibrate/Sensitivity.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::calibration {
namespace {

using eager::Rows;

struct Header {
  std::array<int32_t, Sensitivity::TypicalRows> typicalRows;
  float lookupShare;
  uint32_t vectors;
};

double energyOf(std::span<const float> values) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double x) { return x * x; });
}

/// An even count keeps what follows aligned.
size_t evened(size_t count) { return count + count % 2; }

} // namespace

void Sensitivity::Builder::addLinear(const Rows &inputs, const Rows &slopes) {
  for (int64_t token = 0; token < inputs.count; ++token) {
    const double inputEnergy = energyOf(inputs[token]);
    const std::span slope = slopes[token];
    for (size_t row = 0; row < slope.size(); ++row)
      rowCosts[row] += inputEnergy * slope[row] * slope[row];
    addVector(inputs[token], energyOf(slope));
  }
}

void Sensitivity::Builder::addLookup(eager::Integers ids, const Rows &slopes) {
  for (int64_t token = 0; token < slopes.count; ++token) {
    const std::span slope = slopes[token];
    rowCosts[ids[token]] += energyOf(slope);
    for (size_t column = 0; column < slope.size(); ++column)
      lookupEnergies[column] += slope[column] * slope[column];
    addVector(slope, 1);
  }
}

void Sensitivity::Builder::addVector(std::span<const float> vector, double energy) {
  const auto factor = static_cast<float>(std::sqrt(energy));
  vectors.resize(vectors.size() + vector.size());
  std::ranges::transform(vector, vectors.end() - std::ssize(vector),
                         [factor](float x) { return narrowToBf16(x * factor); });
}

bool Sensitivity::Builder::isFinite() const {
  return std::isfinite(std::reduce(rowCosts.begin(), rowCosts.end()));
}

std::string Sensitivity::Builder::serialize() const {
  std::vector<double> sums(rowCosts.size());
  std::partial_sum(rowCosts.begin(), rowCosts.end(), sums.begin());
  const double ofLookups = std::reduce(lookupEnergies.begin(), lookupEnergies.end(), 0.0);
  Header header{.lookupShare =
                    static_cast<float>(ofLookups > 0 ? std::min(ofLookups / sums.back(), 1.0) : 0),
                .vectors = static_cast<uint32_t>(vectors.size() / lookupEnergies.size())};
  for (int64_t i = 0; i < TypicalRows; ++i)
    header.typicalRows[i] = static_cast<int32_t>(
        std::ranges::lower_bound(sums, sums.back() * (i + 0.5) / TypicalRows) - sums.begin());
  std::string bytes(bytesOf(std::array{header}));
  bytes += bytesOf(lookupEnergies);
  bytes += bytesOf(vectors);
  bytes.append((evened(vectors.size()) - vectors.size()) * sizeof(uint16_t), '\0');
  return bytes;
}

Sensitivity::Sensitivity(std::string_view &bytes, int64_t columns) {
  const Header &header = takeFront<Header>(bytes, 1).front();
  typicalRows = header.typicalRows;
  lookupShare = header.lookupShare;
  lookupEnergies = takeFront<float>(bytes, columns);
  const size_t count = header.vectors * columns;
  vectors = takeFront<uint16_t>(bytes, evened(count)).first(count);
}

double Sensitivity::costOf(const Rows &errors) const {
  Rows widened(std::ssize(vectors) / errors.width, errors.width);
  widen(FloatType::BF16, vectors.data(), vectors.size(), widened.values.data());
  std::vector<float> moves(errors.count * widened.count);
  eager::multiplyTransposed(errors.values.data(), errors.count, widened.values.data(),
                            widened.count, errors.width, moves.data(), widened.count);
  return energyOf(moves) / errors.count / 2;
}

} // namespace ingot::calibration
