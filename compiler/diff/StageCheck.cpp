#include "compiler/diff/StageCheck.h"

#include "compiler/diff/Tolerance.h"
#include "compiler/diff/Verdict.h"
#include "compiler/frontend/model/Types.h"
#include "runtime/engine/Tower.h"
#include "runtime/support/Error.h"

#include <numeric>

using namespace mlir;

namespace ingot::diff {
namespace {

using eager::Rows;

/// Follows an interpreter, and keeps how far each of its values may lie from the kernels'.
class Bounds {
public:
  Bounds(func::FuncOp function, eager::Interpreter &interpreter, const ExportedWeights &weights)
      : interpreter(interpreter), weights(weights) {
    for (const llm::AttentionOp op : function.getOps<llm::AttentionOp>())
      attentions.emplace(op, interpreter.attention(op));
    for (Operation &op : function.front())
      if (eager::Scan *scan = interpreter.scan(&op))
        scan->errors.emplace();
  }

  Rows of(Operation *operation, const Rows &result) {
    using namespace llm;
    // That of an output is still there from the last batch.
    bounds.erase(operation);
    if (eager::Scan *scan = interpreter.scan(operation))
      return std::exchange(scan->errors, Rows()).value_or(Rows());
    return TypeSwitch<Operation *, Rows>(operation)
        .Case([&](EmbeddingOp op) {
          const ExportedWeight &table = weights.at(op.getTable());
          if (!table.tensor->quant || table.tensor->quant->offset != OffsetKind::ZeroPoint)
            return tolerance::roundings(result, 4);
          return tolerance::shiftedRows(interpreter.integers(op.getIds()), table.rowSizes, result);
        })
        .Case([&](LinearOp op) {
          const std::span<const float> sizes = weights.at(op.getWeight()).rowSizes;
          if (!op.getRoute())
            return tolerance::linear(operand(op.getInput()), sizes, result);
          return tolerance::expertLinear(operand(op.getInput()), widthOf(op.getWeight()), sizes,
                                         interpreter.rows(op.getRoute()), result);
        })
        .Case([&](RouteOp op) { return tolerance::route(operand(op.getScores()), result); })
        .Case<ExpertBiasOp, IndexOp, InputOp, RouteAllOp>(
            [&](Operation *) { return tolerance::roundings(result, 0); })
        .Case([&](CombineOp op) {
          return tolerance::combine(operand(op.getInput()), operand(op.getRoute()));
        })
        .Case<BiasOp, AddOp>([&](Operation *op) {
          return tolerance::add(operand(op->getOperand(0)), operand(op->getOperand(1)));
        })
        .Case<GainOp, MulOp>([&](Operation *op) {
          return tolerance::multiply(operand(op->getOperand(0)), operand(op->getOperand(1)));
        })
        .Case([&](SpreadOp op) {
          return eager::spread(operand(op.getInput()).bound, widthOf(op), op.getTiled());
        })
        .Case([&](RmsNormOp op) {
          return tolerance::norm(operand(op.getInput()), interpreter.rows(op.getWeight()), nullptr,
                                 op.getEpsilon().convertToFloat());
        })
        .Case([&](LayerNormOp op) {
          return tolerance::norm(operand(op.getInput()), interpreter.rows(op.getWeight()),
                                 &interpreter.rows(op.getBias()), op.getEpsilon().convertToFloat());
        })
        .Case([&](ActivationOp op) {
          return tolerance::activation(operand(op.getInput()),
                                       static_cast<ingot::Activation>(op.getFunction()), result);
        })
        .Case([&](AnglesOp op) {
          return tolerance::angles(op.getAmplitude().convertToFloat(), result);
        })
        .Case([&](RopeOp op) {
          return tolerance::rope(operand(op.getInput()), operand(op.getAngles()),
                                 op.getRunLength());
        })
        .Case([&](AttentionOp op) {
          const auto [queries, bound] = operand(op.getQuery());
          return interpreter.asQueriesOf(
              op,
              attentions.at(op)(
                  {interpreter.amongAllRows(queries), interpreter.amongAllRows(bound)},
                  interpreter.rows(op.getKey()), interpreter.integers(op.getPositions()).front(),
                  interpreter.lastVisible(op)));
        })
        .Case([&](SelectRowsOp op) {
          return eager::selectRows(operand(op.getInput()).bound,
                                   interpreter.integers(op.getRows()));
        })
        .Case([&](HadamardOp op) {
          return tolerance::hadamard(operand(op.getInput()), op.getRunLength());
        })
        .Case([&](PermuteOp op) {
          return eager::permute(operand(op.getInput()).bound, op.getOrder());
        })
        .Case([&](SliceOp op) {
          return eager::slice(operand(op.getInput()).bound, op.getFirstAttr().getInt(), widthOf(op),
                              op.getHeads());
        })
        .Case([&](ConcatOp op) {
          return eager::concat(operand(op.getLhs()).bound, operand(op.getRhs()).bound,
                               op.getHeads());
        })
        .Case([&](CastOp op) {
          return tolerance::cast(operand(op.getInput()),
                                 std::get<FloatType>(formatOf(elementOf(op))), result);
        })
        .Case(
            [&](QuantizeOp op) { return tolerance::quantize(operand(op.getInput()), blockOf(op)); })
        .Default([&](Operation *op) -> Rows {
          if (const std::optional<eager::Curve> curve = eager::curveOf(op))
            return tolerance::curve(operand(op->getOperand(0)), *curve, result);
          fail("diff has no tolerance for ", op->getName().getStringRef().str());
        });
  }

