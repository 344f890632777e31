// The one op whose work grows with the square of the text, so it goes through BLAS in blocks.
#include "compiler/eager/Attention.h"

#include "compiler/eager/Blas.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

namespace ingot::eager {
namespace {

/// The scores of so many rows and positions stay in the cache.
constexpr int64_t TileRows = 64;
constexpr int64_t BlockPositions = 512;

constexpr float NoScore = -std::numeric_limits<float>::infinity();

/// e^x for x <= 0, within two roundings. Unlike std::exp, a loop over it becomes vector code.
inline float expOfNegative(float x) {
  constexpr float Rounder = 0x1.8p23F; // Adding it leaves the nearest integer in the low bits.
  constexpr float Ln2High = 22713.0F / 32768; // Short, so that its multiples are exact.
  constexpr auto Ln2Low = static_cast<float>(std::numbers::ln2 - Ln2High);
  const float shifted = x * std::numbers::log2e_v<float> + Rounder;
  const float halvings = shifted - Rounder;
  const float r = x - halvings * Ln2High - halvings * Ln2Low;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * tail)));
  const auto power = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return x < -87 ? 0 : series * power;
}

/// Folds `values` in several independent chains, which become the lanes of a vector.
template <typename Combine>
float fold(std::span<const float> values, float start, Combine combine) {
  std::array<float, 16> chains{};
  chains.fill(start);
  size_t first = 0;
  for (; first + chains.size() <= values.size(); first += chains.size())
    for (size_t i = 0; i < chains.size(); ++i)
      chains[i] = combine(chains[i], values[first + i]);
  for (const float value : values.subspan(first))
    start = combine(start, value);
  for (const float chain : chains)
    start = combine(start, chain);
  return start;
}

/// Keeps each head of `rows` apart, from `firstPosition` on.
void store(std::vector<std::vector<float>> &heads, const Rows &rows, int64_t headDim,
           int64_t firstPosition) {
  heads.resize(rows.width / headDim);
  for (int64_t head = 0; head < std::ssize(heads); ++head) {
    heads[head].resize((firstPosition + rows.count) * headDim);
    for (int64_t row = 0; row < rows.count; ++row)
      std::ranges::copy(rows[row].subspan(head * headDim, headDim),
                        &heads[head][(firstPosition + row) * headDim]);
  }
}

/// The softmax of a few rows of one head, and its weighted sums, over the positions seen so far.
class Tile {
public:
  Tile(const Attention &op, Rows queries, const float *keys, const float *values)
      : op(op), queries(std::move(queries)), keys(keys), values(values),
        width(op.headDim * (op.magnitudes ? 2 : 1)), largest(this->queries.count, NoScore),
        totals(largest.size()), sums(largest.size() * width) {}

  /// Lets `count` rows from `first` on see the positions from `begin` to `end`.
  void attend(int64_t first, int64_t count, int64_t begin, int64_t end) {
    for (; begin < end; begin += BlockPositions)
      attendToBlock(first, count, begin, std::min(BlockPositions, end - begin));
  }

  /// Comes after all of the row's positions.
  void addSink(int64_t row, float score) { totals[row] += std::exp(double{score} - largest[row]); }

  /// Part 0 is the mean of the values, and part 1 that of their magnitudes.
  void finish(int64_t row, int64_t part, std::span<float> target) const {
    for (int64_t i = 0; i < op.headDim; ++i)
      target[i] = static_cast<float>(sums[row * width + part * op.headDim + i] / totals[row]);
  }

private:
  void attendToBlock(int64_t first, int64_t count, int64_t begin, int64_t length) {
    const int64_t size = op.headDim;
    weights.assign(count * length, 0);
    multiplyTransposed(queries[first].data(), count, keys + begin * size, length, size,
                       weights.data(), length);
    for (int64_t row = 0; row < count; ++row)
      weigh(first + row, std::span(weights).subspan(row * length, length));

    const std::span block(values + begin * size, length * size);
    products.assign(count * width, 0);
    addProduct({weights.data(), length}, {block.data(), size}, count, length, size, products.data(),
               width);
    if (op.magnitudes) {
      absolutes.resize(block.size());
      std::ranges::transform(block, absolutes.begin(), [](float x) { return std::abs(x); });
      addProduct({weights.data(), length}, {absolutes.data(), size}, count, length, size,
                 &products[size], width);
    }
    for (size_t i = 0; i < products.size(); ++i)
      sums[first * width + i] += products[i];
  }

