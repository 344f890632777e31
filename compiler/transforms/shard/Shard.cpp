#include "compiler/transforms/shard/Cuts.h"
#include "compiler/transforms/shard/Passes.h"
#include "dialects/llm/Llm.h"

#include <numeric>

using namespace mlir;

namespace ingot {
#define GEN_PASS_DEF_SHARD
#include "compiler/transforms/shard/Passes.h.inc"

namespace {

using llm::labelOf;
using llm::widthOf;
using shard::Axis;

struct Span {
  int64_t first;
  int64_t count;
};

/// Where the ranks' parts meet again: at the lookup of tokens, at a linear whose input is split,
/// where experts are combined, or at the return of the logits.
struct SyncPoint {
  Operation *op;
  Axis axis;
};

/// The columns of the query heads that share a KV head.
int64_t queriesOfOneKey(llm::AttentionOp attention) {
  return widthOf(attention.getQuery()) / widthOf(attention.getKey()) *
         attention.getHeadDimAttr().getInt();
}

Axis inputAxisOf(llm::LinearOp linear) {
  Axis axis{.width = widthOf(linear.getInput())};
  // If the whole row is one group, each rank can repeat its scale.
  if (const auto quant = dyn_cast<llm::QuantType>(llm::elementOf(linear.getWeight()));
      quant && quant.getGroup() != 0 && quant.getGroup() < axis.width)
    axis.groupLength = quant.getGroup();
  Operation *source = linear.getInput().getDefiningOp();
  // A product is the gate of attention, if its first factor is attention.
  while (isa_and_present<llm::CastOp, llm::QuantizeOp, llm::HadamardOp, llm::GainOp, llm::MulOp>(
      source))
    source = source->getOperand(0).getDefiningOp();
  if (auto attention = dyn_cast_if_present<llm::AttentionOp>(source)) {
    axis.headDim = attention.getHeadDimAttr().getInt();
    axis.runLength = queriesOfOneKey(attention);
  }
  return axis;
}

/// The type of a matrix's columns from `first` on. A cut inside a block of sub-scales leaves
/// shorter blocks, which repeat their unit.
Type elementFrom(int64_t first, Type element) {
  const auto quant = dyn_cast<llm::QuantType>(element);
  if (!quant || quant.getBlock() == 0)
    return element;
  return llm::QuantType::get(quant.getContext(), quant.getBits(), quant.getGroup(),
                             quant.getScale(), std::gcd(quant.getBlock(), first),
                             quant.getSubBits(), quant.getOffset(), quant.getLevels());
}

bool looksUpTokens(Operation *op) {
  auto lookup = dyn_cast<llm::EmbeddingOp>(op);
  return lookup && lookup.getIds() == op->getBlock()->getArgument(llm::Tokens);
}

SmallVector<SyncPoint> findSyncPoints(Block &step) {
  SmallVector<SyncPoint> points;
  DenseSet<Value> split;
  for (Operation &op : step) {
    const bool readsSplit =
        llvm::any_of(op.getOperands(), [&](Value operand) { return split.contains(operand); });
    auto linear = dyn_cast<llm::LinearOp>(op);
    // Every rank routes, and holds whole experts.
    if (linear && (linear.getRoute() || linear.getRole() == llm::Role::Router))
      continue;
    if (auto combine = dyn_cast<llm::CombineOp>(op)) {
      if (auto route = combine.getRoute().getDefiningOp<llm::RouteOp>())
        points.push_back({&op, {.width = widthOf(route.getScores()), .isOfExperts = true}});
    } else if (looksUpTokens(&op))
      points.push_back(
          {&op, {.width = cast<llm::EmbeddingOp>(op).getTable().getType().getDimSize(0)}});
    else if (readsSplit && linear)
      points.push_back({&op, inputAxisOf(linear)});
    else if (readsSplit && isa<func::ReturnOp>(op))
      points.push_back({&op, {.width = widthOf(op.getOperand(0))}});
    else if (readsSplit || linear)
      split.insert_range(op.getResults());
  }
  return points;
}

const char *nameOfColumns(const SyncPoint &point) {
  if (point.axis.isOfExperts)
    return " experts";
  return isa<llm::LinearOp>(point.op) ? " inputs" : " tokens";
}

LogicalResult checkFit(ArrayRef<SyncPoint> points, int64_t ranks) {
  const auto *tightest = std::ranges::min_element(
      points, {}, [](const SyncPoint &point) { return point.axis.mostRanks(); });
  if (tightest == points.end() || ranks <= tightest->axis.mostRanks())
    return success();
  const Axis &axis = tightest->axis;
  InFlightDiagnostic error = emitError(tightest->op->getLoc());
  if (axis.runLength != 0)
    error << axis.width / axis.headDim << " heads of size " << axis.headDim << " with "
          << axis.width / axis.runLength << " KV heads";
  else
    error << axis.width << nameOfColumns(*tightest);
  if (axis.groupLength > 1)
    error << ", quantized in groups of " << axis.groupLength << ",";
  error << " cannot be split over " << ranks << " ranks; --tensor-parallel can be 1";
  for (int64_t degree = 2; degree <= axis.mostRanks(); ++degree)
    error << (degree == axis.mostRanks() ? " or " : ", ") << degree;
  return error << (axis.groupLength > 1 ? ", and smaller groups may allow more" : "");
}

class Sharder {
public:
  Sharder(int64_t rank, int64_t ranks) : rank(rank), ranks(ranks) {}

