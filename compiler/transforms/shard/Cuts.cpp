#include "compiler/transforms/shard/Cuts.h"

#include <limits>
#include <numeric>

namespace ingot::shard {
namespace {

/// The rows of a panel, and the activations that share a scale. A cut at a multiple of it wastes no
/// padding and changes no rounding.
constexpr int64_t PreferredStep = 32;

int64_t stepsIn(int64_t width, int64_t step) { return (width + step - 1) / step; }

/// All places where attention can be cut, with both ends. A cut inside a run needs one at each end
/// of the run too.
Cuts placesAmongHeads(const Axis &axis) {
  const auto isAligned = [&](int64_t column) {
    return column % axis.groupLength == 0 || column == axis.width;
  };
  Cuts places;
  for (int64_t column = 0; column <= axis.width; column += axis.headDim) {
    const int64_t run = column / axis.runLength * axis.runLength;
    if (isAligned(column) && (column == run || (isAligned(run) && isAligned(run + axis.runLength))))
      places.push_back(column);
  }
  return places;
}

/// The cuts whose parts have the least sum of squares, by dynamic programming.
Cuts cutAmongHeads(const Axis &axis, int64_t ranks) {
  const Cuts places = placesAmongHeads(axis);
  const auto isPart = [&](int64_t begin, int64_t end) {
    return (begin % axis.runLength == 0 && end % axis.runLength == 0) ||
           begin / axis.runLength == (end - 1) / axis.runLength;
  };
  struct Choice {
    double cost = std::numeric_limits<double>::infinity();
    size_t begin = 0;
  };
  // best[n][end] gives n ranks the columns up to places[end].
  std::vector best(ranks + 1, std::vector<Choice>(places.size()));
  best[0][0].cost = 0;
  for (int64_t n = 1; n <= ranks; ++n) {
    for (size_t end = 1; end < places.size(); ++end) {
      for (size_t begin = 0; begin < end; ++begin) {
        const auto width = static_cast<double>(places[end] - places[begin]);
        const double cost = best[n - 1][begin].cost + width * width;
        if (cost < best[n][end].cost && isPart(places[begin], places[end]))
          best[n][end] = {cost, begin};
      }
    }
  }
  Cuts cuts(ranks + 1);
  for (size_t n = ranks, end = places.size() - 1; n > 0; end = best[n--][end].begin)
    cuts[n] = places[end];
  return cuts;
}

} // namespace

int64_t Axis::mostRanks() const {
  return runLength != 0 ? std::ssize(placesAmongHeads(*this)) - 1 : stepsIn(width, groupLength);
}

Cuts Axis::cut(int64_t ranks) const {
  if (runLength != 0)
    return cutAmongHeads(*this, ranks);
  int64_t step = std::lcm(groupLength, PreferredStep);
  if (isOfExperts || stepsIn(width, step) < ranks)
    step = groupLength;
  Cuts cuts;
  for (int64_t rank = 0; rank < ranks; ++rank)
    cuts.push_back(stepsIn(width, step) * rank / ranks * step);
  cuts.push_back(width);
  return cuts;
}

} // namespace ingot::shard
