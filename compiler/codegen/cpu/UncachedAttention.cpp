// llm.uncached_attention. A task is one head, for the tiles of 32 queries that start within 32 rows
// of the step.
//
// Each query of a tile has a lane of its own:
//
//     scores[key][query]   = sum over d of keys[key][d] * queries[d][query]
//     results[d][query]    = sum over key of values[key][d] * weights[key][query]
//
// So keys and values are read where the linears left them, one number at a time, and the softmax
// needs no sum across lanes. Only the queries and the results are transposed. A query's arithmetic
// is then the same whatever else the step holds, and however wide a vector is.
#include "compiler/codegen/cpu/UncachedAttention.h"

#include "compiler/codegen/cpu/FloatTile.h"
#include "compiler/codegen/kernels/Math.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

constexpr int64_t TileQueries = 32;
/// The softmax goes on in spans of so many keys, counted from the start of the text, whose scores
/// stay in the first cache.
constexpr int64_t SpanKeys = 128;
/// Vectors of queries at a time. With more, too few registers would be left for keys.
constexpr int64_t MostVectors = 2;
/// Below every score, but finite, so that a query that has seen no key yet gives no NaN.
constexpr double NoScore = -1e38;

/// Of a square of vectors.
SmallVector<Val> transposed(SmallVector<Val> vectors) {
  const auto lanes = std::ssize(vectors);
  const auto everyOther = [&](int64_t first) {
    return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) { return first + 2 * lane; });
  };
  for (int64_t round = 1; round < lanes; round *= 2) {
    SmallVector<Val> next;
    for (const int64_t first : {0, 1})
      for (int64_t pair = 0; pair < lanes; pair += 2)
        next.push_back(vectors[pair].shuffle(vectors[pair + 1], everyOther(first)));
    vectors = next;
  }
  return vectors;
}

/// Some adjacent queries of one head and one text. In scratch memory, a *line* has a float for
/// each.
class QueryTile {
public:
  /// `text` is the row at which the text starts. `first` and `length` are positions within it.
  QueryTile(Kernel &k, llm::UncachedAttentionOp op, int64_t vectors, Val head, Val text, Val first,
            Val length)
      : k(k), op(op), scan(cast<stage::ScanOp>(op->getParentOp())), vectors(vectors),
        lanes(k.target.lanes()), width(vectors * lanes), lineBytes(width * FloatBytes),
        headDim(op.getHeadDimAttr().getInt()), head(head), text(text), first(first), length(length),
        count((length - first).min(width)), queries(k.scratch(headDim * lineBytes)),
        results(k.scratch(headDim * lineBytes)), scores(k.scratch(SpanKeys * lineBytes)),
        largest(k.constant(F32, NoScore, width)), total(k.constant(F32, 0, width)) {}

  void attend() {
    loadQueries();
    const int64_t window = op.getWindowAttr().getInt();
    const Val begin = window != 0 ? (first - (window - 1)).max(0) : k.index(0);
    Val end = length;
    if (op.getMask() == llm::Mask::Causal)
      end = first + count;
    else if (window != 0)
      end = (first + count + (window - 1)).min(length);
    k.loop(0, headDim, 1, [&](Val d) { line(results, d).store(k.constant(F32, 0, width)); });
    k.loop(begin / SpanKeys * SpanKeys, end, SpanKeys, [&](Val span) {
      const Val from = span.max(begin);
      const Val keys = (span + SpanKeys).min(end) - from;
      score(from, keys);
      sumValues(from, keys, weigh(from, keys));
    });
    storeResults();
  }

private:
  Val line(Val lines, const Operand &number) const { return lines + k.index(number) * lineBytes; }

  /// Of this head, or of the one that it shares with others.
  Val headAt(Value rows, Val position) const {
    const int64_t sharers = llm::widthOf(op.getQuery()) / stage::rowsOf(rows).getWidth();
    return k.row(rows, text + position) + head / sharers * (headDim * FloatBytes);
  }

  /// Lanes past the end of the text repeat its last query.
  Val queryAt(Value rows, Val lane) const { return headAt(rows, first + lane.min(count - 1)); }

  /// Calls `body` with the first query and the first column of each square that can be transposed,
  /// and with its size.
  void forEachSquare(Val queryCount,
                     function_ref<void(Val query, Val column, int64_t size)> body) const {
    const int64_t size = std::gcd(headDim, lanes);
    k.loop(0, queryCount, size, [&](Val query) {
      k.loop(0, headDim, size, [&](Val column) { body(query, column, size); });
    });
  }

