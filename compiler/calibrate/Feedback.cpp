// With the columns in reverse order, H = R^T R. A row's cost is then the sum over the turns t of
// (R[t][t] * (e[t] + sum over earlier s of e[s] * R[t][s] / R[t][t]))^2, and so each turn rounds
// its weight plus that inner sum.
#include "compiler/calibrate/Feedback.h"

#include "compiler/calibrate/Arrays.h"
#include "compiler/eager/Blas.h"
#include "compiler/transforms/quantize/GridSearch.h"
#include "compiler/transforms/quantize/TableSearch.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace ingot::calibration {
namespace {

using namespace lanes;
using Turns = Feedback::Turns;
using Band = Feedback::Band;

constexpr int64_t Vectors = Feedback::Rows / Width;
/// One column of all rows.
using Column = std::array<Lanes, Vectors>;

constexpr int64_t MostBandTurns = 2048;
/// All turns of a run take over the errors before it at once, which is what BLAS is fast at.
constexpr int64_t MostRunTurns = 128;
/// Earlier turns in one call of BLAS: their shares stay in the cache.
constexpr int64_t Depth = 512;
constexpr float MostSteps = 3;

int64_t sharesBefore(int64_t turn) { return turn * (turn - 1) / 2; }

std::vector<int32_t> orderColumns(std::span<const float> own, int64_t groupLength) {
  std::vector<float> ofGroup(own.size() / groupLength + 1);
  for (size_t column = 0; column < own.size(); ++column)
    ofGroup[column / groupLength] += own[column];
  std::vector<int32_t> columns(own.size());
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::sort(columns, {}, [&](int32_t column) {
    const int64_t group = column / groupLength;
    return std::tuple(-ofGroup[group], group, -own[column], column);
  });
  return columns;
}

/// The turn after the last of the group that starts at `first`.
int64_t endOfGroup(std::span<const int32_t> columns, int64_t groupLength, int64_t first) {
  return first +
         std::min(groupLength, std::ssize(columns) - columns[first] / groupLength * groupLength);
}

std::vector<Band> cutIntoBands(std::span<const int32_t> columns, int64_t groupLength) {
  const int64_t size = std::ssize(columns);
  std::vector<Turns> runs;
  for (int64_t first = 0, end = 0; first < size; first = end) {
    end = endOfGroup(columns, groupLength, first);
    if (!runs.empty() && end - runs.back().begin <= MostRunTurns)
      runs.back().end = end;
    else
      for (int64_t begin = first; begin < end; begin += MostRunTurns)
        runs.push_back({begin, std::min(begin + MostRunTurns, end)});
  }
  const int64_t count = (size + MostBandTurns - 1) / MostBandTurns;
  std::vector<Band> bands;
  for (const Turns run : runs) {
    if (run.begin * count >= std::ssize(bands) * size)
      bands.push_back({run});
    bands.back().end = run.end;
    bands.back().runs.push_back(run);
  }
  return bands;
}

} // namespace

std::string Feedback::prepare(const Inputs &inputs, int64_t groupLength) {
  const std::vector<int32_t> columns = orderColumns(inputs.energies(), groupLength);
  std::vector<float> costs;
  std::vector<uint16_t> shares;
  for (const Band &band : cutIntoBands(columns, groupLength)) {
    const int64_t size = band.count();
    std::vector<float> matrix =
        inputs.products(std::vector(columns.rend() - band.end, columns.rend() - band.begin));
    // The fewer samples there are for each column, the less their correlations can be trusted. This
    // is a share of each column's own energy, since a few huge ones dominate the mean.
    const auto damping =
        static_cast<float>(0.15 + static_cast<double>(size) / std::max<int64_t>(inputs.count(), 1));
    constexpr float Floor = 1e-6F;
    for (int64_t i = 0; i < size; ++i)
      matrix[i * size + i] += damping * matrix[i * size + i] + Floor;
    if (!eager::factorCholesky(matrix.data(), size))
      fail("calibration's statistics are not positive definite");

    for (int64_t turn = 0; turn < size; ++turn) {
      const float *last = &matrix[(size - turn) * size - 1];
      const float pivot = last[-turn];
      costs.push_back(pivot * pivot);
      for (int64_t earlier = 0; earlier < turn; ++earlier)
        shares.push_back(narrowToBf16(last[-earlier] / pivot));
    }
  }
  // An even count keeps what follows aligned.
  shares.resize(shares.size() + shares.size() % 2);
  return concat(bytesOf(columns), bytesOf(costs), bytesOf(shares));
}

