#pragma once

#include "compiler/eager/CheckpointWeight.h"
#include "compiler/eager/Interpreter.h"
#include "compiler/eager/ModelIr.h"

#include <deque>

namespace ingot::eager {

/// Runs ops of the model that rounds nothing, for one sequence whose every row is wanted. It
/// keeps their results, so that it can go back through them with a gradient.
class Tape {
public:
  using Ops = llvm::ArrayRef<mlir::Operation *>;
  /// Sees the gradient of each op's result, once that has been passed on to its operands.
  using Observer = llvm::function_ref<void(mlir::Operation *, const Rows &slope)>;

  Tape(const Checkpoint &checkpoint, Workers &workers);

  /// All that compute, in order.
  Ops ops() const { return computing; }

  /// Forgets every result and gradient.
  void start(std::span<const int32_t> tokens);
  /// Stands for running the ops that lead to `value`.
  void set(mlir::Value value, Rows rows) { interpreter.set(value, std::move(rows)); }
  void forward(Ops run);

  /// Gives the logits the gradient of `gradient::probe`, from `firstRow` on. In a model without
  /// them, the rows that are pooled get random directions.
  void probe(uint64_t seed, int64_t firstRow = 0);
  void addGradient(mlir::Value value, Rows slope);
  void backward(Ops run, Observer observer);

  const Rows &value(mlir::Value value) const { return interpreter.rows(value); }
  /// In the model's own order of columns.
  const Rows &inputOf(llm::LinearOp op) const;
  /// What the op would give for another input and weight.
  Rows product(llm::LinearOp op, const Rows &input, const Weight &weight) const {
    return interpreter.product(op, input, weight);
  }
  Integers idsOf(llm::EmbeddingOp op) const { return interpreter.integers(op.getIds()); }
  /// Of a value that `backward` has not yet passed.
  const Rows &gradient(mlir::Value value) const { return gradients.at(value.getDefiningOp()); }

private:
  void passOn(mlir::Operation *operation, const Rows &slope);

  ModelIr ir;
  ModelShape shape;
  std::atomic<int64_t> spareBytes = 0;
  std::deque<CheckpointWeight> weights;
  Workers &workers;
  Interpreter interpreter;
  std::vector<mlir::Operation *> computing;
  Batch batch;
  std::map<mlir::Operation *, Rows> gradients;
};

} // namespace ingot::eager
