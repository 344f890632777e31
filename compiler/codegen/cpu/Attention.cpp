// stage.attend and stage.merge. A task is one KV head, and either one span for all the rows of a
// small step or all the spans for some rows of a large one. Where that leaves workers idle, the
// queries of such a task are cut into several.
#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/cpu/SpanAttention.h"
#include "compiler/codegen/kernels/Choice.h"
#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PartialsLayout;

constexpr int64_t Span = PartialsLayout::SpanPositions;
constexpr int64_t RowsPerTask = PartialsLayout::MaxRows;
constexpr int64_t Block = stage::CacheLayout::BlockPositions;
/// Of a bit for each position of a span.
constexpr int64_t MaskBytes = Span / 8;
/// Merging this many values takes about as long as a barrier.
constexpr int64_t MergedPerTask = 4096;
/// Fewer queries than this make poor use of each key that they load.
constexpr int64_t LeastSharingQueries = 8;

/// The rows that have queries: all of the step's, or the wanted ones. `op` is the attend or the
/// merge.
class QueryRows {
public:
  QueryRows(Kernel &k, auto op)
      : set(stage::rowsOf(op.getOutput()).getSet()), k(k), window(op.getWindowAttr().getInt()),
        looksAhead(op.getLooksAhead()) {
    const Var last(k.index(0));
    k.loop(0, storesPartials().select(count(), 0), 1,
           [&](Val row) { last.set(last.get().max(lastVisible(row))); });
    spans = last.get() / Span + 1;
  }

  Val count() const { return k.rowCount(set); }
  Val storesPartials() const { return count() < PartialsLayout::MaxRows + 1; }
  /// Of the longest sequence, in a step that stores partials.
  Val spanCount() const { return spans; }
  Val sequence(Val row) const { return k.sequence(k.rowOfStep(set, row)); }

  Range visibleFrom(Val row) const {
    const Val own = position(row);
    return {window ? (own - (window - 1)).max(0) : k.index(0),
            (looksAhead ? lastVisible(row) : own) + 1};
  }

  const stage::RowSet set;

private:
  Val position(Val row) const { return k.position(k.rowOfStep(set, row)); }
  Val lastVisible(Val row) const {
    return looksAhead ? k.lastVisible(k.rowOfStep(set, row)) : position(row);
  }

  Kernel &k;
  int64_t window;
  bool looksAhead;
  Val spans;
};

Range withinSpan(Range range, Val span) {
  return {range.begin.max(span * Span), range.end.min((span + 1) * Span)};
}

/// The arithmetic on partials, which is the same whichever stage does it.
class Partials {
public:
  Partials(Kernel &k, auto op, const QueryRows &rows)
      : k(k), rows(rows), buffer(op.getPartials()), type(op.getPartials().getType()), layout(type) {
  }

  Val stored(Val span, Val row, Val head) const {
    return k.address(buffer) +
           ((span * rows.count() + row) * type.getHeads() + head) * layout.partialBytes;
  }

  void setWeights(Val partial, Val maximum, Val sum) const {
    (partial + layout.maximumOffset).store(maximum);
    (partial + layout.sumOffset).store(sum);
  }

  void copy(Val partial, Val target) const {
    target.store(partial.load(F32, layout.partialBytes / FloatBytes));
  }

  void merge(Val partial, Val total) const {
    const Val own = (total + layout.maximumOffset).load(F32);
    const Val other = (partial + layout.maximumOffset).load(F32);
    const Val maximum = own.max(other);
    const Val ownShare = exp(k, own - maximum);
    const Val otherShare = exp(k, other - maximum);
    const auto mix = [&](int64_t offset, int64_t lanes) {
      return k.fma((partial + offset).load(F32, lanes), otherShare,
                   (total + offset).load(F32, lanes) * ownShare);
    };
    total.store(mix(0, type.getHeadDim()));
    setWeights(total, maximum, mix(layout.sumOffset, 0));
  }

  /// The first span that a query sees starts its total, and each later one is merged into it.
  void add(Val partial, Val total, Val span, Range visible) const {
    k.when(
        span.equals(visible.begin / Span), [&] { copy(partial, total); },
        [&] { merge(partial, total); });
  }

  /// `op` is the attend or the merge.
  void finish(auto op, Val total, Val row, Val head) const {
    const Val sum =
        withSink(k, (total + layout.sumOffset).load(F32), (total + layout.maximumOffset).load(F32),
                 op.getSinks() ? k.address(op.getSinks()) : Val(), head);
    const Val inverse = k.constant(F32, 1) / sum;
    (k.row(op.getOutput(), row) + head * (type.getHeadDim() * FloatBytes))
        .store(total.load(F32, type.getHeadDim()) * inverse);
  }

  int64_t bytes() const { return layout.partialBytes; }

private:
  Kernel &k;
  const QueryRows &rows;
  Value buffer;
  stage::PartialsType type;
  PartialsLayout layout;
};

