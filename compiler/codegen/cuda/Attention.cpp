// stage.attend and stage.merge. A block of threads takes one row and some query heads of one KV
// head. In a small step the blocks share out the spans and leave partials; in a large one a block
// takes all the spans of its row.
#include "compiler/codegen/cuda/Kernel.h"
#include "compiler/codegen/cuda/Tuning.h"
#include "compiler/codegen/kernels/Math.h"
#include "runtime/support/Limits.h"

#include <numeric>

using namespace mlir;

namespace ingot::cuda {
namespace {

using stage::CacheLayout;
using stage::PartialsLayout;

constexpr int64_t Span = PartialsLayout::SpanPositions;
constexpr int64_t BlockPositions = CacheLayout::BlockPositions;
constexpr int64_t Threads = 128;
constexpr int64_t MostSharedHeads = 4;
static_assert(limits::MaxGpuHeadSize <= 2 * Threads, "a team must cover a head");
constexpr double Lowest = -std::numeric_limits<float>::max();

struct Range {
  Val begin;
  Val end;
};

/// Of the queries. Here and below, `op` is the attend or the merge.
stage::RowSet setOf(auto op) { return stage::rowsOf(op.getOutput()).getSet(); }

Val rowOfStep(Kernel &k, auto op) {
  return setOf(op) == stage::RowSet::All ? k.firstRow() : k.wantedRow(k.firstRow());
}

Range visibleFrom(Kernel &k, auto op) {
  const int64_t window = op.getWindowAttr().getInt();
  const Val position = k.position(rowOfStep(k, op));
  return {window ? (position - (window - 1)).max(0) : k.index(0), position + 1};
}

Val partialOf(Kernel &k, Value buffer, Val span, Val head) {
  const auto type = cast<stage::PartialsType>(buffer.getType());
  return k.address(buffer) + ((span * k.rowCount() + k.firstRow()) * type.getHeads() + head) *
                                 PartialsLayout(type).partialBytes;
}

/// Softmax over the spans added so far. Scores, weights and sums are vectors with a lane for each
/// of the block's heads.
class Attention {
public:
  Attention(Kernel &k, stage::AttendOp op, int64_t heads)
      : k(k), op(op), cache(op.getCache().getType()), layout(cache), size(cache.getHeadDim()),
        heads(heads), headsBytes(heads * FloatBytes), firstHead(k.blockY() * heads),
        kvHead(firstHead / (op.getPartials().getType().getHeads() / cache.getHeads())),
        row(rowOfStep(k, op)), visible(visibleFrom(k, op)), run(std::gcd(size, valuesPerLoad())),
        team(size / run), teams(std::min(Threads / team, MostTeams)),
        queries(k.shared(size * headsBytes)), scores(k.shared(Span * headsBytes)),
        totals(k.shared(teams * heads * size * FloatBytes)),
        maximum(k.constant(F32, Lowest, heads)), weightSum(k.constant(F32, 0, heads)) {
    for (int64_t head = 0; head < heads; ++head)
      values.emplace_back(k.constant(F32, 0, run));
  }

  Val firstSpan() const { return visible.begin / Span; }
  Val endSpan() const { return visible.end.ceilDiv(Span); }

  void loadQueries() {
    const Val source = k.row(op.getQuery(), k.firstRow()) + firstHead * (size * FloatBytes);
    k.loop(k.thread(), heads * size, Threads, [&](Val i) {
      (queries + i % size * headsBytes + i / size * FloatBytes)
          .store((source + i * FloatBytes).load(F32) * op.getScale().convertToDouble());
    });
    k.barrier();
  }

  void reset() {
    maximum.set(k.constant(F32, Lowest, heads));
    weightSum.set(k.constant(F32, 0, heads));
    for (const Var &value : values)
      value.set(k.constant(F32, 0, run));
  }

  void addSpan(Val span) {
    const Range range{visible.begin.max(span * Span), visible.end.min((span + 1) * Span)};
    scoreKeys(range);
    k.barrier();
    weighScores(range);
    addValues(range);
    k.barrier();
  }

  /// Calls `use` with a head, an index in it, the weighted sum of the values there, the largest
  /// score and the sum of the weights. Each head and index goes to one thread.
  void finish(function_ref<void(Val, Val, Val, Val, Val)> use) {
    const int64_t headBytes = size * FloatBytes;
    k.when(k.thread() < teams * team, [&] {
      for (int64_t head = 0; head < heads; ++head)
        (totals + (k.thread() / team * heads + head) * headBytes +
         k.thread() % team * (run * FloatBytes))
            .store(values[head].get());
    });
    k.barrier();
    for (int64_t head = 0; head < heads; ++head) {
      k.loop(k.thread(), size, Threads, [&](Val i) {
        Val total = k.constant(F32, 0);
        for (int64_t n = 0; n < teams; ++n)
          total = total + (totals + i * FloatBytes + (n * heads + head) * headBytes).load(F32);
        use(firstHead + head, i, total, maximum.get()[head], weightSum.get()[head]);
      });
    }
  }

private:
  static constexpr int64_t MostTeams = 16;

