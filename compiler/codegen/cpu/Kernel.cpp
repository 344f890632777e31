#include "compiler/codegen/cpu/Kernel.h"

#include "runtime/include/ingot_abi.h"

using namespace mlir;

namespace ingot::cpu {

void Kernel::enter(Operation *op, Val step, Val arguments, Val scratch) {
  memory = stage::memoryOf(op);
  this->step = step;
  this->arguments = arguments;
  scratchBase = scratch;
  scratchUsed = 0;
}

Val Kernel::rowCount(stage::RowSet set) {
  const size_t field =
      set == stage::RowSet::All ? offsetof(IngotStep, rows) : offsetof(IngotStep, wanted_rows);
  return (step + field).load(I32).zeroExtend(I64);
}

Val Kernel::workers() {
  const Var count(index(1));
  when((step + offsetof(IngotStep, size)).load(I32) > offsetof(IngotStep, workers),
       [&] { count.set((step + offsetof(IngotStep, workers)).load(I64).max(1)); });
  return count.get();
}

Val Kernel::integer(size_t field, Val number) {
  return ((step + field).load(Pointer) + number * sizeof(int32_t)).load(I32).zeroExtend(I64);
}

Val Kernel::token(Val row) { return integer(offsetof(IngotStep, tokens), row); }
Val Kernel::position(Val row) { return integer(offsetof(IngotStep, positions), row); }
Val Kernel::lastVisible(Val row) { return integer(offsetof(IngotStep, last_visible), row); }
Val Kernel::sequence(Val row) { return integer(offsetof(IngotStep, sequences), row); }
Val Kernel::wantedRow(Val number) { return integer(offsetof(IngotStep, wanted), number); }

Val Kernel::stateSource(Val sequence) {
  return integer(offsetof(IngotStep, state_sources), sequence).to(I32).to(I64);
}

Val Kernel::stateTarget(Val row) {
  return integer(offsetof(IngotStep, state_targets), row).to(I32).to(I64);
}

void Kernel::forEachRun(stage::RowSet set, Val firstRow, Val endRow,
                        function_ref<void(Val, Val)> body) {
  const Var runStart(firstRow);
  const auto owner = [&](Val row) { return sequence(rowOfStep(set, row)); };
  loop(firstRow, endRow, 1, [&](Val row) {
    const Val next = row + 1;
    const Val continues = (next < endRow) & owner(next.min(endRow - 1)).equals(owner(row));
    when(continues ^ 1, [&] {
      body(runStart.get(), next);
      runStart.set(next);
    });
  });
}

Val Kernel::address(Value operand) {
  size_t base = offsetof(IngotStep, weights);
  if (isa<stage::BufferOp, stage::InputOp>(operand.getDefiningOp()))
    base = offsetof(IngotStep, arena);
  else if (operand.getDefiningOp<stage::CacheOp>())
    base = offsetof(IngotStep, kv_cache);
  else if (operand.getDefiningOp<stage::StateOp>())
    base = offsetof(IngotStep, states);
  const auto number = llvm::find(memory, operand) - memory.begin();
  return (step + base).load(Pointer) + (arguments + number * sizeof(int64_t)).load(I64);
}

Val Kernel::blockTable(Val sequence) {
  const Val stride = (step + offsetof(IngotStep, block_table_stride)).load(I32).zeroExtend(I64);
  return (step + offsetof(IngotStep, block_tables)).load(Pointer) +
         sequence * stride * sizeof(int32_t);
}

Val Kernel::scratch(int64_t bytes) {
  const Val start = scratchBase + scratchUsed;
  scratchUsed += static_cast<int64_t>(llvm::alignTo(bytes, stage::CacheLine));
  scratchBytes = std::max(scratchBytes, scratchUsed);
  return start;
}

Val Kernel::lookUp(Val codes, ArrayRef<int> levels) {
  const bool isArm = target.machine == Machine::AArch64;
  if (target.isEmulated || codes.lanes() != 4 * target.lanes() || !(isArm || target.has("ssse3")))
    return {};
  SmallVector<int64_t> table;
  for (int64_t i = 0; i < codes.lanes(); ++i)
    table.push_back(levels[i % levels.size()]);
  StringRef name = isArm ? "aarch64.neon.tbl1" : "x86.ssse3.pshuf.b.128";
  if (target.vectorBits > 128)
    name = target.vectorBits == 256 ? "x86.avx2.pshuf.b" : "x86.avx512.pshuf.b.512";
  return intrinsic(name, codes.value.getType(), {integers(I8, table), codes});
}

Val Kernel::pin(Val value) {
  if (target.isEmulated)
    return value;
  return opaque(value, target.machine == Machine::X86 ? "v" : "w");
}

} // namespace ingot::cpu
