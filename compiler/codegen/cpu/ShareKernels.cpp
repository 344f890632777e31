#include "compiler/codegen/cpu/ShareKernels.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ingot {
namespace {

using Functions = llvm::SetVector<Operation *>;

/// An entry point and the local functions that it calls, in the order of their first calls.
Functions codeOf(func::FuncOp entry) {
  const SymbolTable symbols(entry->getParentOp());
  Functions code;
  code.insert(entry);
  for (size_t next = 0; next < code.size(); ++next)
    code[next]->walk([&](func::CallOp call) { code.insert(symbols.lookup(call.getCallee())); });
  return code;
}

bool haveSameCode(func::FuncOp one, func::FuncOp other) {
  return llvm::equal(codeOf(one), codeOf(other), [](Operation *a, Operation *b) {
    return OperationEquivalence::isRegionEquivalentTo(&a->getRegion(0), &b->getRegion(0),
                                                      OperationEquivalence::IgnoreLocations);
  });
}

void forward(func::FuncOp entry, func::FuncOp to) {
  OpBuilder builder(entry);
  auto declared = func::FuncOp::create(builder, to.getLoc(), to.getName(), to.getFunctionType());
  declared.setPrivate();
  entry.eraseBody();
  builder.setInsertionPointToStart(entry.addEntryBlock());
  auto call = func::CallOp::create(builder, entry.getLoc(), declared, entry.getArguments());
  func::ReturnOp::create(builder, entry.getLoc(), call.getResults());
}

void borrow(ModuleOp kernels, ArrayRef<ModuleOp> lenders) {
  const StringRef variant = kernels.getName().value_or("");
  const auto functions = llvm::to_vector(kernels.getOps<func::FuncOp>());
  Functions used;
  for (func::FuncOp function : functions) {
    StringRef suffix = function.getName();
    if (!suffix.consume_front(variant))
      continue;
    for (ModuleOp lender : lenders) {
      auto twin = lender.lookupSymbol<func::FuncOp>((lender.getName().value_or("") + suffix).str());
      if (twin && haveSameCode(function, twin)) {
        forward(function, twin);
        break;
      }
    }
    used.set_union(codeOf(function));
  }
  for (func::FuncOp function : functions)
    if (!used.contains(function))
      function.erase();
}

} // namespace

void shareKernels(ModuleOp root, ArrayRef<CpuTarget> targets) {
  // The best go first, while those that they borrow from still have all their code.
  for (const auto [number, target] : llvm::enumerate(targets)) {
    SmallVector<ModuleOp> lenders;
    for (const CpuTarget &lesser : llvm::reverse(targets.drop_front(number + 1)))
      if (target.addsOnlyDotProductsTo(lesser))
        lenders.push_back(root.lookupSymbol<ModuleOp>(lesser.name));
    if (!lenders.empty())
      borrow(root.lookupSymbol<ModuleOp>(target.name), lenders);
  }
}

} // namespace ingot