  /// Each takes a register for every head, so int8 values fill only half a load.
  int64_t valuesPerLoad() const { return LoadBytes / std::max<int64_t>(layout.elementBytes, 2); }
  Val scoreAt(Val position) const { return scores + position % Span * headsBytes; }
  Val keysAt(Val position) { return k.cachedHead(op.getCache(), row, position, kvHead); }

  /// A warp takes a block of the cache. A thread loads a run of its positions, in every nth
  /// dimension. Scores outside the range may be anything, and are never read.
  void scoreKeys(Range range) {
    const int64_t positions = valuesPerLoad();
    const int64_t width = BlockPositions / positions;
    const Val lane = k.thread() % WarpSize;
    const Val first = (range.begin / BlockPositions + k.thread() / WarpSize) * BlockPositions;
    k.loop(first, range.end, Threads / WarpSize * BlockPositions, [&](Val block) {
      const Val keys = keysAt(block) + lane % width * (positions * layout.elementBytes);
      SmallVector<Var> sums;
      for (int64_t head = 0; head < heads; ++head)
        sums.emplace_back(k.constant(F32, 0, positions));
      k.loop(lane / width, size, WarpSize / width, [&](Val i) {
        const Val key =
            loadCached(k, keys + i * (BlockPositions * layout.elementBytes), cache, positions);
        const Val query = (queries + i * headsBytes).load(F32, heads);
        for (int64_t head = 0; head < heads; ++head)
          sums[head].set(k.fma(key, query[head], sums[head].get()));
      });
      const auto whole = llvm::map_to_vector(sums, [&](const Var &sum) {
        const Val score = k.acrossWarp(sum.get(), add, width);
        return layout.hasScales ? score * (keysAt(block) + layout.keyScales +
                                           lane % width * (positions * FloatBytes))
                                              .load(F32, positions)
                                : score;
      });
      k.when(lane < width, [&] {
        for (int64_t n = 0; n < positions; ++n)
          (scoreAt(block) + (lane * positions + n) * headsBytes)
              .store(k.pack(llvm::map_to_vector(whole, [&](Val sum) { return sum[n]; })));
      });
    });
  }

  /// Turns the scores into weights, and rescales what earlier spans gave.
  void weighScores(Range range) {
    const Var own(maximum.get());
    k.loop(range.begin + k.thread(), range.end, Threads, [&](Val position) {
      Val score = scoreAt(position).load(F32, heads);
      if (const std::optional<APFloat> cap = op.getSoftcap()) {
        score = softcap(k, score, *cap);
        scoreAt(position).store(score);
      }
      own.set(own.get().max(score));
    });
    const Val largest = k.acrossBlock(own.get(), larger);
    const Var sum(k.constant(F32, 0, heads));
    k.loop(range.begin + k.thread(), range.end, Threads, [&](Val position) {
      const Val weight = exp(k, scoreAt(position).load(F32, heads) - largest);
      scoreAt(position).store(weight);
      sum.set(sum.get() + weight);
    });
    const Val share = exp(k, (maximum.get() - largest).max(-100));
    // The barrier in here also publishes the weights.
    weightSum.set(k.fma(weightSum.get(), share, k.acrossBlock(sum.get(), add)));
    maximum.set(largest);
    for (int64_t head = 0; head < heads; ++head)
      values[head].set(values[head].get() * share[head]);
  }

  /// A team of threads covers a head, and takes every nth position.
  void addValues(Range range) {
    k.when(k.thread() < teams * team, [&] {
      k.loop(range.begin + k.thread() / team, range.end, teams, [&](Val position) {
        const Val index = position % BlockPositions * size + k.thread() % team * run;
        const Val keys = keysAt(position);
        const Val value =
            loadCached(k, keys + layout.keyBytes + index * layout.elementBytes, cache, run);
        Val weight = scoreAt(position).load(F32, heads);
        if (layout.hasScales)
          weight = weight *
                   (keys + layout.valueScales + position % BlockPositions * FloatBytes).load(F32);
        for (int64_t head = 0; head < heads; ++head)
          values[head].set(k.fma(value, weight[head], values[head].get()));
      });
    });
  }

