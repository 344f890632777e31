#include "dialects/llm/Llm.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/llm/Llm.dialect.cpp.inc"
#include "dialects/llm/Llm.enum.cpp.inc"
#include "dialects/llm/Llm.op-interface.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/llm/Llm.typedef.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/llm/Llm.op.cpp.inc"

using namespace mlir;

namespace ingot::llm {

void LlmDialect::initialize() {
  addTypes<QuantType, Q8Type, RouteType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/llm/Llm.op.cpp.inc"
      >();
}

LogicalResult QuantType::verify(function_ref<InFlightDiagnostic()> emitError, unsigned bits,
                                int64_t group, Type scale, int64_t block, unsigned subBits,
                                Offset offset, ArrayRef<int> levels) {
  if (bits < 2 || bits > 8)
    return emitError() << "expected 2 to 8 bits, got " << bits;
  if (group < 0)
    return emitError() << "expected a group size of 0 or more, got " << group;
  if (!scale.isF16() && !scale.isF32() &&
      !(isa<Float8E8M0FNUType>(scale) && offset == Offset::None && block == 0))
    return emitError() << "expected f16 or f32 scales, got " << scale;
  if (!levels.empty() && ((bits != 3 && bits != 4) || levels.size() != 1U << bits ||
                          offset != Offset::None || !llvm::all_of(levels, llvm::isInt<8>)))
    return emitError()
           << "a table needs 3 or 4 bits, no offset, and a level from -128 to 127 for each code";
  if (block == 0 && subBits == 0)
    return success();
  if (!llvm::is_contained({4U, 6U, 8U}, subBits))
    return emitError() << "expected sub-scales of 4, 6 or 8 bits, got " << subBits;
  if (group < 16 || block < group || !llvm::isPowerOf2_64(block) || block % group != 0)
    return emitError() << "sub-scales need groups of 16 or more, in a block that is a power of two";
  return success();
}

LogicalResult Q8Type::verify(function_ref<InFlightDiagnostic()> emitError, int64_t block) {
  if (block < 1)
    return emitError() << "expected a block of 1 or more, got " << block;
  return success();
}

Location locationInLayer(StringAttr label, StringRef prefix, int64_t layer) {
  Builder builder(label.getContext());
  const Attribute scope =
      builder.getArrayAttr({builder.getStringAttr(prefix), builder.getI64IntegerAttr(layer)});
  return NameLoc::get(label, FusedLoc::get({builder.getUnknownLoc()}, scope, label.getContext()));
}

std::optional<int64_t> enclosingLayer(Operation *op) {
  const auto scope = op->getLoc()->findInstanceOf<FusedLocWith<ArrayAttr>>();
  return scope ? std::optional(cast<IntegerAttr>(scope.getMetadata()[1]).getInt()) : std::nullopt;
}

StringRef nameInLayer(Operation *op) {
  StringRef label = labelOf(op);
  if (const auto scope = op->getLoc()->findInstanceOf<FusedLocWith<ArrayAttr>>())
    label.consume_front(cast<StringAttr>(scope.getMetadata()[0]));
  return label;
}

StringRef portOf(func::FuncOp entry, unsigned result) {
  const auto name = entry.getResultAttrOfType<StringAttr>(result, PortName);
  return name ? name.getValue() : "";
}

Value outputAt(func::FuncOp entry, StringRef port) {
  for (OpOperand &result : entry.front().getTerminator()->getOpOperands())
    if (portOf(entry, result.getOperandNumber()) == port)
      return result.get();
  return {};
}

WeightOp matrixOf(Operation *op) {
  return isa<LinearOp, EmbeddingOp>(op) ? op->getOperand(1).getDefiningOp<WeightOp>() : WeightOp();
}

unsigned heldBitsOf(QuantType type) {
  // A block must be whole bundles: see stage::PanelLayout.
  constexpr std::array<std::pair<unsigned, int64_t>, 5> Bundles = {
      {{2, 16}, {3, 32}, {4, 1}, {5, 32}, {6, 16}}};
  for (const auto &[bits, divisor] : Bundles)
    if (bits >= type.getBits() && type.getSharers() % divisor == 0)
      return bits;
  return 8;
}

bool takesInt8Activations(Type element) {
  const auto quant = dyn_cast<QuantType>(element);
  return quant && quant.getGroup() % 16 == 0;
}

namespace {

LogicalResult verifyEqual(Operation *op, StringRef what, int64_t actual, int64_t expected) {
  if (actual == expected)
    return success();
  return op->emitOpError() << "expects " << what << " of " << expected << ", got " << actual;
}

LogicalResult verifyBlock(Operation *op, Value operand, int64_t expected) {
  const auto type = dyn_cast<Q8Type>(elementOf(operand));
  return type ? verifyEqual(op, "int8 blocks", type.getBlock(), expected) : success();
}

LogicalResult verifyDivides(Operation *op, StringRef what, int64_t part, int64_t whole) {
  if (part > 0 && whole % part == 0)
    return success();
  return op->emitOpError() << "expects " << what << " that divides " << whole << ", got " << part;
}

LogicalResult verifyCap(Operation *op, const APFloat &cap) {
  if (cap.isNormal() && !cap.isNegative())
    return success();
  return op->emitOpError() << "expects a finite cap above 0, got " << cap.convertToDouble();
}

int64_t expertsOf(Value route) { return cast<RouteType>(elementOf(route)).getExperts(); }

LogicalResult verifyAligned(Operation *op, int64_t part) {
  if (part % ExpertAlignment == 0)
    return success();
  return op->emitOpError() << "expects each expert's part to be a multiple of " << ExpertAlignment
                           << ", got " << part;
}

} // namespace

int64_t RouteOp::getRunLength() { return widthOf(getScores()); }
int64_t RouteAllOp::getRunLength() { return widthOf(*this); }
int64_t ExpertBiasOp::getRunLength() { return widthOf(*this); }
int64_t CombineOp::getRunLength() { return widthOf(getInput()); }
int64_t RmsNormOp::getRunLength() { return widthOf(getWeight()); }
int64_t LayerNormOp::getRunLength() { return widthOf(*this); }
int64_t AnglesOp::getRunLength() { return widthOf(*this); }
int64_t RopeOp::getRunLength() { return getHeadDim().value_or(widthOf(getAngles())); }
int64_t HadamardOp::getRunLength() { return 32; }
int64_t PermuteOp::getRunLength() { return widthOf(*this); }
int64_t SliceOp::getRunLength() { return widthOf(getInput()); }
int64_t ConcatOp::getRunLength() { return widthOf(*this); }
int64_t SpreadOp::getRunLength() { return widthOf(*this); }
int64_t QuantizeOp::getRunLength() { return blockOf(*this); }

LogicalResult verifyCuts(Operation *op, ArrayRef<int64_t> cuts, uint64_t rank, int64_t part,
                         int64_t whole) {
  if (cuts.empty() || cuts.front() != 0 || cuts.back() != whole || !llvm::is_sorted(cuts))
    return op->emitOpError() << "expects cuts that rise from 0 to " << whole;
  if (rank >= cuts.size() - 1)
    return op->emitOpError() << "expects a rank below " << cuts.size() - 1 << ", got " << rank;
  return verifyEqual(op, "an input width", part, cuts[rank + 1] - cuts[rank]);
}

LogicalResult WeightOp::verify() {
  if (getCarried() && !isa<QuantType>(elementOf(*this)))
    return emitOpError("can be carried only if it is quantized");
  return success();
}

LogicalResult InputOp::verify() {
  if (elementOf(*this).isInteger() != getLimit().has_value())
    return emitOpError("expects a limit for ids, and none for floats");
  return success();
}

LogicalResult EmbeddingOp::verify() {
  const int64_t rows = getTable().getType().getDimSize(0);
  if (auto ids = getIds().getDefiningOp<InputOp>(); ids && ids.getLimit() > rows)
    return emitOpError() << "expects ids below the " << rows << " rows of its table";
  return verifyEqual(*this, "a result width", widthOf(*this), widthOf(getTable()));
}

LogicalResult LinearOp::verify() {
  if (isa<Q8Type>(elementOf(getInput())) && !takesInt8Activations(elementOf(getWeight())))
    return emitOpError() << "cannot multiply int8 activations by " << elementOf(getWeight());
  if (failed(verifyBlock(*this, getInput(), Q8Type::BlockLength)))
    return failure();
  if (getExperts().has_value() != static_cast<bool>(getRoute()))
    return emitOpError("expects both a route and a number of experts, or neither");
  if (getRoute() && failed(verifyEqual(*this, "a number of experts", getExpertsAttr().getInt(),
                                       expertsOf(getRoute()))))
    return failure();
  FailureOr<int64_t> width = getWeight().getType().getDimSize(0);
  if (getRoute())
    width = verifyExperts(*this, getWeight(), getExpertsAttr().getInt(), choicesOf(getRoute()),
                          widthOf(getInput()));
  else if (failed(verifyEqual(*this, "an input width", widthOf(getInput()), widthOf(getWeight()))))
    return failure();
  return failed(width) ? failure() : verifyEqual(*this, "a result width", widthOf(*this), *width);
}

FailureOr<int64_t> verifyExperts(Operation *op, Value matrix, int64_t experts, int64_t chosen,
                                 int64_t inputWidth) {
  const int64_t rows = cast<ShapedType>(matrix.getType()).getDimSize(0);
  if (failed(verifyDivides(op, "a number of experts", experts, rows)) ||
      failed(verifyAligned(op, rows / experts)))
    return failure();
  if (inputWidth != widthOf(matrix) &&
      (failed(verifyEqual(op, "an input width", inputWidth, chosen * widthOf(matrix))) ||
       failed(verifyAligned(op, widthOf(matrix)))))
    return failure();
  return rows / experts * chosen;
}

LogicalResult RouteOp::verify() {
  const int64_t experts = widthOf(getScores());
  if (widthOf(*this) % 2 != 0 || choicesOf(*this) < 1 || choicesOf(*this) > experts)
    return emitOpError() << "expects two columns for each of 1 to " << experts << " experts";
  if (getFirst() + getHeld().value_or(experts) > static_cast<uint64_t>(experts))
    return emitOpError() << "holds more than its " << experts << " experts";
  const auto groups = static_cast<int64_t>(getGroups());
  if (!getProportional() && (getBias() || groups != 1))
    return emitOpError("takes a bias or groups only with proportional shares");
  if (getBias() && failed(verifyEqual(*this, "a bias length", widthOf(getBias()), experts)))
    return failure();
  if (groups != 1 && (groups > MostGroups || experts % groups != 0 || experts / groups < 2))
    return emitOpError() << "expects at most " << MostGroups << " equal groups of several experts";
  if (getKeptGroups() > getGroups() ||
      choicesOf(*this) > static_cast<int64_t>(getKeptGroups()) * (experts / groups))
    return emitOpError("expects to keep some of its groups, with enough experts to choose");
  return verifyEqual(*this, "a number of experts", expertsOf(*this),
                     static_cast<int64_t>(getHeld().value_or(experts)));
}

LogicalResult RouteAllOp::verify() {
  return verifyEqual(*this, "a result width", widthOf(*this), 2 * expertsOf(*this));
}

LogicalResult ExpertBiasOp::verify() {
  if (failed(verifyDivides(*this, "a number of choices", choicesOf(getRoute()), widthOf(*this))))
    return failure();
  const int64_t part = widthOf(*this) / choicesOf(getRoute());
  return success(succeeded(verifyAligned(*this, part)) &&
                 succeeded(verifyEqual(*this, "a bias length", widthOf(getBias()),
                                       part * expertsOf(getRoute()))));
}

LogicalResult CombineOp::verify() {
  return success(succeeded(verifyAligned(*this, widthOf(*this))) &&
                 succeeded(verifyEqual(*this, "an input width", widthOf(getInput()),
                                       choicesOf(getRoute()) * widthOf(*this))));
}

LogicalResult BiasOp::verify() {
  return verifyEqual(*this, "a bias length", widthOf(getBias()), widthOf(*this));
}

LogicalResult GainOp::verify() {
  return verifyEqual(*this, "a gain length", widthOf(getGain()), widthOf(*this));
}

LogicalResult SpreadOp::verify() {
  return verifyDivides(*this, "an input width", widthOf(getInput()), widthOf(*this));
}

LogicalResult ConvolveOp::verify() {
  const int64_t width = widthOf(*this);
  const int64_t taps = widthOf(getTaps());
  if (width > 0 && taps % width == 0 && taps / width >= 2 && taps / width <= MostTaps)
    return success();
  return emitOpError() << "expects 2 to " << MostTaps << " taps for each of " << width
                       << " columns, got " << taps << " in all";
}

int64_t ConvolveOp::getStateSize() { return widthOf(getTaps()) - widthOf(*this); }
int64_t ConvolveOp::getMacsPerRow() { return widthOf(getTaps()); }

LogicalResult DeltaRuleOp::verify() {
  const int64_t heads = widthOf(getDt());
  const int64_t keyDim = getKeyDimAttr().getInt();
  const int64_t keyWidth = widthOf(getKey());
  return success(
      succeeded(verifyEqual(*this, "a number of rates", widthOf(getRates()), heads)) &&
      succeeded(verifyDivides(*this, "a key size", keyDim, keyWidth)) &&
      succeeded(verifyDivides(*this, "a number of key heads", keyWidth / keyDim, heads)) &&
      succeeded(verifyDivides(*this, "a number of heads", heads, widthOf(*this))));
}

int64_t DeltaRuleOp::getStateSize() { return getKeyDimAttr().getInt() * widthOf(*this); }
int64_t DeltaRuleOp::getMacsPerRow() { return (getAdditive() ? 3 : 4) * getStateSize(); }

LogicalResult RmsNormOp::verify() {
  return verifyDivides(*this, "a weight length", widthOf(getWeight()), widthOf(*this));
}

LogicalResult LayerNormOp::verify() {
  if (failed(verifyEqual(*this, "a weight length", widthOf(getWeight()), widthOf(*this))))
    return failure();
  return verifyEqual(*this, "a bias length", widthOf(getBias()), widthOf(*this));
}

LogicalResult AnglesOp::verify() {
  return verifyEqual(*this, "a result width", widthOf(*this),
                     2 * static_cast<int64_t>(getFrequencies().size()));
}

LogicalResult RopeOp::verify() {
  if (failed(verifyDivides(*this, "a head size", getRunLength(), widthOf(*this))))
    return failure();
  const int64_t turned = widthOf(getAngles());
  if (turned == 0 || turned % 2 != 0 || turned > getRunLength())
    return emitOpError() << "expects pairs of angles for at most " << getRunLength()
                         << " values, got " << turned;
  return success();
}

LogicalResult SoftcapOp::verify() { return verifyCap(*this, getCap()); }

LogicalResult SliceOp::verify() {
  const auto heads = static_cast<int64_t>(getHeads());
  if (failed(verifyDivides(*this, "a number of heads", heads, widthOf(getInput()))) ||
      failed(verifyDivides(*this, "a number of heads", heads, widthOf(*this))))
    return failure();
  const int64_t width = widthOf(getInput()) / heads;
  if (getFirstAttr().getInt() > width - widthOf(*this) / heads)
    return emitOpError() << "expects columns among the " << width << " of its input";
  return success();
}

LogicalResult ConcatOp::verify() {
  const auto heads = static_cast<int64_t>(getHeads());
  const int64_t left = widthOf(getLhs());
  const int64_t right = widthOf(getRhs());
  return success(succeeded(verifyDivides(*this, "a number of heads", heads, left)) &&
                 succeeded(verifyDivides(*this, "a number of heads", heads, right)) &&
                 succeeded(verifyEqual(*this, "a result width", widthOf(*this), left + right)));
}

LogicalResult IndexOp::verify() {
  if (widthOf(*this) < 2)
    return emitOpError("expects to choose at least one group");
  return success(
      succeeded(verifyDivides(*this, "a group", getGroupAttr().getInt(), 32)) &&
      succeeded(verifyDivides(*this, "a key width", widthOf(getKey()), widthOf(getQuery()))));
}

LogicalResult AttentionOp::verify() {
  if (getChosen() && (!getChosen().getDefiningOp<IndexOp>() || getWindow() != 0 || getLooksAhead()))
    return emitOpError("expects the choice of an llm.index, with no window and no looking ahead");
  if (getSoftcap() && failed(verifyCap(*this, *getSoftcap())))
    return failure();
  if (failed(verifyBlock(*this, getKey(), getHeadDimAttr().getInt())) ||
      failed(verifyDivides(*this, "a head size", getHeadDimAttr().getInt(), widthOf(getKey()))))
    return failure();
  if (getSinks() && failed(verifyEqual(*this, "a number of sinks", widthOf(getSinks()),
                                       widthOf(getQuery()) / getHeadDimAttr().getInt())))
    return failure();
  return verifyDivides(*this, "a key width", widthOf(getKey()), widthOf(getQuery()));
}

LogicalResult BorrowedAttentionOp::verify() {
  return verifyDivides(*this, "a key width", getKeyHeadsAttr().getInt() * getHeadDimAttr().getInt(),
                       widthOf(*this));
}

LogicalResult UncachedAttentionOp::verify() {
  const int64_t headDim = getHeadDimAttr().getInt();
  if (failed(verifyDivides(*this, "a head size", headDim, widthOf(getKey()))) ||
      failed(verifyDivides(*this, "a key width", widthOf(getKey()), widthOf(*this))))
    return failure();
  const int64_t heads = widthOf(*this) / headDim;
  if (getBias() && widthOf(getBias()) % (2 * heads) != heads)
    return emitOpError() << "expects an odd number of biases for each of " << heads << " heads";
  return success();
}

LogicalResult HadamardOp::verify() {
  return verifyDivides(*this, "a run", getRunLength(), widthOf(*this));
}

LogicalResult PermuteOp::verify() {
  const int64_t width = widthOf(*this);
  llvm::BitVector seen(width);
  for (const int32_t column : getOrder())
    if (column >= 0 && column < width)
      seen.set(column);
  if (!seen.all() || getOrder().size() != seen.size())
    return emitOpError() << "expects an order that holds each of " << width << " columns once";
  return success();
}

LogicalResult GatherOp::verify() {
  return verifyCuts(*this, getCuts(), getRank(), widthOf(getInput()), widthOf(*this));
}

} // namespace ingot::llm
