// stage.matmul and stage.joined. A block of threads takes one panel of an output, and some rows.
#include "compiler/codegen/cuda/Product.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/Epilogue.h"
#include "compiler/codegen/kernels/Routing.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::PanelLayout;

constexpr int64_t FewRows = 4;

void emitPanel(Kernel &k, stage::MatmulOp op, const Launch &launch, Product &product, size_t output,
               Val panel, Val firstColumn) {
  const auto products = llvm::map_to_vector(op.getProductsOf(output), [&](size_t number) {
    return product.multiply(op.getWeights()[number], panel);
  });
  const Val endRow = k.rowCount().min(k.firstRow() + launch.rowsPerBlock);
  for (size_t number = 0; number < products.front().size(); ++number) {
    const Val row = k.firstRow() + products.front()[number].row;
    const Val column = firstColumn + products.front()[number].column;
    const auto sums =
        llvm::map_to_vector(products, [&](ArrayRef<Sum> all) { return all[number].value; });
    // A vector has a stride of 0, and so is the same for every row.
    k.when(row < endRow, [&] {
      storeEpilogue(k, op, output, sums, {column, 0},
                    [&](Value memory) { return k.row(memory, row); });
    });
  }
}

void emitKernel(Kernel &k, stage::MatmulOp op, StringRef name, Launch launch, int64_t leastRows,
                int64_t mostRows, function_ref<std::unique_ptr<Product>()> makeProduct) {
  launch.set = stage::rowsOf(op.getInput()).getSet();
  launch.leastRows = leastRows;
  launch.mostRows = mostRows;
  launch.blocksY = panelsOf(op);
  k.kernel(name, launch, [&] {
    const std::unique_ptr<Product> product = makeProduct();
    locatePanel(k, op, k.blockY(), [&](size_t output, Val panel) {
      emitPanel(k, op, launch, *product, output, panel, panel * PanelLayout::Rows);
    });
  });
}

/// A block takes one row and one of its choices, and finds the expert in the route. So the host
/// launches the same grid whatever was chosen.
void emitExperts(Kernel &k, stage::MatmulOp op) {
  Launch launch = streamLaunch(op, 1);
  launch.set = stage::rowsOf(op.getInput()).getSet();
  launch.blocksY = panelsOf(op);
  launch.blocksZ = op.getChoices();
  k.kernel("experts", launch, [&] {
    const Val choice = k.blockZ();
    const Val expert = chosenExpert(k.row(op.getRoute(), k.firstRow()), choice);
    const std::unique_ptr<Product> product =
        streamProduct(k, op, launch, k.address(op.getInput()) + inputOffset(op, choice));
    locatePanel(k, op, k.blockY(), [&](size_t output, Val panel) {
      emitPanel(k, op, launch, *product, output, expert * panelsOf(op, output) + panel,
                choice * op.getPartWidth(output) + panel * PanelLayout::Rows);
    });
  });
}

/// `joined` is the stage that makes the input, if a step of one row has no launch for it.
void emitProducts(Kernel &k, stage::MatmulOp op, stage::RowsOp joined) {
  const Launch one = streamLaunch(op, 1);
  emitKernel(k, op, "one", one, 1, 1, [&] {
    return streamProduct(k, op, one,
                         joined ? computeInEveryBlock(k, joined, op.getInput())
                                : k.address(op.getInput()));
  });
  const bool usesTensorCores = fitsTensorCores(op);
  const Launch few = streamLaunch(op, FewRows);
  emitKernel(k, op, "few", few, 2, usesTensorCores ? tuning().leastTensorRows - 1 : stage::MaxRows,
             [&] { return streamProduct(k, op, few, k.address(op.getInput())); });
  if (usesTensorCores)
    emitKernel(k, op, "many", tensorLaunch(), tuning().leastTensorRows, stage::MaxRows,
               [&] { return tensorProduct(k, op); });
}

} // namespace

void emitKernels(Kernel &k, stage::MatmulOp op) {
  if (op.getRoute())
    emitExperts(k, op);
  else
    emitProducts(k, op, /*joined=*/nullptr);
}

void emitKernels(Kernel &k, stage::JoinedOp op) {
  emitKernels(k, op.getRows(), /*leastRows=*/2);
  emitProducts(k, op.getMatmul(), op.getRows());
}

} // namespace ingot::cuda
