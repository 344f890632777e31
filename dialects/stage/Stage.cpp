#include "dialects/stage/Stage.h"

#include "dialects/stage/Layout.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/stage/Stage.dialect.cpp.inc"
#include "dialects/stage/Stage.enum.cpp.inc"
#include "dialects/stage/Stage.op-interface.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/stage/Stage.typedef.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/stage/Stage.op.cpp.inc"

using namespace mlir;

namespace ingot::stage {
namespace {

template <typename... Effects>
SmallVector<Value> affectedBy(Operation *stage) {
  SetVector<Value> memory;
  stage->walk<WalkOrder::PreOrder>([&](Stage inner) {
    auto declared = dyn_cast<MemoryEffectOpInterface>(*inner);
    if (!declared)
      return WalkResult::advance();
    SmallVector<MemoryEffects::EffectInstance> effects;
    declared.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (isa<Effects...>(effect.getEffect()))
        memory.insert(effect.getValue());
    return WalkResult::skip();
  });
  return SmallVector<Value>(memory.getArrayRef());
}

} // namespace

void StageDialect::initialize() {
  addTypes<RowsType, CacheType, StateType, PartialsType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/stage/Stage.op.cpp.inc"
      >();
}

FailureOr<SmallVector<Operation *>> placedStages(ModuleOp module) {
  SmallVector<Operation *> stages;
  for (func::FuncOp step : module.getOps<func::FuncOp>())
    for (Operation &op : step.getOps())
      if (isa<Stage>(op))
        stages.push_back(&op);
  for (Operation *op : stages)
    if (!llvm::all_of(memoryOf(op), [](Value v) { return placementOf(v).has_value(); }))
      return op->emitOpError("has an operand with no offset and stride; run stage-place-weights "
                             "and stage-plan-memory first");
  return stages;
}

int64_t maxRowsOf(Operation *op) {
  Operation *entry = isa<func::FuncOp>(op) ? op : op->getParentOfType<func::FuncOp>();
  const auto longest = entry->getAttrOfType<IntegerAttr>(LongestText);
  return std::max(MaxRows, longest ? longest.getInt() : 0);
}

bool isCollective(Operation *op) { return isa<AllReduceOp, GatherOp>(op); }

SmallVector<Value> memoryOf(Operation *stage) {
  return affectedBy<MemoryEffects::Read, MemoryEffects::Write>(stage);
}

SmallVector<Value> writesOf(Operation *stage) { return affectedBy<MemoryEffects::Write>(stage); }

bool isWorkspace(Value buffer) {
  return isa<PartialsType>(buffer.getType()) ||
         llvm::any_of(buffer.getUsers(), [&](Operation *user) {
           auto index = dyn_cast<IndexOp>(user);
           return index && index.getScores() == buffer;
         });
}

DenseArrayAttr tableOf(Operation *op) {
  for (const NamedAttribute attribute : op->getAttrDictionary())
    if (const auto table = dyn_cast<DenseArrayAttr>(attribute.getValue()))
      return table;
  return {};
}

bool isReadFromMemory(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isa<Float32Type, llm::RouteType>(llm::elementOf(operand.get())) &&
         (isa<llm::AcrossRows, llm::RouteOp>(op) ||
          llm::widthOf(operand.get()) != llm::widthOf(op->getResult(0)));
}

bool areJoinable(Operation *leader, RowsOp rows) {
  // A stage has the block tables of one pool, and so one cache. The first operand is the input.
  return (isa<MatmulOp>(leader) || (isa<AttendOp>(leader) && !rows.getCache())) &&
         rowsOf(leader->getOperand(0)).getSet() == rows.getRowSet();
}

Operation *leaderOf(Operation *stage) {
  auto joined = dyn_cast<JoinedOp>(stage);
  return joined ? joined.getLeader() : stage;
}

RowSet RowsOp::getRowSet() {
  return getOutputs().empty() ? RowSet::All : rowsOf(getOutputs().front()).getSet();
}

SmallVector<size_t> MatmulOp::getProductsOf(size_t output) {
  SetVector<Value> sources;
  sources.insert(yieldedBy(getEpilogue())[output]);
  for (size_t next = 0; next < sources.size(); ++next)
    if (Operation *op = sources[next].getDefiningOp())
      sources.insert_range(op->getOperands());
  return llvm::filter_to_vector(llvm::seq(getWeights().size()), [&](size_t number) {
    return sources.contains(getEpilogue().getArgument(number));
  });
}

int64_t MatmulOp::getChoices() { return getRoute() ? rowsOf(getRoute()).getWidth() / 2 : 1; }

int64_t MatmulOp::getPartWidth(size_t output) {
  return rowsOf(getOutputs()[output]).getWidth() / getChoices();
}

RowsType MatmulOp::getPartInput() {
  const RowsType whole = rowsOf(getInput());
  return RowsType::get(getContext(), whole.getSet(), llm::widthOf(getWeights().front()),
                       whole.getElement(), whole.getRounded());
}

Operation *ScanOp::getInner() { return yieldedBy(getBody()).front().getDefiningOp(); }

Value ScanOp::getInputFor(Value operand) {
  return getInputs()[cast<BlockArgument>(operand).getArgNumber()];
}

Operation *JoinedOp::getLeader() { return &getBody().front().front(); }
RowsOp JoinedOp::getRows() { return cast<RowsOp>(getBody().front().back()); }

std::optional<Placement> placementOf(Value memory) {
  Operation *op = memory.getDefiningOp();
  if (!op || !op->hasAttrOfType<IntegerAttr>("offset") || !op->hasAttrOfType<IntegerAttr>("stride"))
    return std::nullopt;
  return Placement{.offset = op->getAttrOfType<IntegerAttr>("offset").getInt(),
                   .stride = op->getAttrOfType<IntegerAttr>("stride").getInt()};
}

void place(Value memory, Placement placement) {
  Builder builder(memory.getContext());
  memory.getDefiningOp()->setAttr("offset", builder.getI64IntegerAttr(placement.offset));
  memory.getDefiningOp()->setAttr("stride", builder.getI64IntegerAttr(placement.stride));
}

} // namespace ingot::stage
