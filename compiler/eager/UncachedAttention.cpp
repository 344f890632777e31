#include "compiler/eager/UncachedAttention.h"

#include "compiler/eager/Blas.h"
#include "compiler/eager/ErrorModel.h"

#include <algorithm>
#include <numeric>

namespace ingot::eager {
namespace {

/// Queries at a time, which bounds the memory for a long text.
constexpr int64_t BlockRows = 64;

} // namespace

/// The softmax of some queries of one head, over the keys that any of them sees.
class UncachedAttention::Block {
public:
  Block(const Settings &op, const Operands &operands, int64_t head, int64_t first)
      : op(op), operands(operands), head(head), first(first),
        count(std::min(BlockRows, operands[Query].count - first)), firstKey(visibleTo(0).first),
        weights(count, visibleTo(count - 1).second - firstKey) {
    addProduct(part(Query), transposed(part(Key)), count, op.headDim, weights.width,
               weights.values.data(), weights.width);
    for (int64_t row = 0; row < count; ++row)
      weigh(row);
  }

  void addResult(Rows &result) const { addMean(part(Value), result); }

  /// An error in the scores, like a rounding in the sums, reaches both numerator and denominator.
  void addBound(Rows &bound) const {
    Rows sizes(weights.width, op.headDim);
    double largestKey = 0;
    for (int64_t key = 0; key < sizes.count; ++key) {
      std::ranges::transform(rowOf(Value, key), sizes[key].begin(),
                             [](float x) { return std::abs(x); });
      largestKey = std::max(largestKey, normOf(rowOf(Key, key)));
    }
    addMean({sizes.values.data(), sizes.width}, bound);
    double largestBias = 0;
    for (const double bias : op.bias)
      largestBias = std::max(largestBias, std::abs(bias));
    for (int64_t row = 0; row < count; ++row) {
      const double scoreError =
          dotError(op.headDim) * std::abs(op.scale) * largestKey * normOf(rowOf(Query, row)) +
          4 * Unit * largestBias;
      const double relative = std::expm1(2 * scoreError) + 2 * (weights.width + 32) * Unit;
      for (float &size : bound[first + row].subspan(head * op.headDim, op.headDim))
        size *= static_cast<float>(relative);
    }
  }

  void addGradient(const Rows &slope, Operands &slopes) const {
    const Strided own{&slope[first][head * op.headDim], slope.width};
    const auto add = [&](Operand operand, Strided left, Strided right, int64_t rows,
                         int64_t depth) {
      addProduct(left, right, rows, depth, op.headDim, &slopes[operand].values[offsetOf(operand)],
                 slopes[operand].width);
    };
    Rows ofScores = zerosLike(weights);
    addProduct(own, transposed(part(Value)), count, op.headDim, weights.width,
               ofScores.values.data(), weights.width);
    for (int64_t row = 0; row < count; ++row) {
      const float mean = std::transform_reduce(weights[row].begin(), weights[row].end(),
                                               ofScores[row].begin(), 0.0F);
      for (int64_t key = 0; key < weights.width; ++key)
        ofScores[row][key] = op.scale * weights[row][key] * (ofScores[row][key] - mean);
    }
    const Strided pulls{ofScores.values.data(), weights.width};
    add(Query, pulls, part(Key), count, weights.width);
    add(Key, transposed(pulls), part(Query), weights.width, count);
    add(Value, {weights.values.data(), weights.width, true}, own, weights.width, count);
  }

private:
  static Strided transposed(Strided matrix) { return {matrix.values, matrix.stride, true}; }

  /// The first position, and the one after the last.
  std::pair<int64_t, int64_t> visibleTo(int64_t row) const {
    const int64_t length = operands[Key].count;
    const int64_t reach = op.window != 0 ? op.window : length;
    return {std::max<int64_t>(first + row + 1 - reach, 0),
            std::min(first + row + (op.isCausal ? 1 : reach), length)};
  }

  /// Of the block's first query, key or value.
  int64_t offsetOf(Operand operand) const {
    const int64_t width = operands[operand].width;
    return (operand == Query ? first : firstKey) * width +
           head / (operands[Query].width / width) * op.headDim;
  }

  Strided part(Operand operand) const {
    return {&operands[operand].values[offsetOf(operand)], operands[operand].width};
  }

  std::span<const float> rowOf(Operand operand, int64_t row) const {
    return {part(operand).values + row * part(operand).stride, static_cast<size_t>(op.headDim)};
  }

  void weigh(int64_t row) {
    const auto [begin, end] = visibleTo(row);
    const int64_t entries = std::ssize(op.bias) / (operands[Query].width / op.headDim);
    std::vector<double> scores;
    for (int64_t key = begin; key < end; ++key) {
      double &score = scores.emplace_back(double{weights[row][key - firstKey]} * op.scale);
      if (entries != 0)
        score += op.bias[head * entries +
                         std::clamp<int64_t>(key - first - row + entries / 2, 0, entries - 1)];
    }
    const double largest = std::ranges::max(scores);
    double total = 0;
    // As in the kernels, the floor keeps clear of subnormal numbers, which are slow.
    for (double &score : scores)
      total += score = score - largest < -80 ? 0 : std::exp(score - largest);
    std::ranges::fill(weights[row], 0);
    std::ranges::transform(scores, &weights[row][begin - firstKey],
                           [&](double weight) { return static_cast<float>(weight / total); });
  }

  void addMean(Strided values, Rows &target) const {
    addProduct({weights.values.data(), weights.width}, values, count, weights.width, op.headDim,
               &target[first][head * op.headDim], target.width);
  }

  const Settings &op;
  const Operands &operands;
  int64_t head;
  int64_t first;
  int64_t count;
  int64_t firstKey;
  Rows weights;
};

Rows UncachedAttention::advance(const Operands &operands, int64_t, Rows *bound, Workers &workers) {
  Rows result = zerosLike(operands[Query]);
  const int64_t heads = result.width / settings.headDim;
  workers.forEach(heads * ((result.count + BlockRows - 1) / BlockRows), [&](int64_t task) {
    const Block block(settings, operands, task % heads, task / heads * BlockRows);
    block.addResult(result);
    if (bound)
      block.addBound(*bound);
  });
  return result;
}

Scan::Operands UncachedAttention::gradient(const Rows &slope, const Operands &operands,
                                           Workers &workers) const {
  Operands slopes{zerosLike(operands[Query]), zerosLike(operands[Key]), zerosLike(operands[Value])};
  const int64_t sharers = slope.width / operands[Key].width;
  workers.forEach(operands[Key].width / settings.headDim, [&](int64_t keyHead) {
    for (int64_t head = keyHead * sharers; head < (keyHead + 1) * sharers; ++head)
      for (int64_t first = 0; first < slope.count; first += BlockRows)
        Block(settings, operands, head, first).addGradient(slope, slopes);
  });
  return slopes;
}

} // namespace ingot::eager
