#include "compiler/codegen/kernels/Routing.h"

#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::kernels {
namespace {

constexpr int64_t SignBit = std::numeric_limits<int32_t>::min();

/// Turns the bits of floats into integers in the same order, and back. Every score then has a
/// place, NaN too, so a route always names experts that are there.
Val ordered(Val bits) { return bits ^ ((bits >> 31) & std::numeric_limits<int32_t>::max()); }

/// A reduction starts from 0 and carries floats. So these hold an integer with its sign flipped.
Val carried(Val integer) { return (integer ^ SignBit).as(F32); }
Val uncarried(Val value) { return value.as(I32) ^ SignBit; }
Val largerCarried(Val a, Val b) { return carried(uncarried(a).max(uncarried(b))); }

Val numbersOf(Emitter &k, Columns c) {
  return c.lanes ? k.laneNumbers(c.lanes) + c.first.to(I32) : c.first.to(I32);
}

Val total(RowWalk &walk, int64_t width, Reduction reduction, const Values &values) {
  return walk.reduce(width, width, reduction, values,
                     [](Val x) { return x; })({walk.k.index(0), 0});
}

struct Choice {
  Val rank;
  Val expert;

  Val score() const { return ordered(rank).as(F32); }
};

/// The best of the experts that come after `previous`, which may be null.
///
/// Nothing is sorted or stored. One pass finds the highest score that is left, and another the
/// first expert that has it. Of the scores 2, 5, 5, 1, the first call gives expert 1. The second
/// finds the equal score of a later expert left, and gives 2; the third gives 0.
Choice chooseNext(RowWalk &walk, int64_t experts, const Values &scores, const Choice *previous) {
  // Adding zero makes -0 equal to it.
  const auto rankOf = [&](Columns c) { return ordered((scores(c) + 0.0).as(I32)); };
  const auto largestLeft = [&](function_ref<Val(Val rank, Val expert)> candidate) {
    return uncarried(total(walk, experts, {largerCarried, largerCarried}, [&](Columns c) {
      const Val rank = rankOf(c);
      const Val expert = numbersOf(walk.k, c);
      const Val value = candidate(rank, expert);
      if (!previous)
        return carried(value);
      const Val isLeft =
          (rank < previous->rank) | (rank.equals(previous->rank) & (expert > previous->expert));
      return carried(isLeft.select(value, SignBit));
    }));
  };
  const Val best = largestLeft([](Val rank, Val) { return rank; });
  const Val inverted = largestLeft(
      [&](Val rank, Val expert) { return rank.equals(best).select(expert ^ -1, SignBit); });
  return {best, inverted ^ -1};
}

} // namespace

Values route(RowWalk &walk, llm::RouteOp op, const Values &scores) {
  Emitter &k = walk.k;
  const int64_t experts = llm::widthOf(op.getScores());
  SmallVector<Choice> choices;
  while (std::ssize(choices) < llm::choicesOf(op))
    choices.push_back(
        chooseNext(walk, experts, scores, choices.empty() ? nullptr : &choices.back()));

  const Val top = choices.front().score();
  const auto weights =
      llvm::map_to_vector(choices, [&](Choice choice) { return exp(k, choice.score() - top); });
  Val sum = weights.front();
  if (op.getNormalizes())
    for (const Val weight : llvm::drop_begin(weights))
      sum = sum + weight;
  else
    sum = total(walk, experts, Reduction::Sum, [&](Columns c) { return exp(k, scores(c) - top); });

  SmallVector<Val> entries;
  for (const Choice &choice : choices) {
    const Val own = choice.expert - op.getFirst();
    const Val isHeld = (own > -1) & (own < op.getHeld().value_or(experts));
    entries.push_back(isHeld.select(own, -1).to(F32));
  }
  for (const Val weight : weights)
    entries.push_back(weight / sum);
  return [entries, &k](Columns c) {
    const Val columns = numbersOf(k, c);
    Val values = k.constant(F32, 0, c.lanes);
    for (const auto [column, entry] : llvm::enumerate(entries))
      values = columns.equals(column).select(entry.splat(c.lanes), values);
    return values;
  };
}

Values expertBias(llm::ExpertBiasOp op, const Values &route, const Values &bias) {
  const int64_t part = llm::widthOf(op) / llm::choicesOf(op.getRoute());
  return [=](Columns c) {
    const Val expert = route({c.first / part, 0}).to(I32).to(I64).max(0);
    return bias(c.from(expert * part + c.first % part));
  };
}

Values combine(Emitter &k, llm::CombineOp op, const Values &results, const Values &route) {
  const int64_t choices = llm::choicesOf(op.getRoute());
  const int64_t width = llm::widthOf(op);
  return [=, &k](Columns c) {
    Val sum = k.constant(F32, 0, c.lanes);
    for (int64_t choice = 0; choice < choices; ++choice) {
      const Val isAbsent = route({k.index(choice), 0}).splat(c.lanes) < 0;
      const Val share = route({k.index(choices + choice), 0});
      sum = isAbsent.select(sum, k.fma(results(c.from(c.first + choice * width)), share, sum));
    }
    return sum;
  };
}

} // namespace ingot::kernels
