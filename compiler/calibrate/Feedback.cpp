// An error e in a row costs `e^T D e + |U^T e|^2`, where U holds the curvature's directions. All
// that a part must know of the errors before it is then their sum a = U^T e. Once the parts after
// it have made up for what they can, such a sum costs `a^T M a`. So with this part's D and U,
//
//     its own errors count by H = D + U M U^T = R^T R,
//     its weights should move by H^-1 U M a,
//     and the part before it has M - M U^T H^-1 U M.
#include "compiler/calibrate/Feedback.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/eager/Blas.h"
#include "compiler/frontend/files/Hadamard.h"
#include "compiler/transforms/quantize/GridSearch.h"
#include "compiler/transforms/quantize/TableSearch.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace ingot::calibration {
namespace {

using namespace lanes;
using Columns = std::span<const int32_t>;

static_assert(HadamardRun == MostTrialColumns);
constexpr int64_t Vectors = TrialRows / Width;
/// Rounding adds half a step at most, which keeps the promise of three.
constexpr float MostSteps = 2.4F;

/// The cheap columns first: they are rounded last.
std::vector<int32_t> orderColumns(std::span<const float> energies, int64_t groupLength) {
  std::vector<float> ofGroup(energies.size() / groupLength + 1);
  for (size_t column = 0; column < energies.size(); ++column)
    ofGroup[column / groupLength] += energies[column];
  std::vector<int32_t> columns(energies.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::sort(columns, {}, [&](int32_t column) {
    const int64_t group = column / groupLength;
    return std::tuple(ofGroup[group], group, column / HadamardRun, energies[column], column);
  });
  return columns;
}

std::vector<Columns> cutIntoParts(Columns columns, int64_t groupLength) {
  std::vector<Columns> parts;
  while (!columns.empty()) {
    const auto end = std::ranges::find_if(columns, [&, first = columns.front()](int32_t column) {
      return column / groupLength != first / groupLength ||
             column / HadamardRun != first / HadamardRun;
    });
    columns = columns.subspan(parts.emplace_back(columns.begin(), end).size());
  }
  return parts;
}

/// A curvature in the columns that are quantized.
class Basis {
public:
  Basis(Curvature given, std::span<const float> scales)
      : curvature(std::move(given)), isRotated(!scales.empty()) {
    if (!isRotated)
      return;
    for (int64_t number = 0; number < rank(); ++number) {
      const std::span direction = curvature.directions[number];
      std::ranges::transform(direction, scales, direction.begin(), std::multiplies());
      rotateRuns(direction);
    }
    std::ranges::transform(
        curvature.own, scales, curvature.own.begin(),
        [](float own, float scale) { return own * scale * scale / std::sqrt(float{HadamardRun}); });
    rotateRuns(curvature.own);
  }

  int64_t rank() const { return curvature.directions.count; }

  /// An entry of D, for two columns of one run. A rotated diagonal depends only on their XOR.
  float own(int32_t first, int32_t second) const {
    if (isRotated)
      return curvature.own[first / HadamardRun * HadamardRun + (first ^ second)];
    return first == second ? curvature.own[first] : 0;
  }

  std::vector<float> energies() const {
    std::vector<float> sums(curvature.own.size());
    for (int32_t column = 0; column < std::ssize(sums); ++column)
      sums[column] = own(column, column);
    for (int64_t number = 0; number < rank(); ++number)
      std::ranges::transform(sums, curvature.directions[number], sums.begin(),
                             [](float sum, float value) { return sum + value * value; });
    return sums;
  }

  eager::Rows directionsOf(Columns columns) const {
    eager::Rows rows(rank(), std::ssize(columns));
    for (int64_t number = 0; number < rank(); ++number)
      std::ranges::transform(columns, rows[number].begin(),
                             [&](int32_t column) { return curvature.directions[number][column]; });
    return rows;
  }

private:
  Curvature curvature;
  bool isRotated;
};

/// The bytes of a Part. Takes `remaining`, which is M, on to the part before.
std::string preparePart(const Basis &basis, Columns columns, eager::Rows &remaining) {
  const int64_t count = std::ssize(columns);
  const int64_t rank = basis.rank();
  const eager::Rows directions = basis.directionsOf(columns);
  eager::Rows moves(count, rank);
  eager::Rows factor(count, count);
  float *const moved = moves.values.data();
  if (rank != 0) {
    eager::addProduct({directions.values.data(), count, /*isTransposed=*/true},
                      {remaining.values.data(), rank}, count, rank, rank, moved, rank);
    eager::addProduct({moved, rank}, {directions.values.data(), count}, count, rank, count,
                      factor.values.data(), count);
  }
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = i; j < count; ++j)
      factor[i][j] += basis.own(columns[i], columns[j]);
    // Against the rounding of floats.
    factor[i][i] *= 1.001F;
  }
  eager::factorCholesky(factor.values.data(), count);
  if (rank != 0) {
    eager::solveTriangular({factor.values.data(), count, /*isTransposed=*/true}, moved, rank);
    std::vector<float> negated(moves.values.size());
    std::ranges::transform(moves.values, negated.begin(), std::negate());
    eager::addProduct({negated.data(), rank, /*isTransposed=*/true}, {moved, rank}, rank, count,
                      rank, remaining.values.data(), rank);
    eager::solveTriangular({factor.values.data(), count}, moved, rank);
  }
  return concat(bytesOf(factor.values), bytesOf(directions.values), bytesOf(moves.values));
}

