// stage.embed. It reads the panels that a matmul does, so a tied model needs one copy of its table.
#include "compiler/codegen/cpu/Kernel.h"
#include "compiler/codegen/kernels/Lookup.h"
#include "compiler/codegen/kernels/PanelReader.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Calls `use` with each value of one row of a table, and with its offset in a row of f32.
void readRow(Kernel &k, Value table, Val row, function_ref<void(Val, Val)> use) {
  const stage::PanelLayout layout(table.getType());
  const PanelReader reader(k, layout, row % stage::PanelLayout::Rows, 1);
  const Val panel = k.row(table, row / stage::PanelLayout::Rows);
  forEachBlock(k, layout, panel, [&](Val block, Val blockColumn, int64_t length) {
    forEachRun(k, layout, block, length, layout.bundleLength,
               [&](Val lines, Val column, int64_t count) {
                 PanelReader::Affine affine;
                 for (int64_t n = 0; n < count; ++n) {
                   if (n % layout.partLength == 0)
                     affine = reader.affine(block, column + n);
                   use(reader.column(lines, n, affine)[0], (blockColumn + column + n) * FloatBytes);
                 }
               });
  });
}

} // namespace

Val countTasks(Kernel &k, stage::EmbedOp) { return k.rowCount(); }

void emitTask(Kernel &k, stage::EmbedOp op, Val task) {
  const Val output = k.row(op.getOutput(), task);
  const Val id = idOf(k, op, task);
  const auto lookUp = [&](Val row) {
    readRow(k, op.getTable(), row, [&](Val value, Val offset) { (output + offset).store(value); });
  };
  if (op.getFirstId()) {
    const stage::PanelLayout table(op.getTable().getType());
    const Val row = id - *op.getFirstId();
    k.when((row > -1) & (row < table.rows), [&] { lookUp(row); },
           [&] {
             k.loop(0, table.columns * FloatBytes, FloatBytes,
                    [&](Val offset) { (output + offset).store(k.constant(F32, 0)); });
           });
  } else {
    lookUp(id);
  }
}

} // namespace ingot::cpu
