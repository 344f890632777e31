#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// Whether the two halves of a panel are summed apart, and then added.
///
/// Some cores draw more from memory with two streams than with one, and there the halves of a large
/// panel take turns. Others read one half after the other. With sums of their own, both ways give
/// the same bits.
bool hasHalves(const stage::PanelLayout &layout);

/// Takes a tile through a panel, and fetches the weights to come at the pace of its work.
///
/// A panel that is read once, as in decoding, is fetched just ahead of its use. If it is read in
/// several passes, each pass fetches an equal share of the next panel.
class PanelWalk {
public:
  using Body = llvm::function_ref<void(Val address, Val firstColumn, int64_t length)>;

  /// `run` is the columns that a tile takes at a time.
  PanelWalk(Kernel &k, const stage::PanelLayout &layout, int64_t run, Val panel, Val firstPass,
            Val passes);
  /// Fetches nothing.
  PanelWalk(Kernel &k, const stage::PanelLayout &layout, int64_t run, Val panel);

  /// Where the half that is being read has its sums, given where the first half has them.
  Val sumsOfHalf(Val sums) const { return split ? sums + halfOffset.get() : sums; }
  /// Emits what a tile must do when `sumsOfHalf` has changed.
  std::function<void()> onOtherHalf;

  // As the functions of PanelReader.h.
  void forEachBlock(Body body) const;
  void forEachRun(Val block, int64_t length, Body body) const;

private:
  bool canReadTwoStreams() const { return split && cursor && k.target.readsTwoStreams(); }
  void loopInHalves(int64_t turns, llvm::function_ref<void(Val)> body) const;
  void prefetch(Val place) const;

  Kernel &k;
  const stage::PanelLayout &layout;
  int64_t run;
  int64_t runBytes;
  int64_t split;
  Var halfOffset;
  Val panel;
  Val passes;
  Val share;
  std::optional<Var> cursor;
};

/// Fetches `bytes` from the address in `cursor`, which it advances.
void fetchShare(Kernel &k, const Var &cursor, Val bytes);

} // namespace ingot::cpu
