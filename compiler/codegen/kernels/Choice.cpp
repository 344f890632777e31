#include "compiler/codegen/kernels/Choice.h"

#include "compiler/codegen/kernels/Math.h"

#include <bit>

using namespace mlir;

namespace ingot::kernels {
namespace {

/// The bits of scores rise as they do, so the least that is chosen can be found a bit at a time.
/// Each member then writes the groups of its own run, after those of the members before it.
void chooseBest(Emitter &k, const Team &team, Val whole, int64_t most, Val scores, Val output) {
  const Val share = whole.ceilDiv(team.size);
  const Val begin = (team.member * share).min(whole);
  const Val end = (begin + share).min(whole);
  const auto bitsOf = [&](Val group) { return sizeOf((scores + group * FloatBytes).load(F32)); };
  const auto countAbove = [&](Val bits) {
    const Var count(k.constant(I32, 0));
    k.loop(begin, end, 1,
           [&](Val group) { count.set(count.get() + (bitsOf(group) > bits).zeroExtend(I32)); });
    return count.get();
  };

  const Var least(k.constant(I32, 0));
  k.loop(0, 31, 1, [&](Val round) {
    const Val higher = least.get() | (k.constant(I32, 1 << 30) >> round.to(I32));
    least.set((team.total(countAbove(higher - 1)) < most).select(least.get(), higher));
  });
  const Val above = countAbove(least.get());
  const Val tiesBefore = team.before(countAbove(least.get() - 1) - above);
  const Val roomForTies = -team.total(above) + most;
  const Var place((team.before(above) + tiesBefore.min(roomForTies)).to(I64));
  const Var tiesLeft(roomForTies - tiesBefore);
  k.loop(begin, end, 1, [&](Val group) {
    const Val bits = bitsOf(group);
    const Val isTie = bits.equals(least.get());
    k.when((bits > least.get()) | (isTie & (tiesLeft.get() > 0)), [&] {
      (output + place.get() * FloatBytes).store(group.to(I32).to(F32));
      place.set(place.get() + 1);
      tiesLeft.set(tiesLeft.get() - isTie.zeroExtend(I32));
    });
  });
  k.when(team.member.equals(0), [&] { (output + most * FloatBytes).store(whole.to(I32).to(F32)); });
}

} // namespace

void chooseGroups(Emitter &k, const Team &team, Val whole, int64_t most, Val scores, Val output,
                  function_ref<void()> score) {
  k.when(
      whole > most,
      [&] {
        score();
        chooseBest(k, team, whole, most, scores, output);
      },
      [&] {
        k.loop(team.member, most + 1, team.size, [&](Val group) {
          (output + group * FloatBytes)
              .store((group > whole).select(double{llm::NoGroup}, group.to(I32).to(F32)));
        });
      });
}

Val chosenPositions(Emitter &k, Val row, int64_t width, int64_t group, Val first, int64_t count) {
  const Val firstGroup = (first / group).to(I32);
  const auto groupAt = [&](Val place) {
    return (row + place.min(width - 1) * FloatBytes).load(F32).to(I32) - firstGroup;
  };
  // A binary search for the first entry that is not too early.
  Val place = k.index(0);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(width)); step != 0; step /= 2)
    place = (groupAt(place + (step - 1)) < 0).select(place + step, place);

  const int64_t groups = std::max<int64_t>(count / group, 1);
  const Val ofGroup = k.constant(I32, static_cast<int32_t>((int64_t{1} << group) - 1));
  Val bits = k.constant(I32, 0);
  for (int64_t next = 0; next < groups; ++next) {
    const Val own = groupAt(place + next);
    bits =
        bits | ((own > -1) & (own < groups)).select(ofGroup << ((own & (groups - 1)) * group), 0);
  }
  return bits;
}

Val hideUnchosen(Emitter &k, Val scores, Val bits) {
  const Val own = bits.splat(scores.lanes()).shiftRightUnsigned(k.laneNumbers(scores.lanes())) & 1;
  return (own > 0).select(scores, -std::numeric_limits<double>::infinity());
}

} // namespace ingot::kernels