  LogicalResult shard(const SyncPoint &point) {
    const shard::Cuts cuts = point.axis.cut(ranks);
    const Span own{.first = cuts[rank], .count = cuts[rank + 1] - cuts[rank]};
    if (auto lookup = dyn_cast<llm::EmbeddingOp>(point.op)) {
      lookup.setFirstId(own.first);
      if (failed(slice(lookup.getTableMutable(), Rows, own)))
        return failure();
    } else if (auto linear = dyn_cast<llm::LinearOp>(point.op)) {
      if (failed(narrow(linear.getInputMutable(), own)) ||
          failed(slice(linear.getWeightMutable(), Columns, own)))
        return failure();
    } else if (auto combine = dyn_cast<llm::CombineOp>(point.op)) {
      if (failed(holdExperts(combine.getRoute().getDefiningOp<llm::RouteOp>(), own)))
        return failure();
    } else {
      return gather(point.op->getOpOperand(0), cuts, own);
    }
    reduce(point.op);
    return success();
  }

private:
  enum Direction : uint8_t { Rows, Columns };

  /// Makes the operand read a part of its weight. A tied table's two users get the same part.
  LogicalResult slice(OpOperand &operand, Direction direction, Span span) {
    auto whole = operand.get().getDefiningOp<llm::WeightOp>();
    if (!whole)
      return operand.getOwner()->emitError("only a weight of the checkpoint can be split");
    Value &part = parts[{whole, direction, span.first, span.count}];
    if (!part) {
      const auto type = cast<RankedTensorType>(whole.getType());
      SmallVector<int64_t> shape(type.getShape());
      (direction == Rows ? shape.front() : shape.back()) = span.count;
      const Type element =
          elementFrom(direction == Columns ? span.first : 0, llm::elementOf(whole));
      OpBuilder builder(whole);
      part = llm::WeightOp::create(
          builder, whole.getLoc(), type.clone(shape, element), whole.getLabel(), whole.getCarried(),
          direction == Rows ? span.first : 0, direction == Columns ? span.first : 0);
    }
    operand.set(part);
    return success();
  }

