include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Stage_Dialect : Dialect {
  let name = "stage";
  let cppNamespace = "::ingot::stage";
  let summary = "How a model is computed: memory, and parallel stages with a barrier between them";
  let description = [{
    An entry is a function whose ops either name memory or are stages. A stage reads the operands
    before `into` and writes those after it, and declares both as memory effects. The `llm` ops that
    were fused into it lie in its region. It becomes one kernel, shared by all stages that differ
    only in where their memory is. The dialect knows no instruction set.
  }];
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::ingot::llm::LlmDialect"];
}

//===----------------------------------------------------------------------===//
// Types. Layout.h gives their bytes.
//===----------------------------------------------------------------------===//

def Stage_RowSet : I32Enum<"RowSet", "which rows of the step", [
  I32EnumCase<"All", 0, "all">, I32EnumCase<"Wanted", 1, "wanted">]> {
  let cppNamespace = "::ingot::stage";
}

def Stage_RowsType : TypeDef<Stage_Dialect, "Rows"> {
  let mnemonic = "rows";
  let summary = "a row for each token, or for each that wants logits";
  let description = [{
    A matmul reads 16-bit activations from f32 slots, as in `!stage.rows<all, 576 x f32 as bf16>`. A
    route lies in such slots too, and the ids of an input port are rows of `1 x i32`.
  }];
  let parameters = (ins EnumParameter<Stage_RowSet>:$set, "int64_t":$width, "::mlir::Type":$element,
                        OptionalParameter<"::mlir::Type">:$rounded);
  let assemblyFormat = "`<` $set `,` $width `x` $element (`as` $rounded^)? `>`";
  let extraClassDeclaration = [{
    /// The element type of the `llm` value that these rows hold.
    ::mlir::Type getValueElement() const { return getRounded() ? getRounded() : getElement(); }
  }];
}

def Stage_CacheType : TypeDef<Stage_Dialect, "Cache"> {
  let mnemonic = "cache";
  let summary = "one layer's keys and values";
  let description = [{ With `latent true`, the keys are also the values, and are held once. }];
  let parameters = (ins "int64_t":$heads, "int64_t":$head_dim, "::mlir::Type":$element,
                        DefaultValuedParameter<"bool", "false">:$latent);
  let assemblyFormat = "`<` $heads `x` $head_dim `x` $element (`,` `latent` $latent^)? `>`";
}

def Stage_StateType : TypeDef<Stage_Dialect, "State"> {
  let mnemonic = "state";
  let summary = "so many floats of one op's recurrent state";
  let parameters = (ins "int64_t":$size);
  let assemblyFormat = "`<` $size `>`";
}

def Stage_PartialsType : TypeDef<Stage_Dialect, "Partials"> {
  let mnemonic = "partials";
  let summary = "attention over each span of positions, before the spans are merged";
  let parameters = (ins "int64_t":$heads, "int64_t":$head_dim, "int64_t":$positions);
  let assemblyFormat = "`<` $heads `x` $head_dim `,` `positions` $positions `>`";
}

def Stage_Integers : I32EnumAttr<"Integers", "an argument of the step, or an input port", [
  I32EnumAttrCase<"Tokens", 0, "tokens">, I32EnumAttrCase<"Positions", 1, "positions">,
  I32EnumAttrCase<"Wanted", 2, "wanted">, I32EnumAttrCase<"Port", 3, "port">]> {
  let cppNamespace = "::ingot::stage";
}

def Stage_F32Rows : ConfinedType<Stage_RowsType,
  [CPred<"::llvm::cast<::ingot::stage::RowsType>($_self).getValueElement().isF32()">], "rows of f32",
  "::ingot::stage::RowsType">;
def Stage_RouteRows : ConfinedType<Stage_RowsType,
  [CPred<[{::llvm::isa<::ingot::llm::RouteType>(
    ::llvm::cast<::ingot::stage::RowsType>($_self).getValueElement())}]>], "rows of a route",
  "::ingot::stage::RowsType">;
def Stage_IdRows : ConfinedType<Stage_RowsType,
  [CPred<"::llvm::cast<::ingot::stage::RowsType>($_self).getElement().isInteger(32)">], "rows of ids",
  "::ingot::stage::RowsType">;
def Stage_Vector : 1DTensorOf<[F32]>;
def Stage_Matrix : 2DTensorOf<[AnyType]>;
def Stage_Floats : AnyTypeOf<[Stage_F32Rows, Stage_Vector]>;
def Stage_Start : ConfinedAttr<DefaultValuedOptionalAttr<I64Attr, "0">, [IntNonNegative]>;

//===----------------------------------------------------------------------===//
// Memory. Passes set `offset`, from the start of its kind of memory, and `stride`, in bytes.
//===----------------------------------------------------------------------===//

