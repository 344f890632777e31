#include "compiler/transforms/fuse/Group.h"
#include "compiler/transforms/fuse/Passes.h"
#include "compiler/transforms/fuse/RowSets.h"
#include "dialects/llm/SharedCaches.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_FUSE
#include "compiler/transforms/fuse/Passes.h.inc"

namespace {

using namespace fuse;
using llm::labelOf;
using stage::RowsType;

/// "layers.3.q" and "layers.3.k" give "layers.3.q_k".
std::string joinedLabel(ArrayRef<llm::LinearOp> linears) {
  std::string label = labelOf(linears.front()).str();
  for (const llm::LinearOp linear : linears.drop_front())
    label += "_" + labelOf(linear).substr(labelOf(linear).rfind('.') + 1).str();
  return label;
}

/// Walks the ops in order. Lookups, linears, attention, scans and collectives each start a stage.
/// The other ops wait until a stage asks for their result, so that all that leads to it from memory
/// lands in one row stage. In
///
///     q = linear(x)    k = linear(x)    attention(rope(norm(q)), rope(norm(k)), ...)
///
/// the first linear starts a matmul and takes the second along. The norms and RoPEs are passed
/// over. Attention then asks for its query and its cache, and those four ops become one stage.
class StageBuilder {
public:
  StageBuilder(Block &target, Location location, RowSets sets, int64_t contextLength)
      : builder(location, location.getContext()), sets(std::move(sets)),
        contextLength(contextLength) {
    builder.setInsertionPointToEnd(&target);
  }

  void lower(Block &source) {
    keepsStates = source.getOps<llm::UncachedAttentionOp>().empty();
    for (llm::InputOp input : source.getOps<llm::InputOp>())
      stored[{input, plainForm(input)}] = stage::InputOp::create(
          builder, plainForm(input), input.getLabelAttr(), input.getLimitAttr(), nullptr, nullptr);
    for (Operation &op : source) {
      if (fused.contains(&op))
        continue;
      builder.setLoc(op.getLoc());
      TypeSwitch<Operation *>(&op)
          .Case<llm::EmbeddingOp, llm::LinearOp, llm::IndexOp, llm::AttentionOp,
                llm::BorrowedAttentionOp, llm::AllReduceOp, llm::GatherOp, func::ReturnOp>(
              [&](auto anchor) { lower(anchor); })
          .Case<llm::Scan, llm::UncachedAttentionOp>([&](Operation *scan) { lowerScan(scan); });
    }
  }

private:
  ArrayAttr labelsOf(SmallVector<Operation *> ops) {
    sortByPlace(ops);
    return builder.getStrArrayAttr(llvm::map_to_vector(ops, labelOf));
  }

  ArrayAttr fuse(ArrayRef<Operation *> ops) {
    fused.insert_range(ops);
    return labelsOf(llvm::to_vector(ops));
  }

  RowsType plainForm(Value value) {
    const Type element = llm::elementOf(value);
    if (isa<llm::RouteType>(element))
      return inF32Slots(value);
    return RowsType::get(builder.getContext(), sets.at(value),
                         element.isInteger() ? 1 : llm::widthOf(value), element, /*rounded=*/{});
  }

  RowsType inF32Slots(Value value) {
    return RowsType::get(builder.getContext(), sets.at(value), llm::widthOf(value),
                         builder.getF32Type(), llm::elementOf(value));
  }

  /// A matmul reads 16-bit values from f32 slots.
  RowsType formFor(Operation *reader, Value value) {
    if (!isa_and_present<llm::LinearOp>(reader) ||
        !isa<Float16Type, BFloat16Type>(llm::elementOf(value)))
      return plainForm(value);
    return inF32Slots(value);
  }

  bool isStored(Value value) {
    return sets.contains(value) && stored.contains({value, plainForm(value)});
  }

  Value allocate(Value value, RowsType form = {}) {
    form = form ? form : plainForm(value);
    return stored[{value, form}] = stage::BufferOp::create(
               builder, form, labelOf(value.getDefiningOp()), nullptr, nullptr);
  }

