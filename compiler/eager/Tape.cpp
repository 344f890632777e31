#include "compiler/eager/Tape.h"

#include "compiler/eager/Experts.h"
#include "compiler/eager/Gradients.h"
#include "compiler/frontend/model/Types.h"
#include "runtime/support/Error.h"

#include <numeric>
#include <random>

using namespace mlir;

namespace ingot::eager {

Tape::Tape(const Checkpoint &checkpoint, Workers &workers)
    : ir(checkpoint, exactRecipe()), shape(shapeOf(ir.function(), checkpoint)), workers(workers),
      interpreter(
          ir.function(),
          [&](llm::WeightOp op) -> const Weight & {
            const std::string name = op.getLabel().str();
            return weights.emplace_back(*checkpoint.tensors.at(name), name,
                                        formatOf(llm::elementOf(op)), op.getCarried(), spareBytes);
          },
          workers) {
  for (Operation &op : ir.function().front().without_terminator())
    if (!isa<llm::WeightOp>(op) && !llm::elementOf(op.getResult(0)).isInteger())
      computing.push_back(&op);
}

void Tape::start(std::span<const int32_t> tokens) {
  batch = Batch::ofSequence(shape, tokens, 0);
  interpreter.start(batch);
  gradients.clear();
}

void Tape::forward(Ops run) {
  for (Operation *op : run)
    interpreter.compute(op);
}

void Tape::probe(uint64_t seed, int64_t firstRow) {
  const Value output = ir.function().front().getTerminator()->getOperand(0);
  if (shape.hasLogits()) {
    Rows slope = gradient::probe(value(output), seed, workers);
    std::fill_n(slope.values.begin(), firstRow * slope.width, 0);
    addGradient(output, std::move(slope));
    return;
  }
  Rows slope = zerosLike(value(output));
  // In a causal model, each row stands for the end of a shorter text.
  const bool readsLast = shape.task.pooling == INGOT_POOLING_LAST && shape.takesWholeTexts;
  const int64_t end = shape.task.pooling == INGOT_POOLING_FIRST ? 1 : slope.count;
  std::mt19937_64 random(seed);
  for (int64_t row = readsLast ? end - 1 : 0; row < end; ++row)
    std::ranges::generate(slope[row], [&] { return random() % 2 == 0 ? 1.0F : -1.0F; });
  addGradient(output, std::move(slope));
}

void Tape::addGradient(Value value, Rows slope) {
  Rows &sum = gradients[value.getDefiningOp()];
  sum = sum.count == 0 ? std::move(slope) : add(std::move(slope), sum);
}

void Tape::backward(Ops run, Observer observer) {
  for (Operation *op : llvm::reverse(run)) {
    if (const auto pending = gradients.extract(op)) {
      passOn(op, pending.mapped());
      observer(op, pending.mapped());
    }
  }
}

const Rows &Tape::inputOf(llm::LinearOp op) const {
  auto permute = op.getInput().getDefiningOp<llm::PermuteOp>();
  return value(permute ? permute.getInput() : op.getInput());
}

void Tape::passOn(Operation *operation, const Rows &slope) {
  using namespace llm;
  if (const std::optional<Curve> curve = curveOf(operation)) {
    const Value input = operation->getOperand(0);
    addGradient(input, gradient::curve(slope, value(input), *curve, workers));
    return;
  }
  if (const Scan *scan = interpreter.scan(operation)) {
    Scan::Operands slopes = scan->gradient(slope, interpreter.operandsOfScan(operation), workers);
    for (const auto [operand, own] : llvm::zip(operation->getOperands(), slopes))
      addGradient(operand, std::move(own));
    return;
  }
  TypeSwitch<Operation *>(operation)
      .Case<EmbeddingOp, ExpertBiasOp, InputOp, RouteAllOp>([](Operation *) {})
      .Case([&](LinearOp op) {
        const Weight &weight = interpreter.matrix(op.getWeight());
        addGradient(op.getInput(), op.getRoute()
                                       ? gradient::expertLinear(slope, weight, value(op.getRoute()),
                                                                op.getExpertsAttr().getInt(),
                                                                widthOf(op.getInput()), workers)
                                       : gradient::linear(slope, weight, workers));
      })
      .Case([&](RouteOp op) {
        addGradient(op.getScores(), gradient::route(slope, value(op.getScores()), value(op),
                                                    interpreter.routerOf(op)));
      })
      .Case([&](CombineOp op) {
        auto [ofResults, ofRoute] =
            gradient::combine(slope, value(op.getInput()), value(op.getRoute()));
        addGradient(op.getInput(), std::move(ofResults));
        addGradient(op.getRoute(), std::move(ofRoute));
      })
      .Case([&](AttentionOp op) {
        gradient::Heads slopes = gradient::attention(
            slope, {value(op.getQuery()), value(op.getKey()), value(op.getValue())},
            interpreter.attentionOf(op), workers, interpreter.choiceOf(op));
        addGradient(op.getQuery(), std::move(slopes.query));
        addGradient(op.getKey(), std::move(slopes.key));
        addGradient(op.getValue(), std::move(slopes.value));
      })
      .Case([&](GainOp op) { addGradient(op.getInput(), multiply(slope, value(op.getGain()))); })
      .Case([&](SpreadOp op) {
        addGradient(op.getInput(), gradient::spread(slope, widthOf(op.getInput()), op.getTiled()));
      })
      .Case<BiasOp, SelectRowsOp>([&](auto op) { addGradient(op.getInput(), slope); })
      .Case([&](AddOp op) {
        addGradient(op.getLhs(), slope);
        addGradient(op.getRhs(), slope);
      })
      .Case([&](MulOp op) {
        addGradient(op.getLhs(), multiply(slope, value(op.getRhs())));
        addGradient(op.getRhs(), multiply(slope, value(op.getLhs())));
      })
      .Case<RmsNormOp, LayerNormOp>([&](auto op) {
        addGradient(op.getInput(),
                    gradient::norm(slope, value(op.getInput()), value(op.getWeight()),
                                   op.getEpsilon().convertToFloat(), isa<LayerNormOp>(operation)));
      })
      .Case([&](RopeOp op) {
        addGradient(op.getInput(), gradient::rope(slope, value(op.getAngles()), op.getRunLength()));
      })
      .Case([&](HadamardOp op) { addGradient(op.getInput(), hadamard(slope)); })
      .Case([&](PermuteOp op) {
        addGradient(op.getInput(), gradient::permute(slope, op.getOrder()));
      })
      .Case([&](SliceOp op) {
        addGradient(op.getInput(), gradient::slice(slope, op.getFirstAttr().getInt(),
                                                   widthOf(op.getInput()), op.getHeads()));
      })
      .Case([&](ConcatOp op) {
        const int64_t left = widthOf(op.getLhs());
        const auto heads = static_cast<int64_t>(op.getHeads());
        addGradient(op.getLhs(), slice(slope, 0, left, heads));
        addGradient(op.getRhs(), slice(slope, left / heads, slope.width - left, heads));
      })
      .Default([](Operation *op) {
        fail("eager has no gradient for ", op->getName().getStringRef().str());
      });
}

} // namespace ingot::eager
