#include "compiler/diff/Ranking.h"

#include "compiler/diff/Gradients.h"
#include "compiler/eager/CheckpointWeight.h"
#include "compiler/eager/ModelIr.h"
#include "compiler/model/Types.h"
#include "runtime/support/Error.h"
#include "runtime/support/Limits.h"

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
    return eager::quantize(prepared(op.getInput(), rows));
  if (auto op = operand.getDefiningOp<llm::CastOp>())
    return eager::cast(prepared(op.getInput(), rows), floatTypeOf(op));
  if (auto op = operand.getDefiningOp<llm::PermuteOp>())
    return eager::permute(rows, op.getOrder());
  return rows;
}

int64_t positionsFor(func::FuncOp function, int64_t tokens) {
  int64_t bytes = 0;
  for (Operation &op : function.front().without_terminator())
    if (!isa<llm::WeightOp>(op))
      bytes += llm::widthOf(op.getResult(0)) * int64_t{sizeof(float)};
  return std::min(tokens,
                  std::clamp(limits::MaxRankingBytes / bytes, LeastPositions, MostPositions));
}

/// Runs the exact model, and goes back through it with the gradient of a probe. At each op, it lets
/// the export's op of that label work on the exact input, and multiplies the error by the gradient.
class Ranker {
public:
  Ranker(const Checkpoint &checkpoint, func::FuncOp exported, const ExportedWeights &weights,
         unsigned threads)
      : exact(checkpoint, exactRecipe()), exportedWeights(weights), workers(threads) {
    for (Operation &op : exported.front().without_terminator())
      if (!isa<llm::WeightOp>(op))
        counterparts[llm::labelOf(&op)] = &op;
    for (llm::WeightOp op : exact.function().getOps<llm::WeightOp>()) {
      const std::string name = op.getLabel().str();
      exactWeights.try_emplace(op, *checkpoint.tensors.at(name), name, formatOf(llm::elementOf(op)),
                               op.getCarried(), spareBytes);
    }
  }

  RankingReport run(std::span<const int32_t> tokens) {
    report.positions = positionsFor(exact.function(), std::ssize(tokens));
    batch.tokens.assign(tokens.begin(), tokens.begin() + report.positions);
    batch.positions.resize(report.positions);
    std::iota(batch.positions.begin(), batch.positions.end(), 0);
    batch.wanted = batch.positions;
    eager::Interpreter interpreter(
        exact.function(),
        [&](llm::WeightOp op) -> const eager::Weight & { return exactWeights.at(op); }, workers);
    const Rows logits =
        interpreter.run(batch, [&](Operation *op, Rows &result) { values[op] = result; });

    Block &body = exact.function().front();
    send(body.getTerminator()->getOperand(0), gradient::probe(logits));
    for (Operation &op : llvm::reverse(body.without_terminator())) {
      if (auto pending = gradients.extract(&op))
        goBack(&op, std::move(pending.mapped()), interpreter);
      values.erase(&op);
    }
    std::ranges::sort(report.ops, std::greater(), &OpLoss::kl);
    return std::move(report);
  }

private:
  const Rows &rows(Value value) const { return values.at(value.getDefiningOp()); }

  void send(Value value, Rows slope) {
    Rows &sum = gradients[value.getDefiningOp()];
    sum = sum.count == 0 ? std::move(slope) : eager::add(std::move(slope), sum);
  }

  template <typename Op>
  Op counterpart(Op op) const {
    return cast<Op>(counterparts.at(op.getLabel()));
  }

  void record(Operation *op, const WeightFormat &format, ArrayRef<double> effects) {
    const double squares = std::inner_product(effects.begin(), effects.end(), effects.begin(), 0.0);
    if (squares > 0 && std::isfinite(squares))
      report.ops.push_back({.op = llm::labelOf(op).str(),
                            .format = describe(format),
                            .kl = squares / 2 / report.positions});
  }

  void measure(Operation *op, Value weight, const Rows &slope, const Rows &rounded) {
    std::vector<double> effects(report.positions);
    gradient::addEffects(slope, rounded, values.at(op), effects);
    record(op, formatOf(llm::elementOf(weight)), effects);
  }