  Value weight(llm::WeightOp op) {
    Value &lowered = stored[{op, op.getType()}];
    const bool isMatrix = cast<ShapedType>(op.getType()).getRank() == 2;
    if (!lowered)
      lowered = stage::WeightOp::create(
          builder, op.getLoc(), op.getType(), op.getLabel(), op.getCarried(), nullptr, nullptr,
          op.getFirstRow(), op.getFirstColumn(),
          isMatrix ? labelsOf(llvm::to_vector(op->getUsers())) : nullptr);
    return lowered;
  }

  /// The memory that holds `value` for this reader. Emits the row stages that it takes.
  Value memory(Value value, Operation *reader = nullptr) {
    if (auto op = value.getDefiningOp<llm::WeightOp>())
      return weight(op);
    const RowsType form = formFor(reader, value);
    if (!stored.contains({value, form})) {
      Group group = gather(value);
      auto outputs = allocateResults(group);
      if (!llvm::is_contained(group.results, value)) {
        group.results.push_back(value);
        outputs.push_back(allocate(value, form));
      }
      emitRows(labelOf(value.getDefiningOp()), value.getLoc(), group, outputs, /*cache=*/{});
    }
    return stored.at({value, form});
  }

  Value optionalMemory(Value value) { return value ? memory(value) : Value(); }

  SmallVector<Value> memories(ArrayRef<Value> values) {
    return llvm::map_to_vector(values, [&](Value value) { return memory(value); });
  }

  /// A group whose inputs are all stored. Storing one may store more, and so change the group.
  Group gather(ArrayRef<Value> wanted, ArrayRef<OpOperand *> cached = {}) {
    while (true) {
      Group group = gatherRowOps(wanted, cached, [&](Value value) { return isStored(value); });
      const auto *missing = llvm::find_if(
          group.inputs, [&](Value input) { return sets.contains(input) && !isStored(input); });
      if (missing == group.inputs.end())
        return group;
      memory(*missing);
    }
  }

  SmallVector<Value> allocateResults(const Group &group) {
    return llvm::map_to_vector(group.results, [&](Value result) { return allocate(result); });
  }

  void emitRows(const Twine &label, Location location, const Group &group, ValueRange outputs,
                Value cache) {
    const SmallVector<Value> inputs = memories(group.inputs.getArrayRef());
    SmallVector<Value> tables;
    for (Operation *op : group.ops)
      if (const DenseArrayAttr table = stage::tableOf(op))
        tables.push_back(stage::ConstantOp::create(
            builder, RankedTensorType::get({table.size()}, table.getElementType()), table, nullptr,
            nullptr));
    group.outline(stage::RowsOp::create(builder, location, label.str(), fuse(group.ops), inputs,
                                        tables, outputs, cache)
                      .getBody());
  }

  void lower(llm::EmbeddingOp op) {
    const Value table = memory(op.getTable());
    const stage::Integers ids = integersOf(op.getIds());
    stage::EmbedOp::create(builder, op.getLabel(), fuse({op}), ids,
                           ids == stage::Integers::Port ? memory(op.getIds()) : Value(), table,
                           allocate(op), op.getFirstIdAttr());
  }

  /// What the stage that computes a linear's input will store besides.
  SmallVector<Value> byProductsOf(llm::LinearOp op) {
    const Value input = op.getInput();
    return stored.contains({input, formFor(op, input)}) ? SmallVector<Value>()
                                                        : gather(input).results;
  }

  void lower(llm::LinearOp op) {
    Product product(op, fused, [&](Value value) { return isStored(value); });
    // The input's stage comes last, so that its result is fresh in the caches.
    const SmallVector<Value> byProducts = byProductsOf(op);
    for (const Value extra : product.epilogue.inputs)
      if (!llvm::is_contained(byProducts, extra))
        memory(extra);
    const Value route = optionalMemory(op.getRoute());
    const Value input = memory(op.getInput(), op);
    const SmallVector<Value> extras = memories(product.epilogue.inputs.getArrayRef());
    SmallVector<Operation *> ops = product.epilogue.ops;
    SmallVector<Value> products;
    SmallVector<Value> weights;
    for (llm::LinearOp linear : product.linears) {
      ops.push_back(linear);
      products.push_back(linear);
      weights.push_back(memory(linear.getWeight()));
    }
    const auto outputs = llvm::map_to_vector(product.epilogue.results, [&](Value result) {
      return allocate(result, formFor(result.use_empty() ? nullptr : *result.user_begin(), result));
    });
    auto matmul = stage::MatmulOp::create(builder, joinedLabel(product.linears), fuse(ops), input,
                                          weights, extras, route, outputs, op.getExpertsAttr());
    product.epilogue.outline(matmul.getEpilogue(), products);
  }

