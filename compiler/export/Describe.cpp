#include "compiler/export/Describe.h"

#include "compiler/frontend/model/Types.h"
#include "dialects/stage/Layout.h"

using namespace mlir;

namespace ingot {
namespace {

std::string spell(Type element) {
  return isa<llm::Q8Type>(element) ? "q8" : describe(formatOf(element));
}

std::vector<std::string> labelsIn(ArrayAttr labels) {
  const auto names = labels.getAsValueRange<StringAttr>();
  return {names.begin(), names.end()};
}

TensorEntry describeTensor(stage::WeightOp weight) {
  const stage::Placement placement = *stage::placementOf(weight);
  TensorEntry entry{.name = weight.getLabel().str(),
                    .isMatrix = cast<ShapedType>(weight.getType()).getRank() == 2,
                    .rows = 1,
                    .columns = llm::widthOf(weight),
                    .firstRow = static_cast<int64_t>(weight.getFirstRow()),
                    .firstColumn = static_cast<int64_t>(weight.getFirstColumn()),
                    .format = formatOf(llm::elementOf(weight)),
                    .carried = weight.getCarried(),
                    .offset = static_cast<uint64_t>(placement.offset),
                    .stride = static_cast<uint64_t>(placement.stride),
                    .panels = 1,
                    .panelBytes = llm::widthOf(weight) * sizeof(float),
                    .layer = llm::enclosingLayer(weight)};
  if (entry.isMatrix) {
    const stage::PanelLayout layout(weight.getType());
    entry.rows = layout.rows;
    entry.heldBits = layout.quant ? layout.heldBits : 0;
    entry.panels = layout.panels();
    entry.panelBytes = layout.panelBytes();
  }
  for (Operation *reader : weight->getUsers()) {
    if (auto matmul = dyn_cast<stage::MatmulOp>(reader);
        matmul && matmul.getRoute() && entry.isMatrix) {
      entry.experts = matmul.getExpertsAttr().getInt();
      entry.chosenExperts = matmul.getChoices();
    }
  }
  if (const ArrayAttr readers = weight.getReadersAttr())
    entry.ops = labelsIn(readers);
  else
    entry.ops = {entry.name};
  return entry;
}

void addResults(Value memory, std::vector<ResultEntry> &results) {
  const stage::Placement placement = *stage::placementOf(memory);
  ResultEntry entry{.offset = static_cast<uint64_t>(placement.offset),
                    .stride = static_cast<uint64_t>(placement.stride)};
  const auto add = [&](StringRef label, const char *place) {
    entry.label = label;
    entry.place = place;
    results.push_back(entry);
  };
  if (auto cache = memory.getDefiningOp<stage::CacheOp>()) {
    entry.type = spell(cache.getType().getElement());
    entry.headDim = cache.getType().getHeadDim();
    entry.width = cache.getType().getHeads() * entry.headDim;
    if (cache.getType().getLatent()) {
      add(cache.getKeys(), "latents");
    } else {
      add(cache.getKeys(), "keys");
      add(cache.getValues(), "values");
    }
    return;
  }
  if (auto state = memory.getDefiningOp<stage::StateOp>()) {
    entry.type = "fp32";
    entry.width = state.getType().getSize();
    add(state.getLabel(), "state");
    return;
  }
  const stage::RowsType type = stage::rowsOf(memory);
  entry.type = spell(type.getElement());
  entry.width = type.getWidth();
  add(llm::labelOf(memory.getDefiningOp()),
      type.getSet() == stage::RowSet::All ? "rows" : "wanted");
}

/// `lastWriters` tells which results are complete once the stage has run.
StageEntry describeStage(stage::Stage op, const DenseMap<Value, Operation *> &lastWriters) {
  StageEntry entry{
      .name = op.getLabel().str(), .ops = labelsIn(op.getOps()), .layer = llm::enclosingLayer(op)};
  for (const Value memory : stage::writesOf(op))
    if (lastWriters.at(memory) == op && !stage::isWorkspace(memory))
      addResults(memory, entry.results);
  op->walk([&](stage::MatmulOp matmul) {
    entry.input = spell(stage::rowsOf(matmul.getInput()).getValueElement());
  });
  if (isa<stage::EmbedOp>(op))
    entry.input = "int32";
  return entry;
}

/// As `inspect` shows the type of a value.
std::string plainNameOf(Value value) {
  const Type element = llm::elementOf(value);
  if (element.isInteger())
    return "int32";
  return isa<llm::Q8Type>(element) ? "int8" : spell(element);
}

OpEntry describeOp(Operation *op) {
  OpEntry entry{.name = llm::labelOf(op).str()};
  for (const Value operand : op->getOperands()) {
    if (!operand.getDefiningOp<llm::WeightOp>())
      continue;
    entry.weights = describe(formatOf(llm::elementOf(operand)));
    entry.bytes += cast<ShapedType>(operand.getType()).getRank() == 2
                       ? stage::PanelLayout(operand.getType()).bytes()
                       : llm::widthOf(operand) * sizeof(float);
  }
  if (isa<llm::LinearOp, llm::EmbeddingOp, llm::AnglesOp>(op))
    entry.input = plainNameOf(op->getOperand(0));
  if (isa<llm::AttentionOp, llm::IndexOp>(op))
    entry.kvCache = plainNameOf(op->getOperand(1));
  for (Operation *user : op->getUsers())
    if (isa<llm::CastOp>(user) &&
        llvm::any_of(user->getUsers(), llvm::IsaPred<func::ReturnOp, llm::GatherOp>))
      entry.output = plainNameOf(user->getResult(0));
  return entry;
}

} // namespace

std::vector<OpEntry> describeOps(func::FuncOp entry) {
  std::vector<OpEntry> ops;
  for (Operation &op : entry.front().without_terminator())
    if (!isa<llm::WeightOp, llm::InputOp, llm::CastOp, llm::QuantizeOp>(op))
      ops.push_back(describeOp(&op));
  return ops;
}

void addOps(Description &description, const std::vector<OpEntry> &ops) {
  llvm::StringMap<const OpEntry *> unlisted;
  for (const OpEntry &op : ops)
    unlisted[op.name] = &op;
  for (const StageEntry &stage : description.stages)
    for (const std::string &label : stage.ops)
      if (const OpEntry *op = std::exchange(unlisted[label], nullptr))
        description.ops.push_back(*op);
}

Description describeStep(func::FuncOp step) {
  Description description{.producer = "ingot " INGOT_VERSION};
  DenseMap<Value, Operation *> lastWriters;
  for (stage::Stage op : step.getOps<stage::Stage>())
    for (const Value memory : stage::writesOf(op))
      lastWriters[memory] = op;
  for (Operation &op : step.getOps()) {
    if (auto weight = dyn_cast<stage::WeightOp>(op))
      description.tensors.push_back(describeTensor(weight));
    else if (auto stage = dyn_cast<stage::Stage>(op))
      description.stages.push_back(describeStage(stage, lastWriters));
  }
  return description;
}

} // namespace ingot
