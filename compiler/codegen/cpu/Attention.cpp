// stage.attend and stage.merge. A task is one KV head, and either one span for all the rows of a
// small step or all the spans for some rows of a large one.
#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/cpu/SpanAttention.h"
#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

using stage::PartialsLayout;

constexpr int64_t Span = PartialsLayout::SpanPositions;
constexpr int64_t RowsPerTask = PartialsLayout::MaxRows;
/// Merging this many partials takes about as long as a barrier.
constexpr int64_t PartialsPerTask = 64;

/// The rows that have queries: all of the step's, or the wanted ones. `op` is the attend or the
/// merge.
class QueryRows {
public:
  QueryRows(Kernel &k, auto op)
      : set(stage::rowsOf(op.getOutput()).getSet()), k(k), window(op.getWindowAttr().getInt()) {}

  Val count() const { return k.rowCount(set); }
  Val storesPartials() const { return count() < PartialsLayout::MaxRows + 1; }
  Val sequence(Val row) const { return k.sequence(k.rowOfStep(set, row)); }

  /// Of the longest sequence of the step.
  Val spanCount() const {
    const Var last(k.index(0));
    k.loop(0, count(), 1, [&](Val row) { last.set(last.get().max(position(row))); });
    return last.get() / Span + 1;
  }

  Range visibleFrom(Val row) const {
    const Val own = position(row);
    return {window ? (own - (window - 1)).max(0) : k.index(0), own + 1};
  }

  const stage::RowSet set;

private:
  Val position(Val row) const { return k.position(k.rowOfStep(set, row)); }

  Kernel &k;
  int64_t window;
};

Range withinSpan(Range range, Val span) {
  return {range.begin.max(span * Span), range.end.min((span + 1) * Span)};
}

/// The arithmetic on partials, which is the same whichever stage does it.
class Partials {
public:
  Partials(Kernel &k, auto op)
      : k(k), rows(k, op), buffer(op.getPartials()), type(op.getPartials().getType()),
        layout(type) {}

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
  QueryRows rows;
  Value buffer;
  stage::PartialsType type;
  PartialsLayout layout;
};

/// Adjacent rows of one sequence, and the query heads of one KV head. Queries are numbered by row
/// and then by head, and share each key and value that a tile of them loads.
class QueryRun {
public:
  QueryRun(Kernel &k, stage::AttendOp op, Val kvHead, Val firstRow, Val endRow)
      : k(k), op(op), rows(k, op), partials(k, op), cache(op.getCache().getType()),
        group(op.getPartials().getType().getHeads() / cache.getHeads()),
        headBytes(cache.getHeadDim() * FloatBytes), tile(FloatTile::mostScalars(k.target)),
        kvHead(kvHead), firstRow(firstRow), count((endRow - firstRow) * group),
        head{cache, Kernel::stride(op.getCache()), k.blockTable(rows.sequence(firstRow)),
             k.address(op.getCache()) + kvHead * stage::CacheLayout(cache).headBytes},
        queries(k.scratch(RowsPerTask * group * headBytes)),
        totals(k.scratch(RowsPerTask * group * partials.bytes())),
        scores(k.scratch(tile * ScoreBytes)), results(k.scratch(tile * partials.bytes())) {}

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
             k.loop(0, count, tile, [&](Val first) { attendTile(span, first, horizon); });
           });
    k.loop(0, isSplit.select(0, count), 1, [&](Val query) {
      partials.finish(op, totals + query * partials.bytes(), rowOf(query), headOf(query));
    });
  }

private:
  Val rowOf(Val query) const { return firstRow + query / group; }
  Val headOf(Val query) const { return kvHead * group + query % group; }
  Range visibleTo(Val query) const { return rows.visibleFrom(rowOf(query)); }

  void attendTile(Val span, Val first, Val horizon) {
    const Val size = (count - first).min(tile);
    const Range range = withinSpan({visibleTo(first).begin, visibleTo(first + size - 1).end}, span);
    k.when(range.begin < range.end, [&] {
      k.forCount(size, tile, [&](int64_t n) {
        scoreKeys(k, head, range, queries + first * headBytes, n, scores);
      });
      k.loop(0, size, 1, [&](Val i) {
        if (const std::optional<APFloat> cap = op.getSoftcap())
          capScores(k, range, scores + i * ScoreBytes, *cap);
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
  QueryRows rows;
  Partials partials;
  stage::CacheType cache;
  int64_t group;
  int64_t headBytes;
  int64_t tile;
  Val kvHead;
  Val firstRow;
  Val count;
  CachedHead head;
  Val queries;
  Val totals;
  Val scores;
  Val results;
};

Val tasksPerHead(Kernel &k, const QueryRows &rows) {
  const Var tasks(rows.count().ceilDiv(RowsPerTask));
  k.when(rows.storesPartials(), [&] { tasks.set(rows.spanCount()); });
  return tasks.get();
}

} // namespace

Val countTasks(Kernel &k, stage::AttendOp op) {
  return tasksPerHead(k, {k, op}) * op.getCache().getType().getHeads();
}

void emitTask(Kernel &k, stage::AttendOp op, Val task) {
  const QueryRows rows(k, op);
  const Val perHead = tasksPerHead(k, rows);
  const Val part = task % perHead;
  const Val firstRow = rows.storesPartials().select(0, part * RowsPerTask);
  const Val endRow = (firstRow + RowsPerTask).min(rows.count());
  k.forEachRun(rows.set, firstRow, endRow, [&](Val first, Val end) {
    QueryRun(k, op, task / perHead, first, end).attend(part);
  });
}

Val countTasks(Kernel &k, stage::MergeOp op) {
  const QueryRows rows(k, op);
  const Var tasks(k.index(0));
  k.when(rows.storesPartials(), [&] {
    const Val queries = rows.count() * op.getPartials().getType().getHeads();
    tasks.set((queries * rows.spanCount()).ceilDiv(PartialsPerTask).min(queries));
  });
  return tasks.get();
}

void emitTask(Kernel &k, stage::MergeOp op, Val task) {
  const QueryRows rows(k, op);
  const Partials partials(k, op);
  const int64_t heads = op.getPartials().getType().getHeads();
  const Val queries = rows.count() * heads;
  const Val tasks = countTasks(k, op);
  const Val total = k.scratch(partials.bytes());
  k.loop(task * queries / tasks, (task + 1) * queries / tasks, 1, [&](Val query) {
    const Val row = query / heads;
    const Range visible = rows.visibleFrom(row);
    k.loop(visible.begin / Span, visible.end.ceilDiv(Span), 1, [&](Val span) {
      partials.add(partials.stored(span, row, query % heads), total, span, visible);
    });
    partials.finish(op, total, row, query % heads);
  });
}

} // namespace ingot::cpu
