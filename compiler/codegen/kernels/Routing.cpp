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

/// Adding zero makes -0 equal to it.
Val rankOf(Val score) { return ordered((score + 0.0).as(I32)); }

/// Whether each of these experts may be chosen. It is empty if all may.
using Filter = std::function<Val(Val experts)>;

/// Lets through the experts of the groups whose two highest scores have the largest sums.
Filter bestGroups(Emitter &k, llm::RouteOp op, const Values &scores) {
  const auto groups = static_cast<int64_t>(op.getGroups());
  if (op.getKeptGroups() == op.getGroups())
    return {};
  const int64_t size = llm::widthOf(op.getScores()) / groups;
  SmallVector<Val> ranks;
  for (int64_t group = 0; group < groups; ++group) {
    const Var best(k.constant(I32, SignBit));
    const Var second(k.constant(I32, SignBit));
    k.loop(group * size, (group + 1) * size, 1, [&](Val expert) {
      const Val rank = rankOf(scores({expert, 0}));
      second.set(second.get().max(best.get().min(rank)));
      best.set(best.get().max(rank));
    });
    ranks.push_back(rankOf(ordered(best.get()).as(F32) + ordered(second.get()).as(F32)));
  }
  Val kept = k.constant(I32, 0);
  for (int64_t group = 0; group < groups; ++group) {
    // Among equal groups the earlier one wins.
    Val place = k.constant(I32, group);
    for (int64_t other = 0; other < groups; ++other)
      place = other < group ? place - (ranks[other] < ranks[group]).zeroExtend(I32)
                            : place + (ranks[other] > ranks[group]).zeroExtend(I32);
    kept = kept | ((place < op.getKeptGroups()).zeroExtend(I32) << group);
  }
  // The padding of a row has numbers past the last group.
  return [=](Val experts) { return ((kept >> (experts / size).min(groups - 1)) & 1) > 0; };
}

/// The best of the experts that come after `previous`, which may be null.
///
/// Nothing is sorted or stored. One pass finds the highest score that is left, and another the
/// first expert that has it. Of the scores 2, 5, 5, 1, the first call gives expert 1. The second
/// finds the equal score of a later expert left, and gives 2; the third gives 0.
Choice chooseNext(RowWalk &walk, int64_t experts, const Values &scores, const Filter &allows,
                  const Choice *previous) {
  const auto largestLeft = [&](function_ref<Val(Val rank, Val expert)> candidate) {
    return uncarried(total(walk, experts, {largerCarried, largerCarried}, [&](Columns c) {
      const Val rank = rankOf(scores(c));
      const Val expert = numbersOf(walk.k, c);
      Val value = candidate(rank, expert);
      if (allows)
        value = allows(expert).select(value, SignBit);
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

Values route(RowWalk &walk, llm::RouteOp op, const Values &scores, const Values &bias) {
  Emitter &k = walk.k;
  const int64_t experts = llm::widthOf(op.getScores());
  const Values biased = bias ? Values([&](Columns c) { return scores(c) + bias(c); }) : scores;
  const Filter allows = bestGroups(k, op, biased);
  SmallVector<Choice> choices;
  while (std::ssize(choices) < llm::choicesOf(op))
    choices.push_back(
        chooseNext(walk, experts, biased, allows, choices.empty() ? nullptr : &choices.back()));

  const Val top = choices.front().score();
  const auto weights = llvm::map_to_vector(choices, [&](Choice choice) {
    return op.getProportional() ? scores({choice.expert.to(I64), 0}) : exp(k, choice.score() - top);
  });
  Val sum = k.constant(F32, 1);
  if (op.getNormalizes()) {
    sum = weights.front();
    for (const Val weight : llvm::drop_begin(weights))
      sum = sum + weight;
    if (op.getProportional())
      sum = sum + op.getEpsilon().convertToDouble();
  } else if (!op.getProportional()) {
    sum = total(walk, experts, Reduction::Sum, [&](Columns c) { return exp(k, scores(c) - top); });
  }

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

Values routeAll(Emitter &k, llm::RouteAllOp op) {
  return [&k, experts = llm::choicesOf(op)](Columns c) {
    const Val columns = numbersOf(k, c);
    return (columns < experts).select(columns, 1).to(F32);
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