class Stage_MemoryOp<string mnemonic> : Op<Stage_Dialect, mnemonic> {
  dag placement = (ins OptionalAttr<I64Attr>:$offset, OptionalAttr<I64Attr>:$stride);
  string placementFormat = "(`at` $offset^)? (`stride` $stride^)? attr-dict";
}

def Stage_BufferOp : Stage_MemoryOp<"buffer"> {
  let summary = "Memory in the arena";
  let description = [{
    Holds the result of the `llm` op with this label. The stride is from row to row.

    ```mlir
    %x = stage.buffer "embedding" at 0 stride 2304 : !stage.rows<all, 576 x f32>
    ```
  }];
  let arguments = !con((ins StrAttr:$label), placement);
  let results = (outs AnyTypeOf<[Stage_RowsType, Stage_PartialsType]>:$result);
  let assemblyFormat = "$label " # placementFormat # "`:` type($result)";
}

def Stage_InputOp : Stage_MemoryOp<"input"> {
  let summary = "An `llm.input`, which the runtime writes into the arena before each step";
  let arguments = !con((ins StrAttr:$label, OptionalAttr<I64Attr>:$limit), placement);
  let results = (outs AnyTypeOf<[Stage_F32Rows, Stage_IdRows]>:$result);
  let assemblyFormat = "$label " # placementFormat # "`:` type($result)";
}

def Stage_CacheOp : Stage_MemoryOp<"cache"> {
  let summary = "One layer's part of the KV cache";
  let description = [{
    Holds the results of the `llm` ops labelled `keys` and `values`. With a `window`, a row reads
    only so many of the latest positions, and the runtime frees the others. The layer lies in each
    page of its `pool`, and the stride is from page to page. With a `lender`, it is the cache of that
    layer in the first entry.
  }];
  let arguments = !con((ins StrAttr:$keys, StrAttr:$values), placement,
                       (ins Stage_Start:$window, Stage_Start:$pool, OptionalAttr<I64Attr>:$lender));
  let results = (outs Stage_CacheType:$result);
  let assemblyFormat = "$keys `,` $values " # placementFormat # "`:` qualified(type($result))";
}

def Stage_StateOp : Stage_MemoryOp<"state"> {
  let summary = "One op's part of a sequence's recurrent state";
  let description = [{
    It lies in each slot of the states, and the stride is from slot to slot. The step says which slot
    a sequence starts from, and which gets the state after each row.
  }];
  let arguments = !con((ins StrAttr:$label), placement);
  let results = (outs Stage_StateType:$result);
  let assemblyFormat = "$label " # placementFormat # "`:` qualified(type($result))";
}

def Stage_WeightOp : Stage_MemoryOp<"weight"> {
  let summary = "An `llm.weight`, packed in the file";
  let description = [{
    The stride of a matrix is from panel to panel, and `readers` are the labels of the ops that
    read it.
  }];
  let arguments = !con((ins StrAttr:$label, UnitAttr:$carried), placement,
                       (ins Stage_Start:$first_row, Stage_Start:$first_column,
                            OptionalAttr<StrArrayAttr>:$readers));
  let results = (outs AnyTypeOf<[Stage_Vector, Stage_Matrix]>:$result);
  let assemblyFormat = "$label (`carried` $carried^)? " # placementFormat # "`:` type($result)";
}

def Stage_ConstantOp : Stage_MemoryOp<"constant"> {
  let summary = "A short vector that is stored beside the weights";
  let arguments = !con((ins AnyAttrOf<[DenseF32ArrayAttr, DenseI32ArrayAttr]>:$values), placement);
  let results = (outs 1DTensorOf<[F32, I32]>:$result);
  let assemblyFormat = "`(` $values `)` " # placementFormat # "`:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Stages. `ops` lists the labels of the `llm` ops that were fused into one.
//===----------------------------------------------------------------------===//

def Stage_Interface : OpInterface<"Stage"> {
  let cppNamespace = "::ingot::stage";
  let description = [{ An op that computes, rather than names memory. }];
  let methods = [InterfaceMethod<"Its name.", "::llvm::StringRef", "getLabel">,
                 InterfaceMethod<"The labels of its `llm` ops.", "::mlir::ArrayAttr", "getOps">];
}

class Stage_Op<string mnemonic, list<Trait> traits = []>
    : Op<Stage_Dialect, mnemonic, traits # [Stage_Interface]> {
  dag names = (ins StrAttr:$label, StrArrayAttr:$ops);
  let hasVerifier = 1;
}
class Stage_Read<Constraint type> : Arg<type, "", [MemRead]>;
class Stage_Written<Constraint type> : Arg<type, "", [MemWrite]>;

