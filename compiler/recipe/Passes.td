include "mlir/Pass/PassBase.td"

def PrecisionPass : Pass<"llm-precision", "::mlir::func::FuncOp"> {
  let summary = "Give float matrices their type, and make each rounding an op";
  let description = [{
    Needs a function as it was imported, all in f32. Float matrices take the dtype, if there is one.
    With a 16-bit dtype, each linear reads an `llm.cast` that it shares with the other linears of
    that value, and the logits are cast last. Unless the dtype is fp32, attention stores its keys
    and values as f16. Vectors, quantized matrices, ids and positions stay as they are.
  }];
  let options = [
    Option<"dtype", "dtype", "std::string", "", "fp32, fp16 or bf16; none keeps the weights' types">
  ];
}

def QuantizePass : Pass<"llm-quantize", "::mlir::func::FuncOp"> {
  let summary = "Give matrices quantized types, and their linears int8 activations";
  let description = [{
    Runs after `llm-precision`. Each op that the options claim reads a weight of the new type, which
    is never `carried` and needs no `llm.permute`. Ops that end with the same type still share their
    weight. A linear whose weight is quantized in groups of a multiple of 16, by this pass or in the
    checkpoint, reads a shared `llm.quantize` in place of any cast, unless it is to take floats.
    Remarks say once which kinds of activations are in use.
  }];
  let options = [
    Option<"embeddingBits", "embedding-bits", "unsigned", "0", "For the token table; 0 leaves it">,
    Option<"embeddingGroup", "embedding-group", "int64_t", "0", "0 is a whole row">,
    Option<"linearBits", "linear-bits", "unsigned", "0", "For the claimed linears; 0 claims none">,
    Option<"linearGroup", "linear-group", "int64_t", "0", "0 is a whole row">,
    Option<"zeroPoint", "zero-point", "bool", "false", "Claimed linears are asymmetric">,
    Option<"claimHead", "head", "bool", "true", "Claim the output head">,
    Option<"claimBody", "body", "bool", "true", "Claim the other linears">,
    Option<"floatActivations", "float-activations", "bool", "false", "For the claimed linears">,
    Option<"carriedFloatActivations", "carried-float-activations", "bool", "false",
           "For linears that keep the checkpoint's quantized weights">
  ];
}