int64_t groupOf(stage::AttendOp op) {
  return op.getPartials().getType().getHeads() / op.getCache().getType().getHeads();
}

/// Adjacent queries of one sequence and one KV head. Queries are numbered by row and then by head,
/// and share each key and value that a tile of them loads.
class QueryRun {
public:
  QueryRun(Kernel &k, stage::AttendOp op, const QueryRows &rows, Val kvHead, Range numbers)
      : k(k), op(op), rows(rows), partials(k, op, rows), cache(op.getCache().getType()),
        group(groupOf(op)), headBytes(cache.getHeadDim() * FloatBytes),
        tile(FloatTile::mostScalars(k.target)), kvHead(kvHead), firstQuery(numbers.begin),
        count(numbers.end - numbers.begin),
        head{cache, Kernel::stride(op.getCache()), k.blockTable(rows.sequence(firstQuery / group)),
             k.address(op.getCache()) + kvHead * stage::CacheLayout(cache).headBytes,
             cache.getLatent()
                 ? k.scratch(Span * cache.getHeadDim() * stage::CacheLayout(cache).elementBytes)
                 : Val()},
        queries(k.scratch(RowsPerTask * group * headBytes)),
        totals(k.scratch(RowsPerTask * group * partials.bytes())),
        scores(k.scratch(tile * ScoreBytes)), results(k.scratch(tile * partials.bytes())),
        masks(op.getChosen() ? k.scratch(RowsPerTask * MaskBytes) : Val()) {}

  /// Attends to one span if the step stores partials, and otherwise to all.
  void attend(Val onlySpan) {
    k.loop(0, count, 1, [&](Val query) {
      const Val source = k.row(op.getQuery(), rowOf(query)) + headOf(query) * headBytes;
      (queries + query * headBytes)
          .store(source.load(F32, cache.getHeadDim()) * op.getScale().convertToDouble());
    });
    const Val isSplit = rows.storesPartials();
    const Val horizon = visibleTo(count - 1).end;
    k.loop(isSplit.select(onlySpan, visibleTo(k.index(0)).begin / Span),
           isSplit.select(onlySpan + 1, horizon.ceilDiv(Span)), 1, [&](Val span) {
             if (const Range seen{visibleTo(k.index(0)).begin, horizon}; cache.getLatent())
               unpackValues(k, head, withinSpan(seen, span));
             if (masks)
               findChosen(span);
             k.loop(0, count, tile, [&](Val first) { attendTile(span, first, horizon); });
           });
    k.loop(0, isSplit.select(0, count), 1, [&](Val query) {
      partials.finish(op, totals + query * partials.bytes(), rowOf(query), headOf(query));
    });
  }

private:
  Val rowOf(Val query) const { return (firstQuery + query) / group; }
  Val headOf(Val query) const { return kvHead * group + (firstQuery + query) % group; }
  Range visibleTo(Val query) const { return rows.visibleFrom(rowOf(query)); }

  Val masksOf(Val row) const { return masks + (row - firstQuery / group) * MaskBytes; }

  void findChosen(Val span) {
    const int64_t width = stage::rowsOf(op.getChosen()).getWidth();
    k.loop(firstQuery / group, rowOf(count - 1) + 1, 1, [&](Val row) {
      k.loop(0, Span, Block, [&](Val offset) {
        (masksOf(row) + offset / 8)
            .store(chosenPositions(k, k.row(op.getChosen(), row), width, op.getGroupAttr().getInt(),
                                   span * Span + offset, Block));
      });
    });
  }

  /// A bit for each block in which any of these queries has chosen something.
  Val chosenBlocks(Val first, Val last) {
    const Var any(k.constant(I32, 0, Span / Block));
    k.loop(rowOf(first), rowOf(last) + 1, 1,
           [&](Val row) { any.set(any.get() | masksOf(row).load(I32, Span / Block)); });
    const Val bits = k.constant(I32, 1, Span / Block) << k.laneNumbers(Span / Block);
    return any.get().equals(0).select(0, bits).sum();
  }

  void attendTile(Val span, Val first, Val horizon) {
    const Val size = (count - first).min(tile);
    Range range = withinSpan({visibleTo(first).begin, visibleTo(first + size - 1).end}, span);
    if (masks)
      range.blocks = chosenBlocks(first, first + size - 1);
    k.when(range.begin < range.end, [&] {
      k.forCount(size, tile, [&](int64_t n) {
        scoreKeys(k, head, range, queries + first * headBytes, n, scores);
      });
      k.loop(0, size, 1, [&](Val i) {
        if (const std::optional<APFloat> cap = op.getSoftcap())
          capScores(k, range, scores + i * ScoreBytes, *cap);
        if (masks)
          hideScores(k, range, masksOf(rowOf(first + i)), scores + i * ScoreBytes);
        const auto [maximum, sum] =
            weighScores(k, range, visibleTo(first + i), scores + i * ScoreBytes);
        partials.setWeights(results + i * partials.bytes(), maximum, sum);
      });
      k.forCount(size, tile, [&](int64_t n) {
        sumValues(k, head, range, horizon, scores, n, results, partials.bytes());
      });
      k.loop(0, size, 1, [&](Val i) { deliver(span, first + i, results + i * partials.bytes()); });
    });
  }

