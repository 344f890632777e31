#include "compiler/eager/Interpreter.h"

#include "compiler/eager/Blas.h"
#include "compiler/eager/Experts.h"
#include "compiler/eager/MakeScan.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/llm/SharedCaches.h"
#include "runtime/support/Error.h"

using namespace mlir;

namespace ingot::eager {

std::optional<Curve> curveOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Curve>>(op)
      .Case([](llm::ActivationOp op) {
        return activation(static_cast<Activation>(op.getFunction()));
      })
      .Case([](llm::ScaleOp op) { return scale(op.getFactor().convertToDouble()); })
      .Case([](llm::SoftcapOp op) { return softcap(op.getCap().convertToDouble()); })
      .Case([](llm::ClampOp op) {
        return clamp(op.getLow().convertToDouble(), op.getHigh().convertToDouble());
      })
      .Default(std::nullopt);
}

Rows Interpreter::amongAllRows(const Rows &queries) const {
  if (queries.count == std::ssize(batch->tokens))
    return queries;
  Rows all(std::ssize(batch->tokens), queries.width);
  for (int64_t row = 0; row < queries.count; ++row)
    std::ranges::copy(queries[row], all[batch->wanted[row]].begin());
  return all;
}

Rows Interpreter::asQueriesOf(llm::AttentionOp op, const Rows &all) const {
  return rows(op.getQuery()).count == all.count ? all : selectRows(all, batch->wanted);
}

Attention Interpreter::attentionOf(llm::AttentionOp op) const {
  const std::optional<APFloat> cap = op.getSoftcap();
  return {op.getHeadDimAttr().getInt(), op.getScale().convertToFloat(), op.getWindowAttr().getInt(),
          cap ? std::optional(softcap(cap->convertToDouble())) : std::nullopt,
          op.getSinks() ? rows(op.getSinks()).values : std::vector<float>()};
}

Rows Interpreter::product(llm::LinearOp op, const Rows &input, const Weight &weight) const {
  return op.getRoute() ? expertLinear(input, weight, rows(op.getRoute()),
                                      op.getExpertsAttr().getInt(), workers)
                       : linear(input, weight, workers);
}

Interpreter::Interpreter(func::FuncOp function, WeightSource source, Workers &workers,
                         const Interpreter *first)
    : function(function), workers(workers) {
  loadBlas();
  DenseSet<Value> readLater;
  for (Operation &op : llvm::reverse(function.front()))
    for (const Value operand : op.getOperands())
      if (!operand.getDefiningOp<llm::WeightOp>() && readLater.insert(operand).second)
        dying[&op].push_back(operand);
  for (llm::WeightOp op : function.getOps<llm::WeightOp>()) {
    const Weight &weight = source(op);
    if (cast<ShapedType>(op.getType()).getRank() == 2) {
      matrices[op] = &weight;
    } else {
      Rows &vector = live[op] = Rows(1, weight.columns);
      weight.read(0, 1, vector.values);
    }
  }
  for (const llm::AttentionOp op : function.getOps<llm::AttentionOp>())
    attentions.emplace(op, attentionOf(op));
  for (llm::BorrowedAttentionOp op : function.getOps<llm::BorrowedAttentionOp>()) {
    if (!first)
      fail("the entry '", function.getName().str(),
           "' runs only beside the one whose cache it reads");
    Attention own(op.getHeadDimAttr().getInt(), op.getScale().convertToFloat(),
                  op.getWindowAttr().getInt(), std::nullopt);
    own.cache = first->attentions.at(llm::lenderOf(op)).cache;
    attentions.emplace(op, std::move(own));
  }
  for (llm::IndexOp op : function.getOps<llm::IndexOp>())
    indexes.emplace(op, Index(llm::widthOf(op) - 1, op.getGroupAttr().getInt()));
  for (Operation &op : function.front())
    if (auto scan = makeScan(&op, [&](Value vector) { return rows(vector).values; }))
      scans.emplace(&op, std::move(scan));
}

Router Interpreter::routerOf(llm::RouteOp op) const {
  return {.choices = llm::choicesOf(op),
          .normalizes = op.getNormalizes(),
          .isProportional = op.getProportional(),
          .epsilon = op.getEpsilon().convertToFloat(),
          .groups = static_cast<int64_t>(op.getGroups()),
          .keptGroups = static_cast<int64_t>(op.getKeptGroups()),
          .bias = op.getBias() ? rows(op.getBias()).values : std::span<const float>()};
}

Scan::Operands Interpreter::operandsOfScan(Operation *op) const {
  Scan::Operands operands;
  for (const Value operand : op->getOperands())
    if (cast<ShapedType>(operand.getType()).getRank() == 2)
      operands.push_back(rows(operand));
  return operands;
}

const PortValues &Interpreter::given(llm::InputOp port) const {
  const auto ports = port->getBlock()->getOps<llm::InputOp>();
  return batch->inputs.at(std::distance(ports.begin(), llvm::find(ports, port)));
}

Integers Interpreter::integers(Value value) const {
  if (const auto port = value.getDefiningOp<llm::InputOp>())
    return given(port).ids;
  const unsigned argument = cast<BlockArgument>(value).getArgNumber();
  if (argument == llm::Tokens)
    return batch->tokens;
  return argument == llm::Positions ? batch->positions : batch->wanted;
}

