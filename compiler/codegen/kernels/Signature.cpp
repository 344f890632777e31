#include "compiler/codegen/kernels/Signature.h"

#include "dialects/stage/Stage.h"

using namespace mlir;

namespace ingot {

Attribute signatureOf(Operation *op) {
  Builder builder(op->getContext());
  SmallVector<Attribute> parts = {builder.getI64IntegerAttr(stage::maxRowsOf(op))};
  DenseMap<Value, int64_t> numbers;
  const auto define = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    parts.push_back(TypeAttr::get(value.getType()));
  };
  for (const Value memory : stage::memoryOf(op)) {
    define(memory);
    parts.push_back(builder.getI64IntegerAttr(stage::placementOf(memory)->stride));
  }
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    parts.push_back(inner->getName().getIdentifier());
    const Attribute table = isa<stage::Stage>(inner) ? Attribute() : stage::tableOf(inner);
    for (const NamedAttribute attribute : inner->getAttrDictionary())
      if (!llvm::is_contained<StringRef>({"label", "ops", KernelName}, attribute.getName()) &&
          attribute.getValue() != table)
        parts.append({attribute.getName(), attribute.getValue()});
    parts.push_back(builder.getDenseI64ArrayAttr(llvm::map_to_vector(
        inner->getOperands(), [&](Value operand) { return numbers.at(operand); })));
    llvm::for_each(inner->getResults(), define);
    for (Region &region : inner->getRegions())
      llvm::for_each(region.getArguments(), define);
  });
  return builder.getArrayAttr(parts);
}

} // namespace ingot
