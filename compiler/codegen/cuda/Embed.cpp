// stage.embed. A thread reads one row of one bundle of a panel.
#include "compiler/codegen/cuda/Pieces.h"
#include "compiler/codegen/cuda/Stages.h"
#include "compiler/codegen/kernels/Lookup.h"
#include "compiler/codegen/kernels/PanelReader.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

constexpr int64_t Threads = 1024;

/// Calls `use` with this thread's values of one row of a table, each with its column.
void readRow(Kernel &k, Value table, Val row, int64_t threads, function_ref<void(Val, Val)> use) {
  const PanelLayout layout(table.getType());
  const Pieces pieces(layout, layout.bundleLength);
  const PanelReader reader(k, layout, row % PanelLayout::Rows, 1);
  const Val panel = k.row(table, row / PanelLayout::Rows);
  k.loop(k.thread(), pieces.count(), threads, [&](Val number) {
    const Pieces::Piece piece = pieces.at(panel, number);
    PanelReader::Affine affine;
    for (int64_t n = 0; n < pieces.length; ++n) {
      if (n % layout.partLength == 0)
        affine = reader.affine(piece.block, piece.inBlock + n);
      k.when(piece.column + n < piece.end,
             [&] { use(reader.column(piece.lines, n, affine)[0], piece.column + n); });
    }
  });
}

} // namespace

void emitKernels(Kernel &k, stage::EmbedOp op) {
  const int64_t threads =
      std::min<int64_t>(Threads, llvm::alignTo(stage::rowsOf(op.getOutput()).getWidth(), WarpSize));
  k.kernel("", {.set = stage::rowsOf(op.getOutput()).getSet(), .threads = threads}, [&] {
    const Val row = k.firstRow();
    const Val output = k.row(op.getOutput(), row);
    const Val id = idOf(k, op, row);
    readRow(k, op.getTable(), id, threads,
            [&](Val value, Val column) { (output + column * FloatBytes).store(value); });
  });
}

} // namespace ingot::cuda