  void loadQueries() {
    const Value rows = scan.getInputFor(op.getQuery());
    forEachSquare(k.index(width), [&](Val query, Val column, int64_t size) {
      SmallVector<Val> square;
      for (int64_t i = 0; i < size; ++i)
        square.push_back((queryAt(rows, query + i) + column * FloatBytes).load(F32, size));
      for (const auto [d, values] : llvm::enumerate(transposed(square)))
        (line(queries, column + d) + query * FloatBytes)
            .store(values * op.getScale().convertToDouble());
    });
  }

  void storeResults() {
    scores.store(k.constant(F32, 1) / total.get());
    forEachSquare(count, [&](Val query, Val column, int64_t size) {
      const Val inverse = (scores + query * FloatBytes).load(F32, size);
      SmallVector<Val> square;
      for (int64_t d = 0; d < size; ++d)
        square.push_back((line(results, column + d) + query * FloatBytes).load(F32, size) *
                         inverse);
      square = transposed(square);
      // From the last, so that the spare lanes are overwritten.
      for (int64_t i = size - 1; i >= 0; --i)
        (queryAt(scan.getOutput(), query + i) + column * FloatBytes).store(square[i]);
    });
  }

  /// The scalars of a tile of sums that fills at most half of the registers.
  int64_t scalarsPerTile() const { return k.target.registers / 2 / MostVectors; }

  void score(Val from, Val keys) {
    const Value rows = scan.getInputFor(op.getKey());
    const int64_t stride = Kernel::stride(rows);
    const int64_t unroll = std::gcd(headDim, 4);
    const auto scoreTile = [&](Val key, Val target, Val own, int64_t scalars) {
      FloatTile tile(k, scalars, vectors, lanes);
      k.loop(0, headDim, unroll, [&](Val d) {
        for (int64_t n = 0; n < unroll; ++n)
          tile.accumulate(
              [&](int64_t i) {
                return (key + d * FloatBytes + (i * stride + n * FloatBytes)).load(F32);
              },
              [&](int64_t j) {
                return (line(own, d + n) + j * lanes * FloatBytes).load(F32, lanes);
              });
      });
      tile.store(target, lineBytes);
    };
    k.call(nameOf("score_keys", headDim, stride, width),
           {headAt(rows, from), keys, queries, scores}, [&](ArrayRef<Val> in) {
             const int64_t most = scalarsPerTile();
             // The last tile goes back over keys that are scored already, unless there are too few.
             k.when(
                 in[1] < most,
                 [&] {
                   k.loop(0, in[1], 1, [&](Val key) {
                     scoreTile(in[0] + key * stride, line(in[3], key), in[2], 1);
                   });
                 },
                 [&] {
                   k.loop(0, in[1], most, [&](Val next) {
                     const Val key = next.min(in[1] - most);
                     scoreTile(in[0] + key * stride, line(in[3], key), in[2], most);
                   });
                 });
             return Val();
           });
  }

  /// This head's biases, such that those of the key `keys` - 1 - n for the tile start at entry n.
  Val gatherBiases(Val from, Val keys) {
    const int64_t heads = llm::widthOf(op.getQuery()) / headDim;
    const int64_t entries = llm::widthOf(op.getBias()) / heads;
    const Val own = k.address(scan.getInputFor(op.getBias())) + head * (entries * FloatBytes);
    const Val biases = k.scratch((SpanKeys + width) * FloatBytes);
    k.loop(0, keys + width, 1, [&](Val n) {
      const Val entry = (from + keys - 1 - first - n + entries / 2).max(0).min(entries - 1);
      (biases + n * FloatBytes).store((own + entry * FloatBytes).load(F32));
    });
    return biases;
  }

  /// Null if every query sees every key.
  Val isVisible(Val key) {
    const int64_t window = op.getWindowAttr().getInt();
    const bool isCausal = op.getMask() == llm::Mask::Causal;
    if (window == 0 && !isCausal)
      return {};
    const int64_t reach = window != 0 ? window : INT32_MAX;
    const Val age = k.laneNumbers(width) + (first - key).to(I32);
    return (age < reach) & (age > (isCausal ? -1 : -reach));
  }

