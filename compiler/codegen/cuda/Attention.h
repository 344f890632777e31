#pragma once

#include "compiler/codegen/cuda/QueryTile.h"

namespace ingot::cuda {

/// What attention with a cache and without one have in common. Rows are counted within the set of
/// the queries, and a `run` is the rows of one sequence there.
class Attention {
public:
  Attention(Kernel &k, mlir::Value query, mlir::Value output, const HeadFormat &format,
            int64_t keyHeads, double scale)
      : k(k), query(query), output(output), format(format),
        heads(stage::rowsOf(query).getWidth() / format.size), group(heads / keyHeads),
        scale(scale) {}
  virtual ~Attention() = default;

  /// Adds the kernel for steps of many rows. A block takes some rows of one sequence, and for each
  /// some query heads of one KV head, so that they all share its loads.
  void emitTiles(int64_t leastRows);

protected:
  /// Both ends rise along a run.
  virtual Range visibleFrom(Val row, Range run) = 0;
  /// The block of the row's sequence that starts where `written` does.
  virtual KeyBlock blockAt(Val row, Range run, Val keyHead, Range written) = 0;
  /// Applies any cap, bias or choice to the scaled scores.
  virtual Val finishScores(Val row, Range run, Val head, Val positions, Val scores) = 0;
  /// What the weighted sum of the values is divided by.
  virtual Val divisor(Val weightSum, Val /*maximum*/, Val /*head*/) { return weightSum; }

  /// A thread's query in one half of a tile.
  struct Query {
    Val row;
    Val head;
    Range visible;
  };
  Val headAt(mlir::Value rows, Val row, Val head) const {
    return k.row(rows, row) + head * (format.size * FloatBytes);
  }
  QueryTile startTile(const TeamShape &shape, llvm::ArrayRef<Query> queries);
  /// Adds the block that starts at this position, as far as it lies before `end`.
  void addBlock(QueryTile &tile, llvm::ArrayRef<Query> queries, Range run, Val position, Val end);
  /// The most query heads of one KV head, up to `most`, into which they divide evenly.
  int64_t headsWithin(int64_t most) const;

  Kernel &k;
  mlir::Value query;
  mlir::Value output;
  HeadFormat format;
  int64_t heads;
  /// The query heads of one KV head.
  int64_t group;
  double scale;
};

} // namespace ingot::cuda