  /// Leaves all that read the route only these of its experts.
  LogicalResult holdExperts(llm::RouteOp route, Span experts) {
    route.setFirst(experts.first);
    route.setHeld(experts.count);
    route.getResult().setType(
        llm::rowsType(widthOf(route), llm::RouteType::get(route.getContext(), experts.count)));
    const auto keep = [&](OpOperand &weight, Direction direction) {
      const int64_t each =
          cast<ShapedType>(weight.get().getType()).getDimSize(0) / widthOf(route.getScores());
      return slice(weight, direction, {experts.first * each, experts.count * each});
    };
    return success(llvm::all_of(route->getUsers(), [&](Operation *user) {
      if (auto bias = dyn_cast<llm::ExpertBiasOp>(user))
        return succeeded(keep(bias.getBiasMutable(), Columns));
      auto linear = dyn_cast<llm::LinearOp>(user);
      if (linear)
        linear.setExperts(experts.count);
      return !linear || succeeded(keep(linear.getWeightMutable(), Rows));
    }));
  }

  /// Makes the operand hold only these of its columns. The ops that lead to it then compute only
  /// those, back to their linears, or back to a value that every rank needs whole.
  LogicalResult narrow(OpOperand &operand, Span span) {
    Value value = operand.get();
    if (cast<ShapedType>(value.getType()).getRank() == 1)
      return slice(operand, Columns, span);
    Operation *op = value.getDefiningOp();
    if (isa_and_present<llm::PermuteOp>(op))
      return emitError(op->getLoc(),
                       "a weight quantized with act-order cannot be split over ranks, since its "
                       "groups are scattered; a recipe with linear:int4 regroups it");
    if (!op || !value.hasOneUse() || !computesApart(op, span))
      return takeFromWhole(operand, span);

    value.setType(llm::rowsType(span.count, llm::elementOf(value)));
    if (auto linear = dyn_cast<llm::LinearOp>(op))
      return slice(linear.getWeightMutable(), Rows, span);
    if (auto attention = dyn_cast<llm::AttentionOp>(op))
      return narrowHeads(attention, span);
    // The other operands of an op along a row serve every run alike.
    if (isa<llm::AlongRow>(op))
      return narrow(op->getOpOperand(0), span);
    return success(llvm::all_of(op->getOpOperands(),
                                [&](OpOperand &input) { return succeeded(narrow(input, span)); }));
  }

  /// Whether the op can compute these columns of its result without the others.
  static bool computesApart(Operation *op, Span span) {
    const auto isWhole = [&](int64_t run) {
      return span.first % run == 0 && span.count % run == 0;
    };
    if (auto attention = dyn_cast<llm::AttentionOp>(op)) {
      const int64_t run = queriesOfOneKey(attention);
      return isWhole(run) || (isWhole(attention.getHeadDimAttr().getInt()) &&
                              span.first / run == (span.first + span.count - 1) / run);
    }
    // A rank rounds its own part, in blocks that start at its cut.
    if (isa<llm::LinearOp, llm::ValueByValue, llm::QuantizeOp>(op))
      return true;
    auto alongRow = dyn_cast<llm::AlongRow>(op);
    return alongRow && alongRow.getRunLength() < widthOf(op->getResult(0)) &&
           isWhole(alongRow.getRunLength());
  }

  LogicalResult takeFromWhole(OpOperand &operand, Span span) {
    const Value whole = operand.get();
    Operation *op = whole.getDefiningOp();
    OpBuilder builder(operand.getOwner());
    if (op && !llm::elementOf(whole).isF32()) {
      // Only f32 can be sliced, so this reader gets a rounding of its own.
      Operation *rounding = builder.clone(*op);
      rounding->setAttr("label", builder.getStringAttr("part." + labelOf(op)));
      operand.set(rounding->getResult(0));
      return narrow(operand, span);
    }
    if (!llm::elementOf(whole).isF32())
      return emitError(whole.getLoc(), "this value cannot be split over ranks");
    operand.set(llm::SliceOp::create(
        builder, whole.getLoc(), llm::rowsType(span.count, builder.getF32Type()),
        ((op ? labelOf(op) : "argument") + ".part").str(), whole, span.first));
    return success();
  }

