// No value of the region is kept. Each is a function from columns to code, which a reduction or a
// store calls in its loop over the row.
#include "compiler/codegen/kernels/RowStage.h"

#include "compiler/codegen/kernels/Lowerings.h"
#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::kernels {
namespace {

using stage::CacheLayout;

constexpr int64_t Chunk = RowWalk::Chunk;

/// Emits the code for the same columns once, however many ops read it.
Values remembered(Values values) {
  auto known = std::make_shared<DenseMap<std::pair<Value, int64_t>, Val>>();
  return [known, values = std::move(values)](Columns columns) {
    const std::pair key(columns.first.value, columns.lanes);
    if (!known->contains(key))
      known->try_emplace(key, values(columns));
    return known->at(key);
  };
}

} // namespace

bool canCut(stage::RowsOp op, int64_t slices) {
  if (op.getCache() && op.getCache().getType().getHeads() % slices != 0)
    return false;
  for (const Value result : stage::yieldedBy(op.getBody()))
    if (llm::widthOf(result) % (slices * Chunk) != 0)
      return false;
  return llvm::all_of(op.getBody().getOps<llm::AlongRow>(), [&](llm::AlongRow inner) {
    return !isa<llm::RouteOp>(inner) &&
           llm::widthOf(inner->getResult(0)) % (slices * inner.getRunLength()) == 0;
  });
}

int64_t slicesOf(stage::RowsOp op, int64_t mostWithoutCache) {
  const int64_t most = op.getCache() ? op.getCache().getType().getHeads() : mostWithoutCache;
  for (int64_t slices = most; slices > 1; --slices)
    if (canCut(op, slices))
      return slices;
  return 1;
}

RowStage::RowStage(RowWalk &walk, stage::RowsOp op) : walk(walk), k(walk.k), op(op) {
  for (const auto [argument, memory] : llvm::zip_equal(op.getBody().getArguments(), op.getInputs()))
    lowered[argument] = [row = walk.address(memory), isId = llm::elementOf(argument).isInteger()](
                            Columns c) { return isId ? row.load(I32) : c.load(row); };

  auto tables = op.getTables().begin();
  for (Operation &inner : op.getBody().front().without_terminator()) {
    const auto operands = llvm::map_to_vector(
        inner.getOperands(), [&](Value operand) { return lowered.lookup(operand); });
    Values &result = lowered[inner.getResult(0)];
    if (auto each = dyn_cast<llm::ValueByValue>(inner))
      result = remembered([=, &k = k](Columns c) {
        return lower(k, each, llvm::map_to_vector(operands, [&](const Values &v) { return v(c); }));
      });
    else if (auto along = dyn_cast<llm::AlongRow>(inner))
      result = remembered(
          lower(walk, along, operands, stage::tableOf(&inner) ? walk.address(*tables++) : Val()));
    else if (isa<stage::StepOp>(inner))
      result = [&walk](Columns) { return walk.position(); }; // Only angles read it.
    else if (isa<llm::SelectRowsOp>(inner))
      result = operands.front(); // The walk has given the address of the wanted row.
  }
}

void RowStage::store() {
  for (const Value output : op.getOutputs())
    store(output, walk.address(output));
  if (op.getCache()) {
    const OperandRange cached = stage::yieldedBy(op.getBody()).take_back(2);
    storeInCache(cached[0], /*isKey=*/true);
    if (!op.getCache().getType().getLatent())
      storeInCache(cached[1], /*isKey=*/false);
  }
}

void RowStage::store(Value output, Val row) {
  const stage::RowsType type = stage::rowsOf(output);
  const auto number = llvm::find(op.getOutputs(), output) - op.getOutputs().begin();
  const Values &values = lowered.at(stage::yieldedBy(op.getBody())[number]);
  const int64_t width = type.getWidth();
  walk.forEach(llvm::alignTo(width, Chunk), Chunk, [&](Columns c) {
    if (isa<llm::Q8Type>(type.getElement()))
      walk.storeBlock(k, width % Chunk == 0 ? values(c) : c.zeroFrom(width, values(c)), row,
                      c.first);
    else
      storeFloats(k, values(c), type, row, c.first);
  });
}

void RowStage::storeInCache(Value yielded, bool isKey) {
  const stage::CacheType cache = op.getCache().getType();
  const CacheLayout layout(cache);
  const int64_t size = cache.getHeadDim();
  const int64_t width = llm::widthOf(yielded);
  const Values &values = lowered.at(yielded);
  const Val block = walk.address(op.getCache());
  const Val slot = walk.position() % CacheLayout::BlockPositions;
  Values largest;
  if (layout.hasScales)
    largest = walk.reduce(width, size, Reduction::LargestSize, values, [](Val x) { return x; });

  walk.forEach(width, size, [&](Columns c) {
    const Val head = block + c.first / size * layout.headBytes;
    const Val index = c.first % size;
    Val stored;
    if (layout.hasScales) {
      const auto [levels, scale] =
          quantizeValues(k, values(c), [&](Val) { return largest(c).as(I32); });
      const Val scales = head + (isKey ? layout.keyScales : layout.valueScales);
      k.when(index.equals(0),
             [&] { (scales + slot * FloatBytes).store(c.lanes ? scale[0] : scale); });
      stored = levels.to(I8);
    } else {
      stored = narrow(k, values(c), cache.getElement());
    }
    if (!isKey) {
      (head + layout.keyBytes + (slot * size + index) * layout.elementBytes).store(stored);
      return;
    }
    const int64_t lineBytes = CacheLayout::BlockPositions * layout.elementBytes;
    const Val first = head + index * lineBytes + slot * layout.elementBytes;
    for (int64_t lane = 0; lane < std::max<int64_t>(c.lanes, 1); ++lane)
      (first + lane * lineBytes).store(c.lanes ? stored[lane] : stored);
  });
}

} // namespace ingot::kernels
