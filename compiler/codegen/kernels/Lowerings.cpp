#include "compiler/codegen/kernels/Lowerings.h"

#include "compiler/codegen/kernels/Math.h"
#include "compiler/codegen/kernels/Routing.h"
#include "runtime/support/Error.h"

#include <numeric>

using namespace mlir;

namespace ingot::kernels {
namespace {

[[noreturn]] void failWithout(Operation *op) {
  fail("there is no code for ", op->getName().getStringRef().str());
}

Values normalised(RowWalk &walk, int64_t width, int64_t length, const APFloat &epsilon,
                  const Values &input, Values weight) {
  const Values factor = walk.reduce(width, length, Reduction::SumOfSquares, input, [&](Val sum) {
    return inverseRms(walk.k, sum, length, epsilon);
  });
  if (length != width)
    weight = inRuns(width, length, [=](Columns c) { return weight(c.from(c.first % length)); });
  return [=](Columns c) {
    const Val scaled = input(c) * factor(c);
    return scaled * weight(c);
  };
}

Values layerNorm(RowWalk &walk, llm::LayerNormOp op, ArrayRef<Values> operands) {
  const int64_t width = llm::widthOf(op);
  const Values mean =
      walk.reduce(width, width, Reduction::Sum, operands[0], [&](Val sum) { return sum / width; });
  const Values centred = [=, input = operands[0]](Columns c) { return input(c) - mean(c); };
  const Values scaled = normalised(walk, width, width, op.getEpsilon(), centred, operands[1]);
  return [=, bias = operands[2]](Columns c) { return scaled(c) + bias(c); };
}

Values angles(RowWalk &walk, llm::AnglesOp op, const Values &positions, Val frequencies) {
  const int64_t half = llm::widthOf(op) / 2;
  const double amplitude = op.getAmplitude().convertToDouble();
  const Val position = positions({walk.k.index(0), 0}).to(F32);
  return inRuns(2 * half, half, [=, &k = walk.k](Columns c) {
    const auto [cosine, sine] =
        cosineAndSine(k, c.from(c.first % half).load(frequencies) * position);
    return (c.first < half).select(cosine, sine) * amplitude;
  });
}

Values rope(Emitter &k, llm::RopeOp op, const Values &input, const Values &angles) {
  const int64_t head = op.getRunLength();
  const int64_t half = llm::widthOf(op.getAngles()) / 2;
  return inRuns(llm::widthOf(op), std::gcd(head, half), [=, &k](Columns c) {
    const Val index = c.first % head;
    const Val isFirst = index < half;
    const Val own = input(c);
    const Val partner = input(c.from(c.first + isFirst.select(k.index(half), -half)));
    const Val cosine = angles(c.from(index % half));
    const Val sine = angles(c.from(index % half + half)) * isFirst.select(k.constant(F32, -1), 1);
    const Val turned = own * cosine + partner * sine;
    return 2 * half == head ? turned : (index < 2 * half).select(turned, own);
  });
}

/// The sum of two columns for the first of them, and their difference for the second.
Val butterfly(Emitter &k, Val own, Val partner, Val isSecond) {
  return k.fma(own, isSecond.select(k.constant(F32, -1), 1), partner);
}

/// The sums and differences of the Hadamard transform, within runs of this length.
Val butterflies(Emitter &k, const Values &input, Columns c, int64_t run) {
  if (run == 1)
    return input(c);
  const int64_t half = run / 2;
  const Val own = butterflies(k, input, c, half);
  const bool isAtHand = half < c.lanes;
  const Val partner =
      isAtHand ? own.shuffle(own, llvm::map_to_vector(llvm::seq(c.lanes),
                                                      [&](int64_t lane) { return lane ^ half; }))
               : butterflies(k, input, c.from(c.first ^ half), half);
  return butterfly(k, own, partner, ((isAtHand ? k.laneNumbers(c.lanes) : c.first) & half) > 0);
}

Values slice(llm::SliceOp op, const Values &input) {
  const int64_t width = llm::widthOf(op);
  const int64_t first = op.getFirstAttr().getInt();
  const auto heads = static_cast<int64_t>(op.getHeads());
  if (heads == 1)
    return inRuns(width, first, [=](Columns c) { return input(c.from(c.first + first)); });
  const int64_t own = width / heads;
  const int64_t whole = llm::widthOf(op.getInput()) / heads;
  return inRuns(width, std::gcd(std::gcd(first, own), whole), [=](Columns c) {
    return input(c.from(c.first / own * whole + c.first % own + first));
  });
}

Values concat(llm::ConcatOp op, const Values &lhs, const Values &rhs) {
  const auto heads = static_cast<int64_t>(op.getHeads());
  const int64_t left = llm::widthOf(op.getLhs()) / heads;
  const int64_t right = llm::widthOf(op.getRhs()) / heads;
  return inRuns(llm::widthOf(op), std::gcd(left, right), [=](Columns c) {
    const Val head = c.first / (left + right);
    const Val index = c.first % (left + right);
    // Both are read, each at a place that it has.
    const Val isLeft = index < left;
    return isLeft.select(lhs(c.from(head * left + isLeft.select(index, 0))),
                         rhs(c.from(head * right + (index - left).max(0))));
  });
}

Values spread(Emitter &k, llm::SpreadOp op, const Values &input) {
  const int64_t width = llm::widthOf(op);
  const int64_t own = llm::widthOf(op.getInput());
  if (op.getTiled())
    return inRuns(width, own, [=](Columns c) { return input(c.from(c.first % own)); });
  const int64_t run = width / own;
  if (run == width)
    return [=, &k](Columns c) { return input({k.index(0), 0}).splat(c.lanes); };
  return inRuns(width, run, [=](Columns c) { return input({c.first / run, 0}).splat(c.lanes); });
}

} // namespace

Val lower(Emitter &k, llm::ValueByValue operation, ArrayRef<Val> operands) {
  using namespace llm;
  const Val x = operands.front();
  return TypeSwitch<Operation *, Val>(operation)
      .Case<AddOp, BiasOp>([&](Operation *) { return x + operands[1]; })
      .Case<MulOp, GainOp>([&](Operation *) { return x * operands[1]; })
      .Case([&](ScaleOp op) { return x * op.getFactor().convertToDouble(); })
      .Case([&](SoftcapOp op) { return softcap(k, x, op.getCap()); })
      .Case([&](ClampOp op) {
        return x.max(op.getLow().convertToDouble()).min(op.getHigh().convertToDouble());
      })
      .Case([&](ActivationOp op) { return activate(k, op.getFunction(), x); })
      .Case([&](CastOp) { return x; })
      .Default([](Operation *op) -> Val { failWithout(op); });
}

Val lower(Emitter &k, llm::HadamardOp op, Val values, Columns columns, Exchange exchange) {
  const int64_t atHand = std::max<int64_t>(columns.lanes, 1);
  Val result = butterflies(k, [&](Columns) { return values; }, columns, atHand);
  for (int64_t half = atHand; half < op.getRunLength(); half *= 2)
    result = butterfly(k, result, exchange(result, half), (columns.first & half) > 0);
  return result * (1 / std::sqrt(static_cast<double>(op.getRunLength())));
}

Values lower(RowWalk &walk, llm::AlongRow operation, ArrayRef<Values> operands, Val table) {
  using namespace llm;
  const int64_t width = widthOf(operation->getResult(0));
  const Values &input = operands.front();
  return TypeSwitch<Operation *, Values>(operation)
      .Case([&](RmsNormOp op) {
        return normalised(walk, width, op.getRunLength(), op.getEpsilon(), input, operands[1]);
      })
      .Case([&](LayerNormOp op) { return layerNorm(walk, op, operands); })
      .Case([&](AnglesOp op) { return angles(walk, op, input, table); })
      .Case([&](RopeOp op) { return rope(walk.k, op, input, operands[1]); })
      .Case([&](HadamardOp op) -> Values {
        return [=, &k = walk.k, run = op.getRunLength()](Columns c) {
          return butterflies(k, input, c, run) * (1 / std::sqrt(static_cast<double>(run)));
        };
      })
      .Case([&](PermuteOp) {
        return inRuns(width, 1, [=](Columns c) {
          return input(c.from((table + c.first * sizeof(int32_t)).load(I32).to(I64)));
        });
      })
      .Case([&](SliceOp op) { return slice(op, input); })
      .Case([&](ConcatOp op) { return concat(op, input, operands[1]); })
      .Case([&](SpreadOp op) { return spread(walk.k, op, input); })
      .Case(
          [&](RouteOp op) { return route(walk, op, input, op.getBias() ? operands[1] : Values()); })
      .Case([&](RouteAllOp op) { return routeAll(walk.k, op); })
      .Case([&](ExpertBiasOp op) { return expertBias(op, input, operands[1]); })
      .Case([&](CombineOp op) { return combine(walk.k, op, input, operands[1]); })
      .Case([&](QuantizeOp) { return input; })
      .Default([](Operation *op) -> Values { failWithout(op); });
}

} // namespace ingot::kernels