  LogicalResult narrowHeads(llm::AttentionOp attention, Span queries) {
    const int64_t headDim = attention.getHeadDimAttr().getInt();
    const int64_t run = queriesOfOneKey(attention);
    const Span keys{.first = queries.first / run * headDim,
                    .count = std::max<int64_t>(queries.count / run, 1) * headDim};
    for (OpOperand &sinks : attention.getSinksMutable())
      if (failed(slice(sinks, Columns, {queries.first / headDim, queries.count / headDim})))
        return failure();
    return success(succeeded(narrow(attention.getQueryMutable(), queries)) &&
                   succeeded(narrow(attention.getKeyMutable(), keys)) &&
                   succeeded(narrow(attention.getValueMutable(), keys)));
  }

  /// The op that adds to a partial sum something that every rank has whole, if one does.
  Operation *additionTo(Value partial, Operation *start) const {
    if (!partial.hasOneUse())
      return nullptr;
    Operation *user = *partial.user_begin();
    if (!isa<llm::AddOp>(user))
      return isa<llm::BiasOp>(user) ? user : nullptr;
    Operation *other = user->getOperand(user->getOperand(0) == partial ? 1 : 0).getDefiningOp();
    const bool isWhole = !other || other->isBeforeInBlock(start) ||
                         (isa<llm::EmbeddingOp>(other) && !looksUpTokens(other));
    return isWhole ? user : nullptr;
  }

  /// Completes the partial sum that `op` yields. What is added to it is added on rank 0 first,
  /// where it fuses with `op` as it does in a single file.
  void reduce(Operation *op) {
    Value partial = op->getResult(0);
    StringRef label = labelOf(op);
    while (Operation *addition = additionTo(partial, op)) {
      label = labelOf(addition);
      if (rank == 0) {
        partial = addition->getResult(0);
      } else {
        addition->getResult(0).replaceAllUsesWith(partial);
        addition->erase();
      }
    }
    OpBuilder builder(op->getContext());
    builder.setInsertionPointAfterValue(partial);
    auto sum = llm::AllReduceOp::create(builder, op->getLoc(), partial.getType(),
                                        (label + ".sum").str(), partial);
    partial.replaceAllUsesExcept(sum, sum);
  }

  LogicalResult gather(OpOperand &returned, const shard::Cuts &cuts, Span own) {
    const Type whole = returned.get().getType();
    if (failed(narrow(returned, own)))
      return failure();
    const Value logits = returned.get();
    OpBuilder builder(returned.getOwner());
    returned.set(
        llm::GatherOp::create(builder, logits.getLoc(), whole, "logits", logits, cuts, rank));
    return success();
  }

  int64_t rank;
  int64_t ranks;
  DenseMap<std::tuple<Operation *, Direction, int64_t, int64_t>, Value> parts;
};

struct Shard : impl::ShardBase<Shard> {
  using ShardBase::ShardBase;

  void runOnOperation() override {
    if (failed(shard(getOperation())))
      signalPassFailure();
  }

  LogicalResult shard(func::FuncOp step) {
    if (rank >= ranks)
      return emitError(step.getLoc())
             << "there is no rank " << rank.getValue() << " among " << ranks.getValue();
    if (ranks == 1 || !step.getBody().hasOneBlock())
      return success();
    for (Operation &op : step.front()) {
      if (isa<llm::Scan>(op))
        return emitError(op.getLoc(), "a recurrent state cannot be split over ranks");
      if (isa<llm::RouteAllOp>(op))
        return emitError(op.getLoc(), "--tensor-parallel cannot split latent attention yet");
      if (isa<llm::UncachedAttentionOp, llm::InputOp>(op) || llm::roleOf(&op) == llm::Role::Readout)
        return emitError(op.getLoc(), "--tensor-parallel cannot split encoders or their heads yet");
    }
    const SmallVector<SyncPoint> points = findSyncPoints(step.front());
    if (failed(checkFit(points, ranks)))
      return failure();
    Sharder sharder(rank, ranks);
    for (const SyncPoint &point : points)
      if (failed(sharder.shard(point)))
        return failure();
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(step.front())))
      if (isOpTriviallyDead(&op))
        op.erase();
    return success();
  }
};

} // namespace
} // namespace ingot