  void goBack(llm::LinearOp op, const Rows &slope) {
    llm::LinearOp theirs = counterpart(op);
    auto permute = op.getInput().getDefiningOp<llm::PermuteOp>();
    const Rows input =
        prepared(theirs.getInput(), rows(permute ? permute.getInput() : op.getInput()));
    Rows result = eager::linear(input, *exportedWeights.at(theirs.getWeight()).tensor, workers);
    if (const Value logits = theirs->getBlock()->getTerminator()->getOperand(0);
        op.getLabel() == "head")
      result = eager::cast(std::move(result), floatTypeOf(logits));
    measure(op, theirs.getWeight(), slope, result);
    send(op.getInput(),
         gradient::linear(slope, exactWeights.at(op.getWeight().getDefiningOp()), workers));
  }

  void goBack(llm::AttentionOp op, const Rows &slope) {
    const gradient::Heads inputs{rows(op.getQuery()), rows(op.getKey()), rows(op.getValue())};
    gradient::Heads slopes = gradient::attention(slope, inputs, eager::attentionOf(op), workers);
    const FloatType cache = floatTypeOf(counterpart(op).getKey());
    std::vector<double> effects(report.positions);
    gradient::addEffects(slopes.key, eager::cast(inputs.key, cache), inputs.key, effects);
    gradient::addEffects(slopes.value, eager::cast(inputs.value, cache), inputs.value, effects);
    record(op, cache, effects);
    send(op.getQuery(), std::move(slopes.query));
    send(op.getKey(), std::move(slopes.key));
    send(op.getValue(), std::move(slopes.value));
  }

  void goBack(Operation *operation, Rows slope, const eager::Interpreter &interpreter) {
    using namespace llm;
    TypeSwitch<Operation *>(operation)
        .Case<LinearOp, AttentionOp>([&](auto op) { goBack(op, slope); })
        .Case([&](EmbeddingOp op) {
          const Value table = counterpart(op).getTable();
          const auto &ids = op.getLabel() == "positions" ? batch.positions : batch.tokens;
          measure(op, table, slope, eager::embedding(ids, *exportedWeights.at(table).tensor));
        })
        // Every row is wanted.
        .Case<BiasOp, SelectRowsOp>([&](auto op) { send(op.getInput(), std::move(slope)); })
        .Case([&](AddOp op) {
          send(op.getLhs(), slope);
          send(op.getRhs(), std::move(slope));
        })
        .Case([&](MulOp op) {
          send(op.getLhs(), eager::multiply(slope, rows(op.getRhs())));
          send(op.getRhs(), eager::multiply(std::move(slope), rows(op.getLhs())));
        })
        .Case<RmsNormOp, LayerNormOp>([&](auto op) {
          send(op.getInput(),
               gradient::norm(std::move(slope), rows(op.getInput()),
                              interpreter.rows(op.getWeight()), op.getEpsilon().convertToFloat(),
                              isa<LayerNormOp>(operation)));
        })
        .Case([&](ActivationOp op) {
          send(op.getInput(),
               gradient::activation(std::move(slope), rows(op.getInput()),
                                    static_cast<ingot::Activation>(op.getFunction())));
        })
        .Case([&](RopeOp op) {
          send(op.getInput(), gradient::rope(std::move(slope), rows(op.getAngles())));
        })
        .Case([&](PermuteOp op) { send(op.getInput(), gradient::permute(slope, op.getOrder())); })
        .Default([](Operation *op) {
          fail("diff has no gradient for ", op->getName().getStringRef().str());
        });
  }

  eager::ModelIr exact;
  std::atomic<int64_t> spareBytes = 0;
  std::map<Operation *, eager::CheckpointWeight> exactWeights;
  const ExportedWeights &exportedWeights;
  llvm::StringMap<Operation *> counterparts;
  eager::Workers workers;

  Batch batch;
  std::map<Operation *, Rows> values;
  std::map<Operation *, Rows> gradients;
  RankingReport report;
};

} // namespace

RankingReport rankOps(const Checkpoint &checkpoint, func::FuncOp function,
                      const ExportedWeights &weights, std::span<const int32_t> tokens,
                      unsigned threads) {
  return Ranker(checkpoint, function, weights, threads).run(tokens);
}

} // namespace ingot::diff