  Kernel &k;
  stage::AttendOp op;
  stage::CacheType cache;
  CacheLayout layout;
  int64_t size;
  int64_t heads;
  int64_t headsBytes;
  Val firstHead;
  Val kvHead;
  Val row;
  Range visible;
  /// How many of a head's values a thread loads at once.
  int64_t run;
  int64_t team;
  int64_t teams;
  /// In shared memory.
  Val queries, scores, totals;
  Var maximum;
  Var weightSum;
  SmallVector<Var> values;
};

void attendToSpans(Kernel &k, stage::AttendOp op, int64_t spanBlocks) {
  const PartialsLayout layout(op.getPartials().getType());
  Attention attention(k, op, 1);
  const Val first = attention.firstSpan() + k.blockZ();
  k.when(first < attention.endSpan(), [&] { attention.loadQueries(); });
  k.loop(first, attention.endSpan(), spanBlocks, [&](Val span) {
    attention.reset();
    attention.addSpan(span);
    attention.finish([&](Val head, Val i, Val total, Val maximum, Val sum) {
      const Val partial = partialOf(k, op.getPartials(), span, head);
      (partial + i * FloatBytes).store(total);
      k.when(i.equals(0), [&] {
        (partial + layout.maximumOffset).store(maximum);
        (partial + layout.sumOffset).store(sum);
      });
    });
  });
}

Val sinksOf(Kernel &k, auto op) { return op.getSinks() ? k.address(op.getSinks()) : Val(); }

} // namespace

void emitKernels(Kernel &k, stage::AttendOp op) {
  const stage::PartialsType type = op.getPartials().getType();
  const int64_t spanBlocks =
      std::min(tuning().spanBlocks, llvm::divideCeilSigned(type.getPositions(), Span));
  k.kernel("few",
           {.set = setOf(op),
            .mostRows = PartialsLayout::MaxRows,
            .blocksY = type.getHeads(),
            .blocksZ = spanBlocks,
            .threads = Threads},
           [&] { attendToSpans(k, op, spanBlocks); });

  const int64_t heads =
      std::gcd(type.getHeads() / op.getCache().getType().getHeads(), MostSharedHeads);
  const Launch many{.set = setOf(op),
                    .leastRows = PartialsLayout::MaxRows + 1,
                    .blocksY = type.getHeads() / heads,
                    .threads = Threads};
  k.kernel("many", many, [&] {
    Attention attention(k, op, heads);
    attention.loadQueries();
    k.loop(attention.firstSpan(), attention.endSpan(), 1,
           [&](Val span) { attention.addSpan(span); });
    attention.finish([&](Val head, Val i, Val total, Val maximum, Val sum) {
      (k.row(op.getOutput(), k.firstRow()) + (head * type.getHeadDim() + i) * FloatBytes)
          .store(total / withSink(k, sum, maximum, sinksOf(k, op), head));
    });
  });
}

void emitKernels(Kernel &k, stage::MergeOp op) {
  const stage::PartialsType type = op.getPartials().getType();
  const PartialsLayout layout(type);
  const int64_t size = type.getHeadDim();
  const int64_t width = type.getHeads() * size;
  const Launch launch{.set = setOf(op),
                      .mostRows = PartialsLayout::MaxRows,
                      .blocksY = llvm::divideCeilSigned(width, Threads),
                      .threads = Threads};
  k.kernel("", launch, [&] {
    const Val column = k.blockY() * Threads + k.thread();
    k.when(column < width, [&] {
      const Range visible = visibleFrom(k, op);
      const auto forEachPartial = [&](function_ref<void(Val, Val)> use) {
        k.loop(visible.begin / Span, visible.end.ceilDiv(Span), 1, [&](Val span) {
          const Val partial = partialOf(k, op.getPartials(), span, column / size);
          use(partial, (partial + layout.maximumOffset).load(F32));
        });
      };
      const Var largest(k.constant(F32, Lowest));
      forEachPartial([&](Val, Val maximum) { largest.set(largest.get().max(maximum)); });
      const Var total(k.constant(F32, 0));
      const Var sum(k.constant(F32, 0));
      forEachPartial([&](Val partial, Val maximum) {
        const Val share = exp(k, maximum - largest.get());
        total.set(k.fma((partial + column % size * FloatBytes).load(F32), share, total.get()));
        sum.set(k.fma((partial + layout.sumOffset).load(F32), share, sum.get()));
      });
      (k.row(op.getOutput(), k.firstRow()) + column * FloatBytes)
          .store(total.get() /
                 withSink(k, sum.get(), largest.get(), sinksOf(k, op), column / size));
    });
  });
}

} // namespace ingot::cuda