Feedback::Feedback(std::string_view &prepared, int64_t size, int64_t groupLength)
    : groupLength(groupLength), columns(takeFront<int32_t>(prepared, size)),
      costs(takeFront<float>(prepared, size)) {
  bands = cutIntoBands(columns, groupLength);
  size_t shares = 0;
  for (Band &band : bands) {
    band.shares = takeFront<uint16_t>(prepared, sharesBefore(band.count()));
    shares += band.shares.size();
  }
  takeFront<uint16_t>(prepared, shares % 2);
}

template <typename Search>
class Feedback::Rounder {
public:
  Rounder(const Feedback &feedback, Search search, std::span<const float> values,
          const QuantFormat &format)
      : feedback(feedback), search(std::move(search)), size(std::ssize(feedback.columns)),
        result(format, std::ssize(values) / size, size), weights(size), errors(size) {
    for (int64_t v = 0; v < Vectors; ++v) {
      const std::vector<Lanes> rows = inLanes(values, size, v * Width);
      stores[v] = storesOf(this->search, rows, format);
      for (int64_t turn = 0; turn < size; ++turn)
        weights[turn][v] = rows[feedback.columns[turn]];
    }
    targets = weights;
  }

  QuantizedRows run() && {
    int64_t groupEnd = 0;
    for (const Band &each : feedback.bands) {
      band = &each;
      for (const Turns run : band->runs) {
        takeOver(run, {band->begin, run.begin});
        for (Turns part{run.begin, run.begin}; part.end < run.end;) {
          const bool startsGroup = (part.begin = part.end) == groupEnd;
          if (startsGroup)
            groupEnd = endOfGroup(feedback.columns, feedback.groupLength, part.begin);
          part.end = std::min(run.end, groupEnd);
          takeOver(part, {run.begin, part.begin});
          if (startsGroup)
            chooseGrids(part, groupEnd);
          round(part);
        }
      }
    }
    return std::move(result);
  }

private:
  const uint16_t *sharesOf(int64_t turn, int64_t firstEarlier) const {
    return band->shares.data() + sharesBefore(turn - band->begin) + (firstEarlier - band->begin);
  }

  /// Adds to the targets of some turns their shares of the errors of some earlier ones.
  void takeOver(Turns turns, Turns earlier) {
    for (int64_t first = earlier.begin; first < earlier.end; first += Depth) {
      const int64_t depth = std::min(Depth, earlier.end - first);
      widened.resize(std::max<size_t>(widened.size(), turns.count() * depth));
      for (int64_t turn = turns.begin; turn < turns.end; ++turn)
        widen(FloatType::BF16, sharesOf(turn, first), depth,
              &widened[(turn - turns.begin) * depth]);
      eager::addProduct({widened.data(), depth}, {reinterpret_cast<float *>(&errors[first]), Rows},
                        turns.count(), depth, Rows,
                        reinterpret_cast<float *>(&targets[turns.begin]), Rows);
    }
  }

  /// What a turn should come to, given the errors of the turns from `begin` up to it.
  Column targetOf(int64_t turn, int64_t begin) const {
    Column target = targets[turn];
    const uint16_t *shares = sharesOf(turn, begin);
    for (int64_t earlier = begin; earlier < turn; ++earlier) {
      const float share = widenBf16(*shares++);
      for (int64_t v = 0; v < Vectors; ++v)
        target[v] += share * errors[earlier][v];
    }
    return target;
  }

