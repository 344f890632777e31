#pragma once

#include "compiler/codegen/cuda/Instructions.h"

namespace ingot::cuda {

/// How the keys and values of a head lie in memory.
struct HeadFormat {
  int64_t size;
  /// I8, F16 or F32.
  Element element;
  /// Whether each column has its positions side by side. Otherwise each position has its columns.
  bool keysByColumn;
  bool valuesByColumn;
  /// From one column, or position, to the next.
  int64_t keyStride;
  int64_t valueStride;
};

/// The keys and values of 32 positions.
struct KeyBlock {
  static constexpr int64_t Positions = stage::CacheLayout::BlockPositions;

  /// The first position, and the end of those that have been written. Later ones may hold NaN, or
  /// lie outside the memory.
  Range written;
  Val keys;
  Val values;
  /// Only for int8.
  Val keyScales;
  Val valueScales;
};

/// A *team* of warps takes 8 or 16 queries, and each of its warps some columns of the head.
struct TeamShape {
  /// A warp takes at most `mostColumns`.
  TeamShape(const HeadFormat &head, int64_t queries, int64_t mostColumns);

  /// A thread has one query from each half of the tile, or from the first alone.
  int64_t halves;
  int64_t warps;
  int64_t columns;
};

/// Flash attention for one team, on tensor cores, with all that it keeps in registers.
///
/// Keys and values of f16 go in as they are, and others as TF32. Either type has only 11 bits, so
/// each f32 factor is split into a high and a low part, whose products are added. The result is
/// then as good as one in f32. With 8 queries, the low parts fill the other half of the tile.
///
/// The thread in group g has the query g of each half. As member m it has the scores of the
/// positions 8m to 8m + 7 of a block, which are just what it must supply to weigh the values.
class QueryTile {
public:
  /// Gives the scores of a half's query for some positions, as i32, what the softmax is to take:
  /// minus infinity where it does not see them.
  using Adjust = llvm::function_ref<Val(int64_t half, Val positions, Val scores)>;

  /// `queries` has an address for each half.
  QueryTile(Kernel &k, const HeadFormat &head, const TeamShape &shape, llvm::ArrayRef<Val> queries,
            double scale);

  /// In a team of several warps this has barriers, so the whole block must take part.
  void add(const KeyBlock &block, Adjust adjust);

  /// Of the scores so far, and of the weights relative to that.
  Val maximum(int64_t half) const { return maxima[half].get(); }
  Val weightSum(int64_t half);
  /// Calls `use` with the thread's weighted sums of values, a vector of columns at a time.
  void forEachTotal(int64_t half, llvm::function_ref<void(Val column, Val totals)> use);

private:
  /// A thread's quarter of 16 terms, as words for `multiplyTiles`. `low` is null if `high` is
  /// exact.
  struct Split {
    Val high;
    Val low;
  };
  using Left = llvm::SmallVector<Split, 2>;

  Split split(Val floats);
  Split fromStored(Val stored);
  void multiply(const Left &left, const Split &right, Val &large, Val &small);
  Val resultOf(Val sums, int64_t half, int64_t place) const;

  Val load(Val line, Val first, int64_t count);
  Val columnOf(int64_t step, int64_t term);
  void loadQueries(llvm::ArrayRef<Val> addresses, double scale);
  llvm::SmallVector<Val> score(const KeyBlock &block);
  void addAcrossTeam(llvm::MutableArrayRef<Val> scores);
  void addValues(const KeyBlock &block, llvm::ArrayRef<Val> weights);

  Kernel &k;
  const HeadFormat &head;
  const TeamShape &shape;
  Factor factor;
  int64_t elementBytes;
  /// The adjacent columns of the values that a thread takes.
  int64_t run;
  Val firstColumn;
  /// For each 16 columns.
  llvm::SmallVector<Left> queries;
  llvm::SmallVector<Val, 2> scoreFactors;
  llvm::SmallVector<Var, 2> maxima;
  /// Of the thread's own positions.
  llvm::SmallVector<Var, 2> weightSums;
  /// A tile for each 8 columns.
  llvm::SmallVector<Var> totals;
};

} // namespace ingot::cuda