  /// A value whose bound is not kept is exact.
  void keep(Operation *op, Rows bound) { bounds[op] = std::move(bound); }

  void forgetOperandsLastReadBy(Operation *op) {
    for (const Value value : op->getOperands())
      if (llvm::none_of(value.getUsers(),
                        [&](Operation *user) { return op->isBeforeInBlock(user); }))
        bounds.erase(value.getDefiningOp());
  }

private:
  tolerance::Operand operand(Value value) {
    const Rows &rows = interpreter.rows(value);
    return {rows, bounds.try_emplace(value.getDefiningOp(), rows.count, rows.width).first->second};
  }

  eager::Interpreter &interpreter;
  const ExportedWeights &weights;
  std::map<Operation *, Rows> bounds;
  std::map<Operation *, tolerance::Attention> attentions;
};

/// Where eager's choice differs from the kernel's only among near ties, it takes the kernel's.
void acceptNearTies(const eager::Interpreter &interpreter, llm::IndexOp op, const Rows &actual,
                    Rows &expected) {
  if (actual.count != expected.count || actual.width != expected.width)
    return;
  for (int64_t row = 0; row < actual.count; ++row)
    if (!std::ranges::equal(actual[row], expected[row]) &&
        interpreter.index(op).allows(interpreter.rows(op.getQuery())[row],
                                     interpreter.integers(op.getPositions())[row], actual[row]))
      std::ranges::copy(actual[row], expected[row].begin());
}

} // namespace

VariantReport checkStages(const std::shared_ptr<const RunnableModel> &model,
                          const Description &description, func::FuncOp function,
                          const ExportedWeights &weights, std::span<const int32_t> tokens,
                          unsigned threads, const image::View *view) {
  const LoadedEntry &loaded = *model->findEntry(function.getName());
  std::unique_ptr<Backend> backend = makeBackend(model, threads);
  if (&loaded != &model->main())
    backend = backend->openEntry(function.getName());
  std::vector<Sweep> sweeps = planSteps(backend->shape(), tokens);
  if (view && loaded.entry.name() == names::Tower)
    sweeps.push_back({batchOfPatches(backend->shape(), *view, *model->file().task().images)});
  const uint32_t blocks = sweeps.front().front().blockTableStride;
  backend->reserveCache(blocks);
  if (backend->shape().stateBytes != 0)
    backend->reserveStates(StateSlots);
  Tracer tracer(*model, loaded, description, blocks, backend->threads());

  eager::Workers workers(threads);
  eager::Interpreter interpreter(
      function, [&](llm::WeightOp op) -> const eager::Weight & { return *weights.at(op).tensor; },
      workers);
  Bounds bounds(function, interpreter, weights);
  Verdict verdict(description);
  Operation *exit = function.front().getTerminator();
  VariantReport report{.variant = model->variant().name, .stages = std::ssize(description.stages)};
  for (const Sweep &sweep : sweeps) {
    const Batch batch = joined(sweep);
    std::vector<TracedOutput> outputs;
    tracer.start(sweep);
    interpreter.run(batch, [&](Operation *op, Rows &result) {
      const std::string label = llm::labelOf(op).str();
      Rows bound = bounds.of(op, result);
      bounds.forgetOperandsLastReadBy(op);
      std::optional<Snapshot> actual = tracer.take(label);
      if (!actual) {
        bounds.keep(op, std::move(bound));
        return;
      }
      if (const auto index = dyn_cast<llm::IndexOp>(op))
        acceptNearTies(interpreter, index, actual->rows, result);
      verdict.compare(label, *actual, result, bound);
      if (eager::Scan *scan = interpreter.scan(op)) {
        if (const std::optional<Snapshot> state = tracer.take(label + ".state")) {
          const auto [expected, slack] = scan->exchangeState(state->rows);
          verdict.compare(label + ".state", *state, expected, slack);
        }
      }
      // What a faulty route holds need not be the numbers of experts.
      if (isa<llm::RouteOp, llm::RouteAllOp>(op) && verdict.hasFaults())
        return;
      for (OpOperand &returned : exit->getOpOperands()) {
        // An older export may lack a port.
        const IngotPort *port =
            loaded.entry.findPort(llm::portOf(function, returned.getOperandNumber()));
        if (port && returned.get() == op->getResult(0))
          outputs.push_back(
              {static_cast<size_t>(port - loaded.entry.ports.data()),
               (port->flags & INGOT_PORT_WANTED_ROWS) != 0, label, *actual,
               port->name == names::Logits ? loaded.entry.logitIds : std::span<const int32_t>()});
      }
      result = std::move(actual->rows);
    });
    tracer.finish();
    if (outputs.size() != backend->shape().outputs.size() && !verdict.hasFaults())
      fail(model->file().name(), " does not give what this checkpoint's model does");
    if (!verdict.hasFaults())
      verdict.compareWholeRun(*backend, sweep, outputs);
    report.steps += std::ssize(sweep);
    report.rows += std::ssize(batch.tokens);
  }
  report.faults = verdict.faults();
  return report;
}

} // namespace ingot::diff