  /// Turns scores into weights, relative to the largest score so far. Returns the factor that makes
  /// the earlier sums relative to that too.
  Val weigh(Val from, Val keys) {
    const Val before = largest.get();
    const Val biases = op.getBias() ? gatherBiases(from, keys) : Val();
    k.loop(0, keys, 1, [&](Val key) {
      Val own = line(scores, key).load(F32, width);
      if (biases)
        own = own + (biases + (keys - 1 - key) * FloatBytes).load(F32, width);
      const Val visible = isVisible(from + key);
      if (visible)
        own = visible.select(own, -std::numeric_limits<double>::infinity());
      if (biases || visible)
        line(scores, key).store(own);
      largest.set(largest.get().max(own));
    });
    const Val factor = exp(k, before - largest.get());
    total.set(total.get() * factor);
    k.loop(0, keys, 1, [&](Val key) {
      const Val weights = exp(k, line(scores, key).load(F32, width) - largest.get());
      line(scores, key).store(weights);
      total.set(total.get() + weights);
    });
    return factor;
  }

  void sumValues(Val from, Val keys, Val factor) {
    const Value rows = scan.getInputFor(op.getValue());
    const int64_t stride = Kernel::stride(rows);
    const int64_t scalars = std::gcd(headDim, scalarsPerTile());
    k.loop(0, headDim, 1,
           [&](Val d) { line(results, d).store(line(results, d).load(F32, width) * factor); });
    k.call(nameOf("weigh_values", headDim, stride, width),
           {headAt(rows, from), keys, scores, results}, [&](ArrayRef<Val> in) {
             k.loop(0, headDim, scalars, [&](Val d) {
               FloatTile tile(k, scalars, vectors, lanes);
               tile.load(line(in[3], d), lineBytes);
               k.loop(0, in[1], 1, [&](Val key) {
                 const Val values = in[0] + key * stride + d * FloatBytes;
                 tile.accumulate(
                     [&](int64_t i) { return (values + i * FloatBytes).load(F32); },
                     [&](int64_t j) {
                       return (line(in[2], key) + j * lanes * FloatBytes).load(F32, lanes);
                     });
               });
               tile.store(line(in[3], d), lineBytes);
             });
             return Val();
           });
  }

  Kernel &k;
  mutable llm::UncachedAttentionOp op;
  mutable stage::ScanOp scan;
  int64_t vectors;
  int64_t lanes;
  int64_t width;
  int64_t lineBytes;
  int64_t headDim;
  Val head;
  Val text;
  Val first;
  Val length;
  Val count;
  Val queries;
  Val results;
  Val scores;
  Var largest;
  Var total;
};

int64_t headsOf(llm::UncachedAttentionOp op) {
  return llm::widthOf(op) / op.getHeadDimAttr().getInt();
}

/// Of the text that starts at the row `text`. Only its rows have that distance from their position.
Val lengthOf(Kernel &k, Val text, int64_t maxRows) {
  const Var last(text);
  const Val rows = k.rowCount();
  for (auto leap = static_cast<int64_t>(std::bit_floor<uint64_t>(maxRows)); leap > 0; leap /= 2) {
    const Val row = (last.get() + leap).min(rows - 1);
    last.set((row - k.position(row)).equals(text).select(row, last.get()));
  }
  return last.get() + 1 - text;
}

} // namespace

Val countScanTasks(Kernel &k, llm::UncachedAttentionOp op) {
  return k.rowCount().ceilDiv(TileQueries) * headsOf(op);
}

void emitScanTask(Kernel &k, llm::UncachedAttentionOp op, Val task) {
  const int64_t lanes = k.target.lanes();
  const Val firstRow = task / headsOf(op) * TileQueries;
  k.loop(firstRow, (firstRow + TileQueries).min(k.rowCount()), 1, [&](Val row) {
    const Val start = k.position(row);
    k.when((start % TileQueries).equals(0), [&] {
      const Val length = lengthOf(k, row - start, stage::maxRowsOf(op));
      k.loop(start, (start + TileQueries).min(length), MostVectors * lanes, [&](Val first) {
        k.forCount(
            (length - first).ceilDiv(lanes).min(MostVectors), MostVectors, [&](int64_t vectors) {
              QueryTile(k, op, vectors, task % headsOf(op), row - start, first, length).attend();
            });
      });
    });
  });
}

} // namespace ingot::cpu