def Stage_EmbedOp : Stage_Op<"embed"> {
  let summary = "`llm.embedding`, of the step's tokens, of their positions or of a port's ids";
  let arguments = !con(names, (ins Stage_Integers:$ids, Stage_Read<Optional<Stage_IdRows>>:$port,
                                   Stage_Read<Stage_Matrix>:$table,
                                   Stage_Written<Stage_F32Rows>:$output,
                                   OptionalAttr<I64Attr>:$first_id));
  let assemblyFormat = "$label $ids ($port^)? `in` $table `into` $output attr-dict `:` type(operands)";
}

def Stage_RowsOp : Stage_Op<"rows", [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "Any ops that work value by value or along a row";
  let description = [{
    The region takes a row of each input. It yields one for each output and then, if there is a
    cache, the keys and the values to store at the row's position. A stage of wanted rows reads just
    those of an input that has all. An op that changes the width reads its input from memory.
    `tables` hold the arrays among the attributes of the region's ops, in their order.

    ```mlir
    stage.rows "norm.int8" of %x, %gain into %y {ops = ["norm", "norm.int8"]}
        : !stage.rows<all, 64 x f32>, tensor<64xf32>, !stage.rows<all, 64 x !llm.q8> {
    ^bb0(%row: tensor<?x64xf32>, %weight: tensor<64xf32>):
      %0 = llm.rms_norm "norm" %row, %weight {epsilon = 1.0e-5 : f32}
          : (tensor<?x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
      %1 = llm.quantize "norm.int8" %0 : (tensor<?x64xf32>) -> tensor<?x64x!llm.q8>
      stage.yield %1 : tensor<?x64x!llm.q8>
    }
    ```
  }];
  let arguments = !con(names, (ins
    Stage_Read<Variadic<AnyTypeOf<[Stage_Floats, Stage_RouteRows, Stage_IdRows]>>>:$inputs,
    Stage_Read<Variadic<1DTensorOf<[F32, I32]>>>:$tables,
    Stage_Written<Variadic<Stage_RowsType>>:$outputs,
    Stage_Written<Optional<Stage_CacheType>>:$cache));
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $label (`of` $inputs^)? (`tables` $tables^)? (`into` $outputs^)? (`cache` $cache^)? attr-dict
    `:` type(operands) $body
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    RowSet getRowSet();
  }];
}

def Stage_MatmulOp : Stage_Op<"matmul", [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "One input times several matrices, and what follows value by value";
  let description = [{
    The epilogue takes the product with each matrix and then a row of each extra, such as a bias or
    the residual. It yields the outputs. Each output depends on one product, or on two of one shape,
    and each product reaches one output. An output may end in an `llm.quantize` of whole blocks,
    and an `llm.hadamard` may come before that. A `route` and `experts` are those of `llm.linear`.
  }];
  let arguments = !con(names, (ins Stage_Read<Stage_RowsType>:$input,
    Stage_Read<Variadic<Stage_Matrix>>:$weights, Stage_Read<Variadic<Stage_Floats>>:$extras,
    Stage_Read<Optional<Stage_RouteRows>>:$route, Stage_Written<Variadic<Stage_RowsType>>:$outputs,
    OptionalAttr<I64Attr>:$experts));
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $label $input `by` $weights (`with` $extras^)? (`route` $route^)? `into` $outputs attr-dict
    `:` type(operands) $epilogue
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    static constexpr size_t MostProductsOfAnOutput = 2;
    /// The numbers of the matrices that an output depends on, rising.
    ::llvm::SmallVector<size_t> getProductsOf(size_t output);
    /// The experts that a row chooses; 1 without a route.
    int64_t getChoices();
    /// The outputs of one expert, or of the whole matrix, and the inputs that they take.
    int64_t getPartWidth(size_t output);
    RowsType getPartInput();
  }];
}

def Stage_StepOp : Op<Stage_Dialect, "step", [Pure, ParentOneOf<["RowsOp", "ScanOp"]>]> {
  let summary = "The step's integers, for an op in a region";
  let arguments = (ins Stage_Integers:$which);
  let results = (outs 1DTensorOf<[I32]>:$result);
  let assemblyFormat = "$which attr-dict `:` type($result)";
}

