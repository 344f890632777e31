#include "compiler/diff/StageCheck.h"

#include "compiler/diff/Tolerance.h"
#include "compiler/diff/Verdict.h"
#include "compiler/frontend/model/Types.h"
#include "dialects/llm/SharedCaches.h"
#include "runtime/engine/Tower.h"
#include "runtime/support/Error.h"

#include <deque>

using namespace mlir;

namespace ingot::diff {
namespace {

using eager::Rows;

/// Follows an interpreter, and keeps how far each of its values may lie from the kernels'.
class Bounds {
public:
  Bounds(func::FuncOp function, eager::Interpreter &interpreter, const ExportedWeights &weights)
      : interpreter(interpreter), weights(weights) {
    for (Operation &op : function.front()) {
      if (eager::Attention *attention = interpreter.attention(&op))
        attentions.emplace(&op, *attention);
      if (eager::Scan *scan = interpreter.scan(&op))
        scan->errors.emplace();
    }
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
                  interpreter.integers(op.getPositions()).front(), interpreter.lastVisible(op)));
        })
        .Case([&](BorrowedAttentionOp op) {
          return attentions.at(op)(operand(op.getQuery()),
                                   interpreter.integers(op.getPositions()).front());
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

/// Checks one entry, a sweep at a time.
class EntryCheck {
public:
  /// An entry that borrows a cache needs the check of its `lender`, and follows it sweep by sweep.
  EntryCheck(const std::shared_ptr<const RunnableModel> &model, const MatchedEntry &entry,
             std::span<const int32_t> tokens, eager::Workers &workers, unsigned threads,
             EntryCheck *lender = nullptr)
      : model(*model), entry(entry), function(entry.function),
        loaded(*model->findEntry(function.getName())), backend(open(model, threads, lender)),
        sweeps(planSteps(backend->shape(), tokens)),
        tracer(*model, loaded, entry.description, blocks(), backend->threads(),
               lender ? &lender->tracer : nullptr),
        interpreter(
            function,
            [&](llm::WeightOp op) -> const eager::Weight & { return *entry.weights.at(op).tensor; },
            workers, lender ? &lender->interpreter : nullptr),
        bounds(function, interpreter, entry.weights), verdict(entry.description) {
    if (!lender)
      backend->reserveCache(blocks());
    if (backend->shape().stateBytes != 0)
      backend->reserveStates(StateSlots);
  }

  void addSweepOf(const image::View &view) {
    sweeps.push_back({batchOfPatches(backend->shape(), view, *model.file().task().images)});
  }
  size_t sweepCount() const { return sweeps.size(); }
  bool hasFaults() const { return verdict.hasFaults(); }

  void check(size_t number) {
    const Sweep &sweep = sweeps.at(number);
    const Batch batch = joined(sweep);
    outputs.clear();
    tracer.start(sweep);
    interpreter.run(batch, [&](Operation *op, Rows &result) { observe(op, result); });
    tracer.finish();
    if (outputs.size() != backend->shape().outputs.size() && !hasFaults())
      fail(model.file().name(), " does not give what this checkpoint's model does");
    if (!hasFaults())
      verdict.compareWholeRun(*backend, sweep, outputs);
    steps += std::ssize(sweep);
    rows += std::ssize(batch.tokens);
  }

  void addTo(VariantReport &report) const {
    report.stages += std::ssize(entry.description.stages);
    report.steps += steps;
    report.rows += rows;
    for (StageFault &fault : verdict.faults()) {
      for (std::string *name : {&fault.stage, &fault.lastStage})
        name->insert(0, entry.prefix);
      report.faults.push_back(std::move(fault));
    }
  }

private:
  std::unique_ptr<Backend> open(const std::shared_ptr<const RunnableModel> &shared,
                                unsigned threads, EntryCheck *lender) const {
    if (lender)
      return lender->backend->openEntry(loaded.entry.name());
    std::unique_ptr<Backend> main = makeBackend(shared, threads);
    return &loaded == &model.main() ? std::move(main) : main->openEntry(loaded.entry.name());
  }

  uint32_t blocks() const { return sweeps.front().front().blockTableStride; }

  void observe(Operation *op, Rows &result) {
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
    for (OpOperand &returned : function.front().getTerminator()->getOpOperands()) {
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
  }

  const RunnableModel &model;
  const MatchedEntry &entry;
  func::FuncOp function;
  const LoadedEntry &loaded;
  std::unique_ptr<Backend> backend;
  std::vector<Sweep> sweeps;
  Tracer tracer;
  eager::Interpreter interpreter;
  Bounds bounds;
  Verdict verdict;
  /// Of the current sweep.
  std::vector<TracedOutput> outputs;
  int64_t steps = 0;
  int64_t rows = 0;
};

} // namespace

VariantReport checkStages(const std::shared_ptr<const RunnableModel> &model,
                          std::span<const MatchedEntry> entries, std::span<const int32_t> tokens,
                          const image::View *view, unsigned threads) {
  constexpr std::array<int32_t, 1> NoTokens = {0};
  const auto borrows = [](const MatchedEntry &entry) { return llm::borrowsCache(entry.function); };
  eager::Workers workers(threads);
  VariantReport report{.variant = model->variant().name};
  for (const MatchedEntry &entry : entries) {
    if (borrows(entry))
      continue;
    std::deque<EntryCheck> checks;
    EntryCheck &own = checks.emplace_back(
        model, entry, entry.prefix == TowerPrefix ? NoTokens : tokens, workers, threads);
    if (view && func::FuncOp(entry.function).getName() == StringRef(names::Tower))
      own.addSweepOf(*view);
    for (const MatchedEntry &other : entries)
      if (&entry == &entries.front() && borrows(other))
        checks.emplace_back(model, other, tokens, workers, threads, &own);
    for (size_t sweep = 0; sweep < own.sweepCount(); ++sweep)
      for (EntryCheck &each : checks)
        // A faulty lender leaves nothing that a borrower could be judged on.
        if (&each == &own || !own.hasFaults())
          each.check(sweep);
    for (const EntryCheck &each : checks)
      each.addTo(report);
  }
  return report;
}

} // namespace ingot::diff