  /// What an op keeps in a cache, and all the operands by which ops read that.
  struct Cached {
    Value key;
    Value value;
    int64_t headDim;
    int64_t window;
    SmallVector<OpOperand *> uses;
  };

  /// Emits the stage that stores the keys and values, and computes the queries if none has yet.
  Value fillCache(Operation *op, Value query, const Cached &cached) {
    const auto &[key, value, headDim, window, uses] = cached;
    Group group = gather({query, key, value}, uses);
    const SmallVector<Value> outputs = allocateResults(group);
    group.results.append({key, value});
    group.inputs.remove_if([&](Value input) {
      return !llvm::is_contained(group.results, input) &&
             llvm::none_of(input.getUsers(),
                           [&](Operation *user) { return llvm::is_contained(group.ops, user); });
    });
    const Value cache = stage::CacheOp::create(
        builder,
        stage::CacheType::get(builder.getContext(), llm::widthOf(key) / headDim, headDim,
                              llm::elementOf(key), key == value),
        labelOf(key.getDefiningOp()), labelOf(value.getDefiningOp()), nullptr, nullptr,
        window < contextLength ? window : 0, /*pool=*/0, /*lender=*/nullptr);
    emitRows(labelOf(op) + ".cache", op->getLoc(), group, outputs, cache);
    return cache;
  }

  void lower(llm::IndexOp op) {
    const Value key = op.getKey();
    const Value cache =
        fillCache(op, op.getQuery(), {key, key, llm::widthOf(key), 0, {&op.getKeyMutable()}});
    const int64_t groups = llvm::divideCeilSigned(contextLength, op.getGroupAttr().getInt());
    const Value scores = stage::BufferOp::create(
        builder,
        RowsType::get(builder.getContext(), stage::RowSet::All, groups, builder.getF32Type(), {}),
        (op.getLabel() + ".scores").str(), nullptr, nullptr);
    const Value query = memory(op.getQuery());
    stage::IndexOp::create(builder, op.getLabelAttr(), fuse({op}), query, cache, scores,
                           allocate(op), op.getGroupAttr());
  }

  void lower(llm::AttentionOp op) {
    const int64_t headDim = op.getHeadDimAttr().getInt();
    if (!caches.contains(op)) {
      Cached cached{op.getKey(), op.getValue(), headDim, op.getWindowAttr().getInt()};
      for (llm::AttentionOp sharer : llm::sharersOf(op))
        cached.uses.append({&sharer.getKeyMutable(), &sharer.getValueMutable()});
      const Value cache = fillCache(op, op.getQuery(), cached);
      for (const llm::AttentionOp sharer : llm::sharersOf(op))
        caches[sharer] = cache;
    }
    attend(op, op.getQuery(), caches.at(op),
           {.scale = op.getScaleAttr(),
            .window = op.getWindowAttr(),
            .softcap = op.getSoftcapAttr(),
            .looksAhead = op.getLooksAheadAttr(),
            .sinks = op.getSinks(),
            .chosen = op.getChosen(),
            .group = llm::groupLengthOf(op)});
  }

  void lower(llm::BorrowedAttentionOp op) {
    const auto type = stage::CacheType::get(builder.getContext(), op.getKeyHeadsAttr().getInt(),
                                            op.getHeadDimAttr().getInt(), op.getCache(),
                                            /*latent=*/false);
    const Value cache = stage::CacheOp::create(builder, type, op.getLabel(), op.getLabel(), nullptr,
                                               nullptr, 0, 0, op.getLenderAttr());
    attend(op, op.getQuery(), cache, {.scale = op.getScaleAttr(), .window = op.getWindowAttr()});
  }

