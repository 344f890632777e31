// What the generator of a stage's kernel works with, and the generators themselves.
#pragma once

#include "compiler/codegen/kernels/Emitter.h"
#include "compiler/codegen/target/CpuTarget.h"
#include "dialects/stage/Layout.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::cpu {

using namespace kernels;

/// Where a target centers levels, they are stored so much too high, as unsigned bytes.
constexpr int64_t CenterLevel = -stage::Q8Block::SumFactor;

/// Emits code for one target, within an entry point of one stage's kernel.
class Kernel : public Emitter {
public:
  Kernel(mlir::ModuleOp module, const CpuTarget &target) : Emitter(module), target(target) {}

  /// Starts an entry point, whose arguments are those of IngotKernel.
  void enter(mlir::Operation *op, Val step, Val arguments = {}, Val scratch = {});

  Val rowCount(stage::RowSet set = stage::RowSet::All);
  /// The threads that share the stage.
  Val workers();
  Val token(Val row);
  Val position(Val row);
  Val lastVisible(Val row);
  Val sequence(Val row);
  Val wantedRow(Val number);
  Val rowOfStep(stage::RowSet set, Val row) {
    return set == stage::RowSet::All ? row : wantedRow(row);
  }
  /// Slots of recurrent states; below 0 if there is none.
  Val stateSource(Val sequence);
  Val stateTarget(Val row);
  /// Visits the adjacent rows of each sequence.
  void forEachRun(stage::RowSet set, Val firstRow, Val endRow,
                  llvm::function_ref<void(Val first, Val end)> body);

  /// The first byte of one of the stage's operands; for a cache or a state, within the first page
  /// or slot.
  Val address(mlir::Value operand);
  static int64_t stride(mlir::Value operand) { return stage::placementOf(operand)->stride; }
  /// A row of a buffer, or a panel of a matrix.
  Val row(mlir::Value operand, Val number) { return address(operand) + number * stride(operand); }
  Val blockTable(Val sequence);
  /// Memory of the thread's own, for the length of a task.
  Val scratch(int64_t bytes);

  bool hasFma() const override { return target.hasFma(); }
  bool convertsF16() const override { return target.convertsF16(); }
  Val lookUp(Val codes, llvm::ArrayRef<int> levels) override;
  /// Keeps LLVM from regrouping a sum into a tree, which would spill a tile's registers.
  Val pin(Val value);

  const CpuTarget &target;
  /// The most that any entry point has asked for.
  int64_t scratchBytes = 0;
  /// Whether all the code so far rounds as that of every other such target does.
  bool hasCommonBits = target.hasFma();

private:
  Val integer(size_t field, Val number);

  llvm::SmallVector<mlir::Value> memory;
  Val step;
  Val arguments;
  Val scratchBase;
  int64_t scratchUsed = 0;
};

/// A name for a local function, from all that its code depends on.
std::string nameOf(llvm::StringRef what, const auto &...traits) {
  std::string name = what.str();
  llvm::raw_string_ostream stream(name);
  ((stream << " " << traits), ...);
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c) && c != '-'; }, '_');
  return name;
}

Val countTasks(Kernel &k, stage::EmbedOp op);
Val countTasks(Kernel &k, stage::RowsOp op);
Val countTasks(Kernel &k, stage::MatmulOp op);
Val countTasks(Kernel &k, stage::IndexOp op);
Val countTasks(Kernel &k, stage::AttendOp op);
Val countTasks(Kernel &k, stage::MergeOp op);
Val countTasks(Kernel &k, stage::ScanOp op);

void emitTask(Kernel &k, stage::EmbedOp op, Val task);
void emitTask(Kernel &k, stage::IndexOp op, Val task);
void emitTask(Kernel &k, stage::ScanOp op, Val task);

/// A run of tasks, which most kernels take one by one.
void emitTasks(Kernel &k, auto op, Val begin, Val end) {
  k.loop(begin, end, 1, [&](Val task) { emitTask(k, op, task); });
}
void emitTasks(Kernel &k, stage::RowsOp op, Val begin, Val end);
void emitTasks(Kernel &k, stage::MatmulOp op, Val begin, Val end);
void emitTasks(Kernel &k, stage::AttendOp op, Val begin, Val end);
void emitTasks(Kernel &k, stage::MergeOp op, Val begin, Val end);

} // namespace ingot::cpu
