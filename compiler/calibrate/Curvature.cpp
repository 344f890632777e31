// The directions come from one pass over the inputs, by Nystrom's method. With each column scaled
// to an energy of 1, random mixtures Y of the inputs, and B = Y H, they are those of
//
//     B^T ((B + chance * Y) Y^T)^-1 B
//
// which turns an eigenvalue x of H into x^2 / (x + chance).
#include "compiler/calibrate/Curvature.h"

#include "compiler/eager/Blas.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace ingot::calibration {
namespace {

using eager::Rows;

constexpr int64_t InputsForEachDirection = 16;
constexpr int64_t MostDirections = 512;
/// Inputs in one call of BLAS.
constexpr int64_t Depth = 256;

/// How far the eigenvalues of H are spread by chance.
float doubtOf(const Inputs &inputs) {
  return std::sqrt(static_cast<float>(inputs.energies().size()) /
                   static_cast<float>(std::max<int64_t>(inputs.count(), 1)));
}

template <typename Visit>
void forEachChunk(const Inputs &inputs, std::span<const float> factors, const Visit &visit) {
  Rows chunk(Depth, std::ssize(factors));
  for (int64_t first = 0; first < inputs.count(); first += Depth) {
    chunk.count = std::min(Depth, inputs.count() - first);
    for (int64_t row = 0; row < chunk.count; ++row)
      inputs.read(first + row, factors, chunk[row]);
    visit(first, chunk);
  }
}

void addTo(std::span<float> sum, float factor, std::span<const float> values) {
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += factor * values[i];
}

/// Of the inputs times `factors`.
Rows findDirections(const Inputs &inputs, std::span<const float> factors, int64_t rank) {
  const int64_t columns = std::ssize(factors);
  Rows mixtures(rank, columns);
  std::mt19937 random;
  forEachChunk(inputs, factors, [&](int64_t first, const Rows &chunk) {
    for (int64_t row = 0; row < chunk.count; ++row)
      addTo(mixtures[(first + row) % rank], random() % 2 == 0 ? 1 : -1, chunk[row]);
  });

  Rows images(rank, columns);
  Rows products(rank, Depth);
  forEachChunk(inputs, factors, [&](int64_t, const Rows &chunk) {
    eager::multiplyTransposed(mixtures.values.data(), rank, chunk.values.data(), chunk.count,
                              columns, products.values.data(), Depth);
    eager::addProduct({products.values.data(), Depth}, {chunk.values.data(), columns}, rank,
                      chunk.count, columns, images.values.data(), columns);
  });

  // A little below the largest eigenvalue that so many inputs would show if their columns were
  // independent.
  const float chance = (1 + doubtOf(inputs)) * (1 + doubtOf(inputs)) - 0.75F;
  Rows shifted = images;
  addTo(shifted.values, chance, mixtures.values);
  Rows core(rank, rank);
  eager::multiplyTransposed(shifted.values.data(), rank, mixtures.values.data(), rank, columns,
                            core.values.data(), rank);
  // A text that repeats itself gives mixtures that depend on each other.
  for (int64_t i = 0; i < rank; ++i)
    core[i][i] += 1e-3F * core[i][i] + 1e-6F;
  eager::factorCholesky(core.values.data(), rank);
  eager::solveTriangular({core.values.data(), rank, /*isTransposed=*/true}, images.values.data(),
                         columns);
  return images;
}

} // namespace

std::vector<float> evenedOut(std::span<const float> energies, float share) {
  std::vector<float> raised(energies.begin(), energies.end());
  const auto middle = raised.begin() + std::ssize(raised) / 2;
  std::ranges::nth_element(raised, middle);
  const float addend = share * *middle + 1e-4F;
  std::ranges::transform(energies, raised.begin(), [&](float energy) { return energy + addend; });
  return raised;
}

Curvature::Curvature(const Inputs &inputs)
    : own(evenedOut(inputs.energies(), 0.75F * std::clamp(doubtOf(inputs), 0.2F, 1.0F))) {
  const int64_t columns = std::ssize(own);
  const int64_t rank = std::min({inputs.count() / InputsForEachDirection, MostDirections, columns});
  directions = Rows(0, columns);
  if (rank == 0)
    return;
  std::vector<float> factors(columns);
  std::ranges::transform(own, factors.begin(), [](float energy) { return 1 / std::sqrt(energy); });
  directions = findDirections(inputs, factors, rank);

  std::vector<float> left(columns, 1);
  for (int64_t number = 0; number < rank; ++number) {
    const std::span direction = directions[number];
    for (int64_t column = 0; column < columns; ++column) {
      left[column] -= direction[column] * direction[column];
      direction[column] /= factors[column];
    }
  }
  // On another text, no column is wholly told by the others.
  for (int64_t column = 0; column < columns; ++column)
    own[column] *= std::max(left[column], 0.0F) + 0.02F;
}

} // namespace ingot::calibration