  /// As `llm.attention` has them.
  struct Scores {
    FloatAttr scale;
    IntegerAttr window;
    FloatAttr softcap;
    UnitAttr looksAhead;
    Value sinks;
    Value chosen;
    int64_t group = 0;
  };

  void attend(Operation *op, Value query, Value cache, const Scores &scores) {
    const int64_t headDim = cast<stage::CacheType>(cache.getType()).getHeadDim();
    const Value partials = stage::BufferOp::create(
        builder,
        stage::PartialsType::get(builder.getContext(), llm::widthOf(query) / headDim, headDim,
                                 contextLength),
        (labelOf(op) + ".partials").str(), nullptr, nullptr);
    const Value output = allocate(op->getResult(0));
    const Value sinks = optionalMemory(scores.sinks);
    stage::AttendOp::create(builder, builder.getStringAttr(labelOf(op)), fuse({op}), memory(query),
                            cache, sinks, optionalMemory(scores.chosen), partials, output,
                            scores.scale, scores.window, scores.softcap, scores.looksAhead,
                            scores.chosen ? builder.getI64IntegerAttr(scores.group) : nullptr);
    stage::MergeOp::create(builder, builder.getStringAttr(labelOf(op) + ".merge"), fuse({op}),
                           partials, sinks, output, scores.window, scores.looksAhead);
  }

  void lowerScan(Operation *op) {
    Group group{.ops = {op}, .results = {op->getResult(0)}};
    for (const Value operand : op->getOperands())
      if (!isa<BlockArgument>(operand))
        group.inputs.insert(operand);
    const SmallVector<Value> inputs = memories(group.inputs.getArrayRef());
    Value state;
    if (keepsStates)
      state = stage::StateOp::create(
          builder, stage::StateType::get(builder.getContext(), cast<llm::Scan>(op).getStateSize()),
          (labelOf(op) + ".state").str(), nullptr, nullptr);
    const Value output = allocate(op->getResult(0));
    group.outline(
        stage::ScanOp::create(builder, labelOf(op), fuse({op}), inputs, state, output).getBody());
  }

  void lower(llm::AllReduceOp op) {
    const Value input = memory(op.getInput());
    stage::AllReduceOp::create(builder, op.getLabelAttr(), fuse({op}), input, allocate(op));
  }

  void lower(llm::GatherOp op) {
    const Value input = memory(op.getInput());
    stage::GatherOp::create(builder, op.getLabelAttr(), fuse({op}), input, allocate(op),
                            op.getCutsAttr(), op.getRankAttr());
  }

  void lower(func::ReturnOp op) {
    func::ReturnOp::create(builder, memories(llvm::to_vector(op.getOperands())));
  }

  ImplicitLocOpBuilder builder;
  RowSets sets;
  int64_t contextLength;
  bool keepsStates = true;
  /// The memory of each value, in each form that it has.
  DenseMap<std::pair<Value, Type>, Value> stored;
  DenseSet<Operation *> fused;
  DenseMap<Operation *, Value> caches;
};

struct Fuse : impl::FuseBase<Fuse> {
  using FuseBase::FuseBase;

  void runOnOperation() override {
    func::FuncOp step = getOperation();
    if (!step.getBody().hasOneBlock())
      return;
    FailureOr<RowSets> sets = findRowSets(step.front());
    if (failed(sets)) {
      signalPassFailure();
      return;
    }
    if (llm::takesWholeTexts(step))
      step->setAttr(stage::LongestText, Builder(step).getI64IntegerAttr(contextLength));
    Region staged;
    Block &block = staged.emplaceBlock();
    StageBuilder(block, step.getLoc(), std::move(*sets), contextLength).lower(step.front());
    step.setFunctionType(FunctionType::get(&getContext(), {}, block.back().getOperandTypes()));
    step.getBody().takeBody(staged);
  }
};

} // namespace
} // namespace ingot
