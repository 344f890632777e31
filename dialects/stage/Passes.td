include "mlir/Pass/PassBase.td"

def PlaceWeights : Pass<"stage-place-weights", "::mlir::ModuleOp"> {
  let summary = "Give each weight and constant its place in the file";
  let description = [{
    Places them in the order in which a step reads them, with the panels of a gated pair in turn, so
    that every thread reads one sequential stream. A table that only `stage.embed` reads comes last,
    since most of it is never read. The entries of a module share one run of weights, in which a
    tensor that several read in one type lies once. Sets `stage.weight_bytes` on each.
  }];
  let options = [Option<"expertsFirst", "experts-first", "bool", "false",
                        "Place the experts before all else, and set `stage.expert_bytes`">];
}

def PlanMemory : Pass<"stage-plan-memory", "::mlir::func::FuncOp"> {
  let summary = "Give each buffer its place in the arena, and each cache its place in a pool";
  let description = [{
    Two buffers overlap only if no stage lies within the lives of both. Ports, and the
    partials, of which a step touches little, lie past the others, so the memory in use does not
    grow with the vocabulary or the context.

    Caches with the same window share pools. All pools have pages of one size, so that the runtime
    can give any page to any pool; a window with many layers takes several pools for that. Sets
    `stage.arena_bytes`, `stage.cache_block_bytes` and `stage.pool_windows`.
  }];
  let options = [Option<"reservedBytes", "reserved-bytes", "int64_t", "0",
                        "Leave the start of the arena to the kernels">];
}

def LendCaches : Pass<"stage-lend-caches", "::mlir::ModuleOp"> {
  let summary = "Give each borrowed cache the place of its lender's";
  let description = [{
    Comes after `stage-plan-memory`. An entry that borrows gets the pools of the first, and
    `stage.borrows_cache`.
  }];
}
