#include "compiler/diff/Ranking.h"

#include "compiler/diff/Memory.h"
#include "compiler/eager/Tape.h"
#include "compiler/frontend/model/Types.h"

#include "llvm/ADT/StringMap.h"

#include <numeric>

using namespace mlir;

namespace ingot::diff {
namespace {

using eager::Rows;

constexpr int64_t MostPositions = 128;
constexpr int64_t LeastPositions = 16;

FloatType floatTypeOf(Value value) { return std::get<FloatType>(formatOf(llm::elementOf(value))); }

/// What the export reads as `operand`, if the value before its permutation and rounding is `rows`.
Rows prepared(Value operand, const Rows &rows) {
  if (auto op = operand.getDefiningOp<llm::QuantizeOp>())
    return eager::quantize(prepared(op.getInput(), rows), llm::blockOf(op));
  if (auto op = operand.getDefiningOp<llm::CastOp>())
    return eager::cast(prepared(op.getInput(), rows), floatTypeOf(op));
  if (auto op = operand.getDefiningOp<llm::PermuteOp>())
    return eager::permute(rows, op.getOrder());
  return rows;
}

int64_t positionsFor(ArrayRef<Operation *> ops, int64_t tokens) {
  // The logits also have a gradient and a rounded copy.
  int64_t bytes = 2 * llm::widthOf(ops.back()->getResult(0)) * int64_t{sizeof(float)};
  for (Operation *op : ops)
    bytes += llm::widthOf(op->getResult(0)) * int64_t{sizeof(float)};
  return std::min(tokens, std::clamp(RankingBytes / bytes, LeastPositions, MostPositions));
}

/// Adds, for each row, the product of `gradient` and the error `rounded - exact` to its `effects`.
void addEffects(const Rows &gradient, const Rows &rounded, const Rows &exact,
                std::span<double> effects) {
  for (int64_t row = 0; row < gradient.count; ++row)
    for (int64_t i = 0; i < gradient.width; ++i)
      effects[row] += static_cast<double>(gradient[row][i]) * (rounded[row][i] - exact[row][i]);
}

/// Runs the exact model, and goes back through it with the gradient of a probe. At each op, it lets
/// the export's op of that label work on the exact input, and multiplies the error by the gradient.
class Ranker {
public:
  Ranker(const Checkpoint &checkpoint, func::FuncOp exported, const ExportedWeights &weights,
         unsigned threads)
      : exportedWeights(weights), workers(threads), tape(checkpoint, workers) {
    for (Operation &op : exported.front().without_terminator())
      if (!isa<llm::WeightOp>(op))
        counterparts[llm::labelOf(&op)] = &op;
  }

  RankingReport run(std::span<const int32_t> tokens) {
    report.positions = positionsFor(tape.ops(), std::ssize(tokens));
    tape.start(tokens.first(report.positions));
    tape.forward(tape.ops());
    tape.probe(/*seed=*/0);
    tape.backward(tape.ops(), [&](Operation *operation, const Rows &slope) {
      TypeSwitch<Operation *>(operation).Case<llm::EmbeddingOp, llm::LinearOp, llm::AttentionOp>(
          [&](auto op) { measure(op, slope); });
    });
    std::ranges::sort(report.ops, std::greater(), &OpLoss::kl);
    return std::move(report);
  }

private:
  template <typename Op>
  Op counterpart(Op op) const {
    return cast<Op>(counterparts.at(op.getLabel()));
  }

  void record(Operation *op, Type element, ArrayRef<double> effects) {
    const double squares = std::inner_product(effects.begin(), effects.end(), effects.begin(), 0.0);
    if (squares > 0 && std::isfinite(squares))
      report.ops.push_back(
          {.op = llm::labelOf(op).str(),
           .format = isa<llm::Q8Type>(element) ? "int8" : describe(formatOf(element)),
           .layer = llm::layerOf(op),
           .isHead = llm::roleOf(op) == llm::Role::Head,
           .kl = squares / 2 / report.positions});
  }

  void record(Operation *op, Value weight, const Rows &slope, const Rows &rounded) {
    std::vector<double> effects(report.positions);
    addEffects(slope, rounded, tape.value(op->getResult(0)), effects);
    record(op, llm::elementOf(weight), effects);
  }

  void measure(llm::EmbeddingOp op, const Rows &slope) {
    const Value table = counterpart(op).getTable();
    record(op, table, slope, eager::embedding(tape.idsOf(op), *exportedWeights.at(table).tensor));
  }

  void measure(llm::LinearOp op, const Rows &slope) {
    llm::LinearOp theirs = counterpart(op);
    const Rows input = prepared(theirs.getInput(), tape.inputOf(op));
    Rows result = tape.product(op, input, *exportedWeights.at(theirs.getWeight()).tensor);
    if (const Value logits = theirs->getBlock()->getTerminator()->getOperand(0);
        op.getRole() == llm::Role::Head)
      result = eager::cast(std::move(result), floatTypeOf(logits));
    record(op, theirs.getWeight(), slope, result);
  }

  void measure(llm::AttentionOp op, const Rows &) {
    const Value cached = counterpart(op).getKey();
    std::vector<double> effects(report.positions);
    for (const Value exact : {op.getKey(), op.getValue()})
      addEffects(tape.gradient(exact), prepared(cached, tape.value(exact)), tape.value(exact),
                 effects);
    record(op, llm::elementOf(cached), effects);
  }

  const ExportedWeights &exportedWeights;
  llvm::StringMap<Operation *> counterparts;
  eager::Workers workers;
  eager::Tape tape;
  RankingReport report;
};

} // namespace

RankingReport rankOps(const Checkpoint &checkpoint, func::FuncOp function,
                      const ExportedWeights &weights, std::span<const int32_t> tokens,
                      unsigned threads) {
  return Ranker(checkpoint, function, weights, threads).run(tokens);
}

} // namespace ingot::diff