  /// Turns scores into weights relative to the row's largest score, and rescales what came before.
  void weigh(int64_t row, std::span<float> scores) {
    const float scale = op.scale;
    for (float &score : scores)
      score *= scale;
    if (op.softcap)
      for (float &score : scores)
        score = static_cast<float>(op.softcap->at(score));
    const float top = fold(scores, largest[row], [](float a, float b) { return a > b ? a : b; });
    if (top > largest[row]) {
      const double factor = std::exp(double{largest[row]} - top);
      totals[row] *= factor;
      for (double &sum : std::span(sums).subspan(row * width, width))
        sum *= factor;
      largest[row] = top;
    }
    for (float &score : scores)
      score = expOfNegative(score - top);
    totals[row] += fold(scores, 0, std::plus());
  }

  const Attention &op;
  const Rows queries;
  const float *const keys;
  const float *const values;
  const int64_t width; ///< Of a row of `sums`.
  std::vector<float> largest;
  std::vector<double> totals;
  std::vector<double> sums;
  std::vector<float> weights;
  std::vector<float> absolutes;
  std::vector<float> products;
};

} // namespace

void Choice::forEachRun(int64_t row, int64_t limit,
                        const std::function<void(int64_t, int64_t)> &visit) const {
  int64_t begin = 0;
  int64_t end = 0;
  for (const float number : (*groups)[row]) {
    // A faulty kernel's numbers may be anything.
    if (!(number >= 0 && number * static_cast<double>(length) < limit))
      continue;
    const int64_t first = static_cast<int64_t>(number) * length;
    if (first != end) {
      visit(begin, end);
      begin = first;
    }
    end = std::min(first + length, limit);
  }
  visit(begin, end);
}

Rows Attention::operator()(const Rows &query, const Rows &key, const Rows &value,
                           int64_t firstPosition, Workers &workers,
                           std::span<const int32_t> lastVisible, Choice choice) {
  store(cache->keys, key, headDim, firstPosition);
  store(cache->values, value, headDim, firstPosition);
  return attend(query, firstPosition, workers, lastVisible, choice);
}

Rows Attention::attend(const Rows &query, int64_t firstPosition, Workers &workers,
                       std::span<const int32_t> lastVisible, Choice choice) {
  const std::vector<std::vector<float>> &keys = cache->keys;
  if (keys.empty() || std::ssize(keys.front()) < (firstPosition + query.count) * headDim)
    fail("attention reads a position that is not in its cache");
  Rows result(query.count, query.width);
  if (magnitudes)
    *magnitudes = result;
  const int64_t heads = query.width / headDim;
  workers.forEach(heads * ((query.count + TileRows - 1) / TileRows), [&](int64_t task) {
    const int64_t column = task % heads * headDim;
    const int64_t keyHead = task % heads / (heads / std::ssize(keys));
    const int64_t first = task / heads * TileRows;
    const int64_t count = std::min(TileRows, query.count - first);
    Rows queries(count, headDim);
    for (int64_t row = 0; row < count; ++row)
      std::ranges::copy(query[first + row].subspan(column, headDim), queries[row].begin());
    Tile tile(*this, std::move(queries), keys[keyHead].data(), cache->values[keyHead].data());

    const auto own = [&](int64_t row) { return firstPosition + first + row; };
    const auto endOf = [&](int64_t row) {
      return (lastVisible.empty() ? own(row) : lastVisible[first + row]) + 1;
    };
    const auto beginOf = [&](int64_t row) {
      return window == 0 ? 0 : std::max<int64_t>(own(row) + 1 - window, 0);
    };
    // What all rows see goes at once. The rest goes row by row and not under a mask, since a weight
    // of 0 would not hide a value that is not finite.
    const int64_t sharedEnd = endOf(0);
    const int64_t sharedBegin = std::min(beginOf(count - 1), sharedEnd);
    const bool isSparse =
        choice.groups != nullptr && endOf(count - 1) / choice.length >= choice.groups->width;
    if (!isSparse)
      tile.attend(0, count, sharedBegin, sharedEnd);
    for (int64_t row = 0; row < count; ++row) {
      const auto attendTo = [&](int64_t begin, int64_t end) { tile.attend(row, 1, begin, end); };
      if (isSparse) {
        choice.forEachRun(first + row, endOf(row), attendTo);
      } else {
        attendTo(beginOf(row), sharedBegin);
        attendTo(std::max(beginOf(row), sharedEnd), endOf(row));
      }
      if (!sinks.empty())
        tile.addSink(row, sinks[task % heads]);
      tile.finish(row, 0, result[first + row].subspan(column));
      if (magnitudes)
        tile.finish(row, 1, (*magnitudes)[first + row].subspan(column));
    }
  });
  return result;
}

} // namespace ingot::eager