/// A grid to try: the one that spans a group, with its scale times `stretch`, and any zero point
/// moved by `shift` steps.
struct Candidate {
  float stretch;
  float shift;
};

/// From those that clip a few steps of the range to some that reach past it, one of which may
/// happen to suit so few weights.
std::vector<Candidate> candidatesFor(const QuantFormat &format) {
  const bool isSymmetric = format.offset == OffsetKind::None;
  const auto steps = static_cast<float>((1U << format.bits) - 1);
  constexpr float Clipped = 3;
  // Finer stretches would come to the same sub-scale.
  const float finest = format.subScales
                           ? 1.15F / static_cast<float>(1 << (format.subScales->bits - isSymmetric))
                           : 0;
  const float ratio = 1 + std::max(0.7F / (steps + Clipped), finest);
  std::vector<Candidate> candidates;
  float stretch = steps / (steps + Clipped);
  for (int count = format.bits > 5 ? 5 : 7; count > 0; --count) {
    if (isSymmetric)
      candidates.insert(candidates.end(), {{stretch, 0}, {-stretch, 0}});
    else
      for (const float shift : {-0.375F, -0.125F, 0.125F, 0.375F})
        candidates.push_back({stretch, shift});
    stretch *= ratio;
  }
  return candidates;
}

} // namespace

std::string Feedback::prepare(Curvature curvature, std::span<const float> inputScales,
                              int64_t groupLength) {
  const Basis basis(std::move(curvature), inputScales);
  const std::vector<int32_t> columns = orderColumns(basis.energies(), groupLength);
  eager::Rows remaining(basis.rank(), basis.rank());
  for (int64_t i = 0; i < basis.rank(); ++i)
    remaining[i][i] = 1;
  std::string bytes =
      concat(bytesOf(std::array{static_cast<int32_t>(basis.rank())}), bytesOf(columns));
  for (const Columns part : cutIntoParts(columns, groupLength))
    bytes += preparePart(basis, part, remaining);
  return bytes;
}

Feedback::Feedback(std::string_view &prepared, int64_t size, int64_t groupLength)
    : size(size), groupLength(groupLength), rank(takeFront<int32_t>(prepared, 1).front()) {
  for (const Columns columns : cutIntoParts(takeFront<int32_t>(prepared, size), groupLength))
    parts.push_back({columns, takeFront<float>(prepared, columns.size() * columns.size()),
                     takeFront<float>(prepared, columns.size() * rank),
                     takeFront<float>(prepared, columns.size() * rank)});
  std::ranges::reverse(parts);
}

template <typename Search>
class Feedback::Rounder {
public:
  Rounder(const Feedback &feedback, Search search, std::span<const float> values,
          const QuantFormat &format)
      : feedback(feedback), search(std::move(search)), candidates(candidatesFor(format)),
        result(format, std::ssize(values) / feedback.size, feedback.size), weights(feedback.size),
        sums(feedback.rank) {
    for (int64_t v = 0; v < Vectors; ++v) {
      const std::vector<Lanes> rows = inLanes(values, feedback.size, v * Width);
      stores[v] = storesOf(this->search, rows, format);
      auto weight = weights.begin();
      for (const Part &part : feedback.parts)
        for (const int32_t column : part.columns)
          (*weight++)[v] = rows[column];
    }
    aims = weights;
  }

  QuantizedRows run() && {
    for (std::span rest(feedback.parts); !rest.empty();) {
      const int64_t group = groupOf(rest.front());
      const auto end =
          std::ranges::find_if(rest, [&](const Part &part) { return groupOf(part) != group; });
      const std::span own(rest.begin(), end);
      aim(own.front());
      // Of a long group, the aims are known only for the first part.
      const Grids grids = chooseGrids(own, group);
      for (const Part &part : own) {
        if (&part != own.data())
          aim(part);
        round(part, grids);
      }
      rest = rest.subspan(own.size());
    }
    return std::move(result);
  }

private:
  int64_t groupOf(const Part &part) const { return part.columns.front() / feedback.groupLength; }

