include "mlir/Pass/PassBase.td"

def HoistRowSelection : Pass<"llm-hoist-row-selection", "::mlir::func::FuncOp"> {
  let summary = "Compute only the rows that reach the logits";
  let description = [{
    Moves `llm.select_rows` up through every op that treats rows apart and whose other rows nobody
    reads. In a prompt, only the last row then takes the last layer's projection and FFN, and all of
    each final layer that reads an earlier one's cache: the queries of such an `llm.attention` become
    those of the wanted rows. Every op keeps its label, and each selected row keeps its value.
  }];
}
