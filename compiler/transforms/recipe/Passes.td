include "mlir/Pass/PassBase.td"

class RecipePass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let options = [Option<"recipe", "recipe", "std::string", "", "As for --quantize, in JSON">];
}

def PrecisionPass : RecipePass<"llm-precision"> {
  let summary = "Give float matrices their type, and make each rounding an op";
  let description = [{
    Needs entries as they were imported, all in f32, and fails if a pattern of the recipe matches
    none of their ops. Float matrices take their op's `params` type, if it has one. With a 16-bit
    `compute` type, a linear reads an `llm.cast` that it shares with the other linears of that value
    and type. Keys and values are cast to the `kv_cache` type, and the logits to the `output` type.
    Vectors, ids and positions stay as they are; so do quantized matrices, unless `except` or an
    override gives them a float type.
  }];
}

def QuantizePass : RecipePass<"llm-quantize"> {
  let summary = "Give matrices quantized types, and their linears int8 activations";
  let description = [{
    Runs after `llm-precision`. Each op that the recipe claims reads a weight of the new type, which
    is never `carried` and needs no `llm.permute`. Ops that end with the same type still share their
    weight. A linear whose weight is quantized in groups of a multiple of 16, by this pass or in the
    checkpoint, reads a shared `llm.quantize` in place of any cast, unless it is to take floats.
    Remarks say once which kinds of activations are in use, and which widths are held in wider ones.
  }];
}
