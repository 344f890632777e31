#pragma once

#include "compiler/eager/Attention.h"
#include "compiler/eager/Experts.h"
#include "compiler/eager/Index.h"
#include "compiler/eager/Scan.h"
#include "dialects/llm/Llm.h"
#include "runtime/backend/Backend.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ingot::eager {

/// Runs an entry op by op, for one sequence or for several whole texts.
class Interpreter {
public:
  /// What it returns must outlive the interpreter.
  using WeightSource = llvm::function_ref<const Weight &(llm::WeightOp)>;
  /// Sees each result before anything reads it, and may change it.
  using Observer = llvm::function_ref<void(mlir::Operation *, Rows &result)>;

  /// An entry that borrows a cache needs the interpreter of the `first`.
  Interpreter(mlir::func::FuncOp function, WeightSource source, Workers &workers,
              const Interpreter *first = nullptr);

  /// What the entry gives at each port. The batch must be valid.
  std::vector<Rows> run(const Batch &input, Observer observer = nullptr);

  // For running ops one by one. Results stay until the next `start`.
  void start(const Batch &input);
  void set(mlir::Value value, Rows rows) { live[value] = std::move(rows); }
  void compute(mlir::Operation *op) { set(op->getResult(0), evaluate(op)); }
  const Weight &matrix(mlir::Value value) const { return *matrices.at(value); }
  /// What the op would give for another input and weight.
  Rows product(llm::LinearOp op, const Rows &input, const Weight &weight) const;
  /// With an empty cache.
  Attention attentionOf(llm::AttentionOp op) const;
  Router routerOf(llm::RouteOp op) const;

  /// An attention's queries may be those of the wanted rows alone. These two give such rows their
  /// places among all, with zeros between, and take them out again.
  Rows amongAllRows(const Rows &queries) const;
  Rows asQueriesOf(llm::AttentionOp op, const Rows &all) const;

  // For an observer: the operands of its op.
  const Rows &rows(mlir::Value value) const { return live.at(value); }
  Integers integers(mlir::Value value) const;
  /// Empty unless some row sees past its own position.
  Integers lastVisible(llm::AttentionOp op) const {
    return op.getLooksAhead() ? batch->lastVisible : Integers();
  }
  Choice choiceOf(llm::AttentionOp op) const {
    return {op.getChosen() ? &rows(op.getChosen()) : nullptr, llm::groupLengthOf(op)};
  }
  const Index &index(llm::IndexOp op) const { return indexes.at(op); }
  /// Null unless the op attends to a cache.
  Attention *attention(mlir::Operation *op) {
    return attentions.contains(op) ? &attentions.at(op) : nullptr;
  }
  /// Null unless the op goes along a sequence.
  Scan *scan(mlir::Operation *op) { return scans.contains(op) ? scans.at(op).get() : nullptr; }
  Scan::Operands operandsOfScan(mlir::Operation *op) const;

private:
  Rows evaluate(mlir::Operation *op);
  const PortValues &given(llm::InputOp port) const;

  mlir::func::FuncOp function;
  Workers &workers;
  llvm::DenseMap<mlir::Value, const Weight *> matrices;
  llvm::DenseMap<mlir::Value, Rows> live;
  /// The values that each op is the last to read.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> dying;
  std::map<mlir::Operation *, Attention> attentions;
  std::map<mlir::Operation *, Index> indexes;
  std::map<mlir::Operation *, std::unique_ptr<Scan>> scans;
  const Batch *batch = nullptr;
};

/// Nothing unless the op is a function of one value that rounds nothing.
std::optional<Curve> curveOf(mlir::Operation *op);

} // namespace ingot::eager