void Interpreter::start(const Batch &input) {
  batch = &input;
  for (const Value value : llvm::to_vector(llvm::make_first_range(live)))
    if (!value.getDefiningOp<llm::WeightOp>())
      live.erase(value);
}

std::vector<Rows> Interpreter::run(const Batch &input, Observer observer) {
  start(input);
  for (Operation &op : function.front().without_terminator()) {
    if (isa<llm::WeightOp>(op) || llm::elementOf(op.getResult(0)).isInteger())
      continue;
    Rows result = evaluate(&op);
    if (observer)
      observer(&op, result);
    live[op.getResult(0)] = std::move(result);
    for (const Value value : dying[&op])
      live.erase(value);
  }
  const OperandRange returned = function.front().getTerminator()->getOperands();
  std::vector<Rows> outputs;
  for (const auto [port, value] : llvm::enumerate(returned))
    outputs.push_back(llvm::is_contained(returned.drop_front(port + 1), value)
                          ? live[value]
                          : std::move(live[value]));
  return outputs;
}

Rows Interpreter::evaluate(Operation *operation) {
  using namespace llm;
  if (const std::optional<Curve> curve = curveOf(operation))
    return apply(*curve, rows(operation->getOperand(0)), workers);
  if (Scan *own = scan(operation))
    return own->run(operandsOfScan(operation), batch->positions, workers);
  return TypeSwitch<Operation *, Rows>(operation)
      .Case([&](InputOp op) {
        Rows result(std::ssize(batch->tokens), widthOf(op));
        result.values = given(op).floats;
        return result;
      })
      .Case([&](EmbeddingOp op) {
        return embedding(integers(op.getIds()), *matrices.at(op.getTable()));
      })
      .Case([&](LinearOp op) {
        return product(op, rows(op.getInput()), *matrices.at(op.getWeight()));
      })
      .Case([&](RouteOp op) { return route(rows(op.getScores()), routerOf(op)); })
      .Case([&](RouteAllOp op) { return routeAll(rows(op.getInput()).count, choicesOf(op)); })
      .Case([&](ExpertBiasOp op) {
        return expertBias(rows(op.getRoute()), rows(op.getBias()).values,
                          widthOf(op) / choicesOf(op.getRoute()));
      })
      .Case([&](CombineOp op) { return combine(rows(op.getInput()), rows(op.getRoute())); })
      .Case([&](BiasOp op) { return add(rows(op.getInput()), rows(op.getBias())); })
      .Case([&](GainOp op) { return multiply(rows(op.getInput()), rows(op.getGain())); })
      .Case([&](SpreadOp op) { return spread(rows(op.getInput()), widthOf(op), op.getTiled()); })
      .Case([&](AddOp op) { return add(rows(op.getLhs()), rows(op.getRhs())); })
      .Case([&](MulOp op) { return multiply(rows(op.getLhs()), rows(op.getRhs())); })
      .Case([&](RmsNormOp op) {
        return rmsNorm(rows(op.getInput()), rows(op.getWeight()), op.getEpsilon().convertToFloat());
      })
      .Case([&](LayerNormOp op) {
        return layerNorm(rows(op.getInput()), rows(op.getWeight()), rows(op.getBias()),
                         op.getEpsilon().convertToFloat());
      })
      .Case([&](AnglesOp op) {
        return angles(integers(op.getPositions()), op.getFrequencies(),
                      op.getAmplitude().convertToFloat());
      })
      .Case([&](RopeOp op) {
        return rope(rows(op.getInput()), rows(op.getAngles()), op.getRunLength());
      })
      .Case([&](BorrowedAttentionOp op) {
        return attentions.at(op).attend(rows(op.getQuery()), integers(op.getPositions()).front(),
                                        workers);
      })
      .Case([&](IndexOp op) {
        return indexes.at(op)(rows(op.getQuery()), rows(op.getKey()),
                              integers(op.getPositions()).front(), workers);
      })
      .Case([&](AttentionOp op) {
        return asQueriesOf(op, attentions.at(op)(amongAllRows(rows(op.getQuery())),
                                                 rows(op.getKey()), rows(op.getValue()),
                                                 integers(op.getPositions()).front(), workers,
                                                 lastVisible(op), choiceOf(op)));
      })
      .Case(
          [&](SelectRowsOp op) { return selectRows(rows(op.getInput()), integers(op.getRows())); })
      .Case([&](HadamardOp op) { return hadamard(rows(op.getInput())); })
      .Case([&](PermuteOp op) { return permute(rows(op.getInput()), op.getOrder()); })
      .Case([&](SliceOp op) {
        return slice(rows(op.getInput()), op.getFirstAttr().getInt(), widthOf(op), op.getHeads());
      })
      .Case([&](ConcatOp op) {
        return eager::concat(rows(op.getLhs()), rows(op.getRhs()), op.getHeads());
      })
      .Case([&](CastOp op) {
        return eager::cast(rows(op.getInput()), std::get<FloatType>(formatOf(elementOf(op))));
      })
      .Case([&](QuantizeOp op) { return quantize(rows(op.getInput()), blockOf(op)); })
      .Default([](Operation *op) -> Rows {
        fail("eager cannot run ", op->getName().getStringRef().str());
      });
}

} // namespace ingot::eager