  void deliver(Val span, Val query, Val partial) {
    const Range visible = visibleTo(query);
    const Range seen = withinSpan(visible, span);
    k.when(seen.begin < seen.end, [&] {
      k.when(
          rows.storesPartials(),
          [&] { partials.copy(partial, partials.stored(span, rowOf(query), headOf(query))); },
          [&] { partials.add(partial, totals + query * partials.bytes(), span, visible); });
    });
  }

  Kernel &k;
  stage::AttendOp op;
  const QueryRows &rows;
  Partials partials;
  stage::CacheType cache;
  int64_t group;
  int64_t headBytes;
  int64_t tile;
  Val kvHead;
  Val firstQuery;
  Val count;
  CachedHead head;
  Val queries;
  Val totals;
  Val scores;
  Val results;
  /// Only in sparse attention: for each row, the positions of the current span that it has chosen.
  Val masks;
};

/// A KV head has `parts`, which are spans or blocks of rows, and each of those is cut into
/// `pieces`.
struct Cut {
  Cut(Kernel &k, stage::AttendOp op, const QueryRows &rows)
      : parts(rows.storesPartials().select(rows.spanCount(), rows.count().ceilDiv(RowsPerTask))) {
    const Val workers = k.workers();
    const Val whole = parts * op.getCache().getType().getHeads();
    const Val queries = rows.count().min(RowsPerTask) * groupOf(op);
    // First every worker gets a task. Then, since tasks differ in length, each gets a few.
    const Var count(k.index(1));
    k.loop(0, llvm::Log2_64(RowsPerTask * groupOf(op)), 1, [&](Val) {
      const Val tasks = whole * count.get();
      const Val doubled = count.get() * 2;
      const Val isNeeded = (tasks < workers) & (queries > doubled - 1);
      const Val isCheap = (tasks < workers * 4) & (queries > doubled * LeastSharingQueries - 1);
      count.set((isNeeded | isCheap).select(doubled, count.get()));
    });
    pieces = count.get();
    tasks = whole * pieces;
  }

  Val parts;
  Val pieces;
  Val tasks;
};

Val countMerges(Kernel &k, stage::MergeOp op, const QueryRows &rows) {
  const stage::PartialsType type = op.getPartials().getType();
  const Val queries = rows.count() * type.getHeads();
  const Val values = queries * rows.spanCount() * type.getHeadDim();
  return rows.storesPartials().select(values.ceilDiv(MergedPerTask).min(queries), k.index(0));
}

} // namespace

Val countTasks(Kernel &k, stage::AttendOp op) { return Cut(k, op, {k, op}).tasks; }

void emitTasks(Kernel &k, stage::AttendOp op, Val begin, Val end) {
  const QueryRows rows(k, op);
  const Cut cut(k, op, rows);
  const int64_t group = groupOf(op);
  k.loop(begin, end, 1, [&](Val task) {
    const Val kvHead = task / cut.pieces / cut.parts;
    const Val part = task / cut.pieces % cut.parts;
    const Val firstRow = rows.storesPartials().select(0, part * RowsPerTask);
    const Val queries = (rows.count() - firstRow).min(RowsPerTask) * group;
    const auto startOf = [&](Val piece) { return firstRow * group + piece * queries / cut.pieces; };
    const Range own{startOf(task % cut.pieces), startOf(task % cut.pieces + 1)};
    k.when(own.begin < own.end, [&] {
      k.forEachRun(rows.set, own.begin / group, own.end.ceilDiv(group), [&](Val first, Val last) {
        QueryRun(k, op, rows, kvHead, {own.begin.max(first * group), own.end.min(last * group)})
            .attend(part);
      });
    });
  });
}

Val countTasks(Kernel &k, stage::MergeOp op) { return countMerges(k, op, {k, op}); }

void emitTasks(Kernel &k, stage::MergeOp op, Val begin, Val end) {
  const QueryRows rows(k, op);
  const Partials partials(k, op, rows);
  const int64_t heads = op.getPartials().getType().getHeads();
  const Val queries = rows.count() * heads;
  const Val tasks = countMerges(k, op, rows).max(1);
  const Val total = k.scratch(partials.bytes());
  k.loop(begin * queries / tasks, end * queries / tasks, 1, [&](Val query) {
    const Val row = query / heads;
    const Range visible = rows.visibleFrom(row);
    k.loop(visible.begin / Span, visible.end.ceilDiv(Span), 1, [&](Val span) {
      partials.add(partials.stored(span, row, query % heads), total, span, visible);
    });
    partials.finish(op, total, row, query % heads);
  });
}

} // namespace ingot::cpu
