#pragma once

#include "compiler/codegen/cpu/Kernel.h"

namespace ingot::cpu {

/// Takes a tile through a panel, and fetches the weights to come at the pace of its work.
///
/// A panel that is read once, as in decoding, is fetched just ahead of its use. Some cores draw
/// more from memory with two streams than with one, and there the two halves of a large panel take
/// turns. That order depends on the matrix and the target alone, so every tile sums alike.
///
/// If a panel is read in several passes, each pass fetches an equal share of the next panel.
class PanelWalk {
public:
  using Body = llvm::function_ref<void(Val address, Val firstColumn, int64_t length)>;

  /// `run` is the columns that a tile takes at a time.
  PanelWalk(Kernel &k, const stage::PanelLayout &layout, int64_t run, Val panel, Val firstPass,
            Val passes);
  /// Fetches nothing.
  PanelWalk(Kernel &k, const stage::PanelLayout &layout, int64_t run, Val panel);

  // As the functions of PanelReader.h.
  void forEachBlock(Body body) const;
  void forEachRun(Val block, int64_t length, Body body) const;

private:
  void prefetch(Val place) const;

  Kernel &k;
  const stage::PanelLayout &layout;
  int64_t run;
  int64_t runBytes;
  int64_t split;
  Val panel;
  Val passes;
  Val share;
  std::optional<Var> cursor;
};

/// Fetches `bytes` from the address in `cursor`, which it advances.
void fetchShare(Kernel &k, const Var &cursor, Val bytes);

} // namespace ingot::cpu