def Stage_YieldOp : Op<Stage_Dialect, "yield", [Pure, Terminator,
                                              ParentOneOf<["RowsOp", "MatmulOp", "ScanOp"]>]> {
  let summary = "What a stage writes";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Stage_JoinedOp : Stage_Op<"joined", [NoTerminator, RecursiveMemoryEffects]> {
  let summary = "A stage and the row stage after it, which a GPU can run in one launch";
  let description = [{
    The body has a `stage.matmul`, or a `stage.attend` and its `stage.merge`, and then a
    `stage.rows` of the same rows. The memory of all is in use at once, so the block of threads that
    is the last to finish its part of the first can go on with the second.
  }];
  let arguments = names;
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$label attr-dict-with-keyword $body";
  let extraClassDeclaration = [{
    ::mlir::Operation *getLeader();
    RowsOp getRows();
  }];
}

def Stage_IndexOp : Stage_Op<"index"> {
  let summary = "`llm.index`";
  let description = [{
    `scores` has room for one of each group in the context, and means nothing once the stage has run.
  }];
  let arguments = !con(names, (ins Stage_Read<Stage_F32Rows>:$query,
    Stage_Read<Stage_CacheType>:$cache, Stage_Written<Stage_F32Rows>:$scores,
    Stage_Written<Stage_F32Rows>:$output, ConfinedAttr<I64Attr, [IntPositive]>:$group));
  let assemblyFormat = [{
    $label $query `,` $cache `into` $scores `,` $output attr-dict `:` type(operands)
  }];
}

def Stage_AttendOp : Stage_Op<"attend", [AllTypesMatch<["query", "output"]>,
                                         AttrSizedOperandSegments]> {
  let summary = "Attention, a span of positions at a time";
  let description = [{
    A step of many rows has work enough for every thread, so the stage merges the spans itself into
    the output. In a step of few rows it leaves them in the partials, for `stage.merge`. Both ways
    add in the same order. `chosen` and `group` are the result and the attribute of a `stage.index`.
  }];
  let arguments = !con(names, (ins Stage_Read<Stage_F32Rows>:$query,
    Stage_Read<Stage_CacheType>:$cache, Stage_Read<Optional<Stage_Vector>>:$sinks,
    Stage_Read<Optional<Stage_F32Rows>>:$chosen,
    Stage_Written<Stage_PartialsType>:$partials, Stage_Written<Stage_F32Rows>:$output, F32Attr:$scale,
    ConfinedAttr<I64Attr, [IntNonNegative]>:$window, OptionalAttr<F32Attr>:$softcap,
    UnitAttr:$looks_ahead, Stage_Start:$group));
  let assemblyFormat = [{
    $label $query `,` $cache (`sinks` $sinks^)? (`among` $chosen^)? `into` $partials `,` $output
    attr-dict `:` type(operands)
  }];
}

def Stage_MergeOp : Stage_Op<"merge"> {
  let summary = "Completes the `stage.attend` before it";
  let arguments = !con(names, (ins Stage_Read<Stage_PartialsType>:$partials,
                                   Stage_Read<Optional<Stage_Vector>>:$sinks,
                                   Stage_Written<Stage_F32Rows>:$output,
                                   ConfinedAttr<I64Attr, [IntNonNegative]>:$window,
                                   UnitAttr:$looks_ahead));
  let assemblyFormat = [{
    $label $partials (`sinks` $sinks^)? `into` $output attr-dict `:` type(operands)
  }];
}

def Stage_ScanOp : Stage_Op<"scan", [AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "One op that goes along each sequence";
  let description = [{
    The region takes the inputs and holds that op: a `Scan`, or an `llm.uncached_attention`. A scan
    reads a sequence's state once, however many of its rows the step has. In an entry that takes
    whole texts it has no `state`, and starts each from zeros.
  }];
  let arguments = !con(names, (ins Stage_Read<Variadic<Stage_Floats>>:$inputs,
    Stage_Written<Optional<Stage_StateType>>:$state, Stage_Written<Stage_F32Rows>:$output));
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $label `of` $inputs (`state` $state^)? `into` $output attr-dict `:` type(operands) $body
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Operation *getInner();
    /// The input that holds an operand of that op.
    ::mlir::Value getInputFor(::mlir::Value operand);
  }];
}

//===----------------------------------------------------------------------===//
// Collectives: stages without a kernel, which the runtime carries out with the other ranks.
//===----------------------------------------------------------------------===//

def Stage_AllReduceOp : Stage_Op<"all_reduce", [AllTypesMatch<["input", "output"]>]> {
  let summary = "`llm.all_reduce`";
  let arguments = !con(names, (ins Stage_Read<Stage_F32Rows>:$input,
                                   Stage_Written<Stage_F32Rows>:$output));
  let assemblyFormat = "$label $input `into` $output attr-dict `:` type(operands)";
  let hasVerifier = 0;
}

def Stage_GatherOp : Stage_Op<"gather"> {
  let summary = "`llm.gather`";
  let arguments = !con(names, (ins Stage_Read<Stage_RowsType>:$input,
                                   Stage_Written<Stage_RowsType>:$output,
                                   DenseI64ArrayAttr:$cuts, I64Attr:$rank));
  let assemblyFormat = "$label $input `into` $output attr-dict `:` type(operands)";
}
