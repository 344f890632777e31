#include "dialects/stage/Stage.h"

using namespace mlir;

namespace ingot::stage {
namespace {

int64_t widthOf(Value value) {
  const auto rows = dyn_cast<RowsType>(value.getType());
  return rows ? rows.getWidth() : llm::widthOf(value);
}

/// Kernels trust these widths with every address they form. Absent operands are passed over.
LogicalResult verifyWidths(Operation *op, int64_t expected, ArrayRef<Value> operands) {
  for (const Value operand : operands)
    if (operand && widthOf(operand) != expected)
      return op->emitOpError() << "expects a width of " << expected << ", got "
                               << operand.getType();
  return success();
}

LogicalResult verifyRowSet(Operation *op, RowSet expected) {
  for (const Type type : op->getOperandTypes())
    if (const auto rows = dyn_cast<RowsType>(type); rows && rows.getSet() != expected)
      return op->emitOpError() << "expects " << stringifyRowSet(expected) << " rows, got " << type;
  return success();
}

LogicalResult verifyHeads(Operation *op, Value query, CacheType cache) {
  const int64_t keyWidth = cache.getHeads() * cache.getHeadDim();
  if (keyWidth <= 0 || widthOf(query) % keyWidth != 0 ||
      !isa<Float32Type, Float16Type, llm::Q8Type>(cache.getElement()))
    return op->emitOpError() << "expects an f32, f16 or int8 cache whose heads divide those of "
                             << query.getType() << ", got " << cache;
  return success();
}

/// The type of the `llm` value that this memory holds.
Type valueTypeOf(Value memory) {
  const auto rows = dyn_cast<RowsType>(memory.getType());
  if (rows && rows.getElement().isInteger())
    return RankedTensorType::get({ShapedType::kDynamic}, rows.getElement());
  return rows ? llm::rowsType(rows.getWidth(), rows.getValueElement()) : memory.getType();
}

LogicalResult verifyTypes(Operation *op, StringRef what, TypeRange actual, TypeRange expected) {
  if (actual == expected)
    return success();
  return op->emitOpError() << "expects a region that " << what << " (" << expected << "), got ("
                           << actual << ")";
}

/// A region's ops are of the `Kinds` that the stage can compute, and it matches the stage's memory.
template <typename... Kinds>
LogicalResult verifyRegion(Operation *op, TypeRange takes, TypeRange yields) {
  Block &block = op->getRegion(0).front();
  for (Operation &inner : block)
    if (!isa<YieldOp, Kinds...>(inner))
      return op->emitOpError() << "cannot hold " << inner.getName();
  return success(
      succeeded(verifyTypes(op, "takes", block.getArgumentTypes(), takes)) &&
      succeeded(verifyTypes(op, "yields", block.getTerminator()->getOperandTypes(), yields)));
}

LogicalResult verifyOutput(Operation *op, RowsType rows) {
  const Type element = rows.getElement();
  const bool isKnown =
      rows.getRounded()
          ? element.isF32() && isa<Float16Type, BFloat16Type, llm::RouteType>(rows.getRounded())
          : isa<Float32Type, Float16Type, BFloat16Type>(element) ||
                element == llm::Q8Type::get(op->getContext(), llm::Q8Type::BlockLength);
  if (!isKnown)
    return op->emitOpError() << "cannot write " << rows;
  return success();
}

} // namespace

LogicalResult ConstantOp::verify() {
  const auto values = cast<DenseArrayAttr>(getValues());
  if (values.getElementType() != llm::elementOf(*this) || values.size() != widthOf(*this))
    return emitOpError() << "expects values that fill " << getType();
  return success();
}

LogicalResult EmbedOp::verify() {
  if (getIds() == Integers::Wanted)
    return emitOpError("looks up only tokens or positions");
  if ((getIds() == Integers::Port) != static_cast<bool>(getPort()))
    return emitOpError("expects the rows of a port if it looks up those, and otherwise none");
  return success(succeeded(verifyWidths(*this, widthOf(getOutput()), {getTable()})) &&
                 succeeded(verifyRowSet(*this, RowSet::All)));
}

LogicalResult RowsOp::verifyRegions() {
  auto yields = llvm::map_to_vector(getOutputs(), valueTypeOf);
  if (getCache()) {
    const CacheType cache = getCache().getType();
    yields.append(2, llm::rowsType(cache.getHeads() * cache.getHeadDim(), cache.getElement()));
  }
  if (failed(verifyRegion<llm::ValueByValue, llm::AlongRow, llm::SelectRowsOp, StepOp>(
          *this, llvm::map_to_vector(getInputs(), valueTypeOf), yields)))
    return failure();
  if (yields.empty())
    return emitOpError("writes nothing");
  for (const Value output : getOutputs())
    if (failed(verifyOutput(*this, rowsOf(output))))
      return failure();

  SmallVector<Type> tables;
  for (Operation &op : getBody().front().without_terminator()) {
    if (const DenseArrayAttr table = tableOf(&op))
      tables.push_back(RankedTensorType::get({table.size()}, table.getElementType()));
    for (OpOperand &operand : op.getOpOperands())
      if (isReadFromMemory(operand) && !isa<BlockArgument>(operand.get()))
        return emitOpError() << "must have operand " << operand.getOperandNumber() << " of "
                             << op.getName() << " among its inputs";
  }
  if (TypeRange(tables) != getTables().getTypes())
    return emitOpError() << "expects the tables (" << tables << ")";

  if (getCache() || getRowSet() == RowSet::All)
    return verifyRowSet(*this, RowSet::All);
  if (llvm::any_of(getOutputs(), [](Value rows) { return rowsOf(rows).getSet() == RowSet::All; }))
    return emitOpError("writes either all rows or the wanted ones");
  return success();
}

LogicalResult MatmulOp::verifyRegions() {
  const Type input = rowsOf(getInput()).getElement();
  SmallVector<Type> takes;
  for (const Value weight : getWeights()) {
    const Type element = llm::elementOf(weight);
    const bool multiplies =
        isa<llm::Q8Type>(input)
            ? llm::takesInt8Activations(element)
            : input.isF32() && isa<Float32Type, Float16Type, BFloat16Type, llm::QuantType>(element);
    if (!multiplies)
      return emitOpError() << "cannot multiply " << input << " by " << element;
    FailureOr<int64_t> width = cast<ShapedType>(weight.getType()).getDimSize(0);
    if (getRoute())
      width = llm::verifyExperts(*this, weight, static_cast<int64_t>(getExperts().value_or(0)),
                                 getChoices(), widthOf(getInput()));
    const Value alike = getRoute() ? getWeights().front() : Value(getInput());
    if (failed(width) || failed(verifyWidths(*this, widthOf(alike), {weight})))
      return failure();
    takes.push_back(llm::rowsType(*width, Float32Type::get(getContext())));
  }
  llvm::append_range(takes, llvm::map_range(getExtras(), valueTypeOf));
  if (failed(verifyRegion<llm::ValueByValue, llm::HadamardOp, llm::QuantizeOp>(
          *this, takes, llvm::map_to_vector(getOutputs(), valueTypeOf))))
    return failure();

  SmallVector<size_t> used;
  for (const auto [number, output] : llvm::enumerate(getOutputs())) {
    const SmallVector<size_t> products = getProductsOf(number);
    if (products.empty() || products.size() > MostProductsOfAnOutput)
      return emitOpError("expects each output to depend on one product or two");
    if (failed(verifyOutput(*this, rowsOf(output))))
      return failure();
    if (isa<llm::Q8Type>(rowsOf(output).getElement()) &&
        getPartWidth(number) % llm::Q8Type::BlockLength != 0)
      return emitOpError("expects an output of int8 to have whole blocks");
    used.append(products);
  }
  if (used.empty() || !llvm::equal(used, llvm::seq(getWeights().size())))
    return emitOpError("expects each product to reach one output, in their order");
  return verifyRowSet(*this, rowsOf(getInput()).getSet());
}

LogicalResult JoinedOp::verify() {
  Block &block = getBody().front();
  const bool hasMerge = llvm::hasNItems(block, 3) && isa<MergeOp>(block.front().getNextNode());
  if ((hasMerge ? !isa<AttendOp>(block.front())
                : !llvm::hasNItems(block, 2) || !isa<MatmulOp>(block.front())) ||
      !isa<RowsOp>(block.back()))
    return emitOpError("expects a stage.matmul, or attention and its merge, and a stage.rows");
  if (!areJoinable(getLeader(), getRows()))
    return emitOpError("expects its stages to work on the same rows, and on one cache at most");
  return success();
}

LogicalResult IndexOp::verify() {
  const CacheType cache = getCache().getType();
  if (cache.getHeads() != 1 || !cache.getLatent() || !cache.getElement().isFloat())
    return emitOpError("expects a cache of one key in floats, with no value");
  return success(succeeded(verifyRowSet(*this, RowSet::All)) &&
                 succeeded(verifyHeads(*this, getQuery(), cache)));
}

LogicalResult AttendOp::verify() {
  if (getChosen() && (getGroup() == 0 || failed(verifyRowSet(*this, RowSet::All))))
    return emitOpError("expects a choice with its group, for all rows");
  const PartialsType partials = getPartials().getType();
  const CacheType cache = getCache().getType();
  if (partials.getHeadDim() != cache.getHeadDim())
    return emitOpError("expects partials with the head size of the cache");
  if (auto memory = getCache().getDefiningOp<CacheOp>();
      memory && memory.getWindow() != 0 && (getWindow() == 0 || getWindow() > memory.getWindow()))
    return emitOpError() << "reads more than the " << memory.getWindow()
                         << " positions that its cache keeps";
  return success(
      succeeded(verifyWidths(*this, partials.getHeads() * partials.getHeadDim(), {getQuery()})) &&
      succeeded(verifyWidths(*this, partials.getHeads(), {getSinks()})) &&
      succeeded(verifyHeads(*this, getQuery(), cache)));
}

LogicalResult MergeOp::verify() {
  const PartialsType partials = getPartials().getType();
  return success(
      succeeded(verifyWidths(*this, partials.getHeads() * partials.getHeadDim(), {getOutput()})) &&
      succeeded(verifyWidths(*this, partials.getHeads(), {getSinks()})));
}

LogicalResult ScanOp::verifyRegions() {
  if (failed(verifyRegion<llm::Scan, llm::UncachedAttentionOp, StepOp>(
          *this, llvm::map_to_vector(getInputs(), valueTypeOf), valueTypeOf(getOutput()))))
    return failure();
  if (!getInner() || !llvm::hasSingleElement(getBody().getOps<llm::AcrossRows>()))
    return emitOpError("expects one op, and yields its result");
  auto scan = dyn_cast<llm::Scan>(getInner());
  if (const int64_t size = scan ? scan.getStateSize() : 0;
      getState() && getState().getType().getSize() != size)
    return emitOpError() << "expects a state of " << size << " floats, got "
                         << getState().getType();
  return verifyRowSet(*this, RowSet::All);
}

LogicalResult GatherOp::verify() {
  const RowsType input = rowsOf(getInput());
  if (!isa<FloatType>(input.getElement()) || input.getElement() != rowsOf(getOutput()).getElement())
    return emitOpError("expects an input and an output of the same floats");
  return success(succeeded(llm::verifyCuts(*this, getCuts(), getRank(), input.getWidth(),
                                           widthOf(getOutput()))) &&
                 succeeded(verifyRowSet(*this, input.getSet())));
}

} // namespace ingot::stage
