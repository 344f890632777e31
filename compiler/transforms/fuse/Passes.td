include "mlir/Pass/PassBase.td"

def Fuse : Pass<"llm-fuse", "::mlir::func::FuncOp"> {
  let summary = "Fuse the `llm` ops of a step into stages";
  let description = [{
    Lookups, linears, attention, scans and collectives each start a stage. Linears that share an input
    become one `stage.matmul`, with what follows them value by value. Every other op lands in a
    `stage.rows`, with its neighbours, when a stage first needs its result; so any legal step has
    stages. No rounding is added, moved or dropped, and every buffer bears the label of the op whose
    result it holds.
  }];
  let dependentDialects = ["::ingot::stage::StageDialect"];
  let options = [Option<"contextLength", "context-length", "int64_t", "2048",
                        "The most positions that a sequence can have">];
}