  /// Fits the levels to what the group's weights would come to if nothing more were rounded. Of a
  /// long group, that is known only for its first part.
  void chooseGrids(Turns part, int64_t end) {
    const int64_t first = part.begin;
    const int64_t group = feedback.columns[first] / feedback.groupLength;
    std::vector<Column> forecast(weights.begin() + first, weights.begin() + end);
    for (int64_t turn = first; turn < part.end; ++turn) {
      forecast[turn - first] = targetOf(turn, first);
      for (int64_t v = 0; v < Vectors; ++v)
        errors[turn][v] = weights[turn][v] - forecast[turn - first][v];
    }
    const Costs costs = feedback.costs.subspan(first, end - first);
    std::vector<Lanes> aims(end - first);
    std::vector<Lanes> originals(end - first);
    for (int64_t v = 0; v < Vectors; ++v) {
      for (int64_t i = 0; i < end - first; ++i) {
        aims[i] = forecast[i][v];
        originals[i] = weights[first + i][v];
      }
      const ScaleStore &store = stores[v][group];
      grids[v] = search(aims, costs, store);
      if (const Mask suits = isNear(grids[v], originals); !__builtin_reduce_and(suits))
        grids[v] = choose(suits, grids[v], search(originals, costs, store));
    }
    for (int64_t row = 0; row < result.rows; ++row)
      keepGrid(grids[row / Width], stores[row / Width][group], row % Width, row, group, result);
  }

  /// Whether a grid keeps the promise on the RMS error of these weights' nearest codes.
  Mask isNear(const Grid &grid, Group group) const {
    const auto code = search.coder(grid);
    Lanes squares{};
    for (const Lanes weight : group) {
      const Lanes miss = search.weightsOf(grid, code(weight)) - weight;
      squares += miss * miss;
    }
    const auto [low, high] = rangeOf(group);
    const Lanes step = (high - low) / static_cast<float>(1U << result.format.bits);
    return squares <= step * step * static_cast<float>(group.size());
  }

  void round(Turns part) {
    for (int64_t turn = part.begin; turn < part.end; ++turn) {
      const Column target = targetOf(turn, part.begin);
      Column codes;
      for (int64_t v = 0; v < Vectors; ++v) {
        const Grid &grid = grids[v];
        const auto code = search.coder(grid);
        const Lanes weight = weights[turn][v];
        codes[v] = code(target[v]);
        errors[turn][v] = weight - search.weightsOf(grid, codes[v]);
        const Lanes reach = greater(grid.scale, -grid.scale) * (MostSteps * search.widestStep());
        if (const Mask isClose = greater(errors[turn][v], -errors[turn][v]) <= reach;
            !__builtin_reduce_and(isClose)) {
          codes[v] = isClose ? codes[v] : code(weight);
          errors[turn][v] = weight - search.weightsOf(grid, codes[v]);
        }
      }
      uint8_t *column = &result.codes[feedback.columns[turn]];
      for (int64_t row = 0, rows = result.rows, stride = size; row < rows; ++row)
        column[row * stride] = static_cast<uint8_t>(codes[row / Width][row % Width]);
    }
  }

  const Feedback &feedback;
  Search search;
  int64_t size;
  QuantizedRows result;
  std::array<std::vector<ScaleStore>, Vectors> stores;
  // By turn. An error is the weight less what its code stands for.
  std::vector<Column> weights;
  std::vector<Column> errors;
  std::vector<Column> targets;
  std::vector<float> widened;
  // The current ones.
  const Band *band = nullptr;
  std::array<Grid, Vectors> grids{};
};

QuantizedRows Feedback::quantize(std::span<const float> weights, const QuantFormat &format) const {
  if (format.levels)
    return Rounder<TableSearch>(*this, TableSearch(*format.levels), weights, format).run();
  return Rounder<GridSearch>(*this, GridSearch(format), weights, format).run();
}

} // namespace ingot::calibration
