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
  std::array<int32_t, Sensitivity::TypicalRows> rowExperts;
  std::array<float, Sensitivity::TypicalRows> expertShares;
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

void Sensitivity::Builder::addLinear(const Rows &inputs, const Rows &slopes, int64_t expert) {
  expertRows = slopes.width;
  for (int64_t token = 0; token < inputs.count; ++token) {
    const double inputEnergy = energyOf(inputs[token]);
    const std::span slope = slopes[token];
    for (size_t row = 0; row < slope.size(); ++row)
      rowCosts[expert * expertRows + row] += inputEnergy * slope[row] * slope[row];
    addVector(inputs[token], energyOf(slope), expert);
  }
}

void Sensitivity::Builder::addLookup(eager::Integers ids, const Rows &slopes) {
  for (int64_t token = 0; token < slopes.count; ++token) {
    const std::span slope = slopes[token];
    rowCosts[ids[token]] += energyOf(slope);
    for (size_t column = 0; column < slope.size(); ++column)
      lookupEnergies[column] += slope[column] * slope[column];
    addVector(slope, 1, /*expert=*/0);
  }
}

void Sensitivity::Builder::addVector(std::span<const float> vector, double energy, int64_t expert) {
  vectorExperts.push_back(static_cast<int32_t>(expert));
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
  for (int64_t i = 0; i < TypicalRows; ++i) {
    const int64_t row =
        std::ranges::lower_bound(sums, sums.back() * (i + 0.5) / TypicalRows) - sums.begin();
    header.typicalRows[i] = static_cast<int32_t>(row);
    header.rowExperts[i] = static_cast<int32_t>(row / expertRows);
    const auto first = rowCosts.begin() + row / expertRows * expertRows;
    const double own = std::reduce(first, first + expertRows);
    header.expertShares[i] = own > 0 ? static_cast<float>(own / sums.back()) : 1;
  }
  std::string bytes(bytesOf(std::array{header}));
  bytes += bytesOf(lookupEnergies);
  bytes += bytesOf(vectorExperts);
  bytes += bytesOf(vectors);
  bytes.append((evened(vectors.size()) - vectors.size()) * sizeof(uint16_t), '\0');
  return bytes;
}

Sensitivity::Sensitivity(std::string_view &bytes, int64_t columns) {
  const Header &header = takeFront<Header>(bytes, 1).front();
  typicalRows = header.typicalRows;
  rowExperts = header.rowExperts;
  expertShares = header.expertShares;
  lookupShare = header.lookupShare;
  lookupEnergies = takeFront<float>(bytes, columns);
  vectorExperts = takeFront<int32_t>(bytes, header.vectors);
  const size_t count = header.vectors * columns;
  vectors = takeFront<uint16_t>(bytes, evened(count)).first(count);
}

double Sensitivity::costOf(const Rows &errors) const {
  Rows widened(std::ssize(vectors) / errors.width, errors.width);
  widen(FloatType::BF16, vectors.data(), vectors.size(), widened.values.data());
  std::vector<float> moves(errors.count * widened.count);
  eager::multiplyTransposed(errors.values.data(), errors.count, widened.values.data(),
                            widened.count, errors.width, moves.data(), widened.count);
  double energy = 0;
  for (int64_t row = 0; row < errors.count; ++row)
    for (int64_t vector = 0; vector < widened.count; ++vector)
      if (const double move = moves[row * widened.count + vector];
          vectorExperts[vector] == rowExperts[row])
        energy += move * move / expertShares[row];
  return energy / errors.count / 2;
}

} // namespace ingot::calibration