  Trial trialOf(const Part &part, size_t first) const {
    const size_t count = part.columns.size();
    return {result.format, std::span(weights).subspan(first, count),
            std::span(aims).subspan(first, count), part.factor, MostSteps * search.widestStep()};
  }

  void aim(const Part &part) {
    addProduct(part.moves, sums, std::span(aims).subspan(done, part.columns.size()));
  }

  Outcome tryGrids(std::span<const Part> own, const Grids &grids) {
    Outcome outcome{};
    size_t first = done;
    for (const Part &part : own) {
      calibration::run(trialOf(part, first), grids, outcome, held);
      first += part.columns.size();
    }
    return outcome;
  }

  Grids chooseGrids(std::span<const Part> own, int64_t group) {
    const int64_t length =
        std::min(feedback.groupLength, feedback.size - group * feedback.groupLength);
    const auto rangeIn = [&](const std::vector<Column> &all, int64_t v) {
      Range range{};
      for (const Column &column : std::span(all).subspan(done, length))
        range.include(column[v]);
      return range;
    };
    Grids best;
    std::array<Grid, Vectors> spanning;
    Column mostSquares;
    for (int64_t v = 0; v < Vectors; ++v) {
      const Range range = rangeIn(weights, v);
      // This one keeps the promise on the RMS error, and shows the caller a scale that overflows.
      put(search.covering(range, stores[v][group]), v, best);
      const Lanes step = (range.high - range.low) / static_cast<float>(1U << result.format.bits);
      mostSquares[v] = step * step * static_cast<float>(length);
      spanning[v] = search.spanning(rangeIn(aims, v));
    }
    Column least = tryGrids(own, best).cost;
    for (const auto [stretch, shift] : candidates) {
      Grids grids;
      for (int64_t v = 0; v < Vectors; ++v)
        put(search.stretched(spanning[v], stretch, shift, stores[v][group]), v, grids);
      const Outcome outcome = tryGrids(own, grids);
      for (int64_t v = 0; v < Vectors; ++v) {
        const Mask gains = (outcome.cost[v] < least[v]) & (outcome.squares[v] <= mostSquares[v]);
        put(choose(gains, gridIn(grids, v), gridIn(best, v)), v, best);
        least[v] = gains ? outcome.cost[v] : least[v];
      }
    }
    for (int64_t row = 0; row < result.rows; ++row)
      keepGrid(gridIn(best, row / Width), stores[row / Width][group], row % Width, row, group,
               result);
    return best;
  }

  void round(const Part &part, const Grids &grids) {
    tryGrids({&part, 1}, grids);
    const int64_t count = std::ssize(part.columns);
    for (int64_t v = 0; v < Vectors; ++v) {
      const auto coder = search.coder(gridIn(grids, v));
      const int64_t rows = std::min<int64_t>(Width, result.rows - v * Width);
      for (int64_t i = 0; i < count; ++i) {
        const Mask codes = __builtin_convertvector(coder(held[i][v]), Mask);
        for (int64_t lane = 0, stride = feedback.size; lane < rows; ++lane)
          result.codes[(v * Width + lane) * stride + part.columns[i]] =
              static_cast<uint8_t>(codes[lane]);
        held[i][v] = weights[done + i][v] - held[i][v];
      }
    }
    addProduct(part.directions, std::span(held).first(count), sums);
    done += count;
  }

  static Grid gridIn(const Grids &grids, int64_t v) { return {grids.scale[v], grids.zero[v]}; }
  static void put(const Grid &grid, int64_t v, Grids &grids) {
    grids.scale[v] = grid.scale;
    grids.zero[v] = grid.zero;
  }

  const Feedback &feedback;
  Search search;
  std::vector<Candidate> candidates;
  QuantizedRows result;
  std::array<std::vector<ScaleStore>, Vectors> stores;
  // Part by part, of which so many columns are `done`.
  std::vector<Column> weights;
  std::vector<Column> aims;
  size_t done = 0;
  /// Of the errors so far, in each direction. An error is the weight less what it is rounded to.
  std::vector<Column> sums;
  std::array<Column, MostTrialColumns> held{};
};

QuantizedRows Feedback::quantize(std::span<const float> weights, const QuantFormat &format) const {
  if (format.levels)
    return Rounder<TableSearch>(*this, TableSearch(format.table()), weights, format).run();
  return Rounder<GridSearch>(*this, GridSearch(format), weights, format).run();
}

} // namespace ingot::calibration
