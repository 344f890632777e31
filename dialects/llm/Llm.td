include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Llm_Dialect : Dialect {
  let name = "llm";
  let cppNamespace = "::ingot::llm";
  let summary = "What a language model computes";
  let description = [{
    An entry of a model is a function of one step. Its arguments are the tokens of a batch, their
    positions, and the numbers of the wanted rows; `llm.input` gives it further inputs. Each result
    has the name of its port, such as `logits`, in the attribute `llm.port`.

    A value is a `tensor<?xNxT>` with one row for
    each token. Weights are held by name, never by value. Every op computes in f32 and rounds
    nowhere: a narrower type arises only at `llm.cast` and `llm.quantize`. Each op has a label of
    its own, by which people, a recipe's `overrides` and `ingot diff` refer to it. No pass reads a
    meaning from a label: what a matrix is for is in the attributes `role` and `layer`.

    An op works value by value (`ValueByValue`), along a row (`AlongRow`) or across rows
    (`AcrossRows`), or else it multiplies by a matrix, looks up its rows, or joins ranks.
  }];
  let useDefaultTypePrinterParser = 1;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

def Llm_Offset : I32Enum<"Offset", "how the levels of a group are shifted", [
  I32EnumCase<"None", 0, "none">, I32EnumCase<"ZeroPoint", 1, "zero_point">,
  I32EnumCase<"Float", 2, "float">]> {
  let cppNamespace = "::ingot::llm";
}

def Llm_QuantType : TypeDef<Llm_Dialect, "Quant"> {
  let mnemonic = "quant";
  let summary = "a quantized weight";
  let description = [{
    A code q of `bits` bits. Each `group` weights of a row (0: all of them) share a scale s and an
    offset. The weight is `s * (q - 2^(bits-1))` with no offset, `s * (q - z)` with a zero point,
    `s * q + m` with a float offset, and `s * levels[q]` with a table. A scale is an f16, an f32, or a
    power of two in one byte (`f8E8M0FNU`), where the byte 0 stands for zero.

    Scales can have two levels. Then each `block` weights share one float, the unit, and a group's
    scale is the unit times an integer of `subBits` bits. Its offset is such an integer too.

    ```mlir
    !llm.quant<4, group 32, scale f16, offset zero_point>
    !llm.quant<3, group 16, scale f16 per 256 sub 6, offset none>
    ```
  }];
  let parameters = (ins "unsigned":$bits, "int64_t":$group, "::mlir::Type":$scale,
                        DefaultValuedParameter<"int64_t", "0">:$block,
                        DefaultValuedParameter<"unsigned", "0">:$subBits,
                        EnumParameter<Llm_Offset>:$offset, OptionalArrayRefParameter<"int">:$levels);
  let assemblyFormat = [{
    `<` $bits `,` `group` $group `,` `scale` $scale (`per` $block^ `sub` $subBits)?
    `,` `offset` $offset (`,` `levels` `[` $levels^ `]`)? `>`
  }];
  let extraClassDeclaration = [{
    /// The weights that share a float scale, or 0 for a whole row.
    int64_t getSharers() const { return getBlock() != 0 ? getBlock() : getGroup(); }
  }];
  let genVerifyDecl = 1;
}

def Llm_Q8Type : TypeDef<Llm_Dialect, "Q8"> {
  let mnemonic = "q8";
  let summary = "an activation quantized by `llm.quantize`";
  let description = [{
    Each `block` values of a row share a scale. A linear takes blocks of 32, which is `!llm.q8`, and
    the cache of attention whole heads, such as `!llm.q8<64>`.
  }];
  let parameters = (ins DefaultValuedParameter<"int64_t", "32">:$block);
  let assemblyFormat = "(`<` $block^ `>`)?";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The block of a linear's input.
    static constexpr int64_t BlockLength = 32;
  }];
}

def Llm_RouteType : TypeDef<Llm_Dialect, "Route"> {
  let mnemonic = "route";
  let summary = "a choice among so many experts";
  let description = [{
    A row of this type is the numbers of the chosen experts, and then their shares. Only `llm.route`
    and `llm.route_all` make one, so a number is always that of an expert, and no arithmetic can change it.
  }];
  let parameters = (ins "int64_t":$experts);
  let assemblyFormat = "`<` $experts `>`";
}

class Llm_RowsOf<list<Type> types> : RankedTensorOf<types, [HasAnyRankOfPred<[2]>, CPred<[{
  ::llvm::cast<::mlir::ShapedType>($_self).isDynamicDim(0) &&
  !::llvm::cast<::mlir::ShapedType>($_self).isDynamicDim(1)}]>], "?xN tensor">;
def Llm_Rows : Llm_RowsOf<[F32]>;
def Llm_Route : Llm_RowsOf<[Llm_RouteType]>;
def Llm_Integers : 1DTensorOf<[I32]>;
def Llm_Vector : RankedTensorOf<[F32], [HasAnyRankOfPred<[1]>, HasStaticShapePred], "static 1D tensor">;
def Llm_Matrix : RankedTensorOf<[F32, F16, BF16, Llm_QuantType],
                                [HasAnyRankOfPred<[2]>, HasStaticShapePred], "static 2D tensor">;

def Llm_Start : ConfinedAttr<DefaultValuedOptionalAttr<I64Attr, "0">, [IntNonNegative]>;

def Llm_Activation : I32EnumAttr<"Activation", "a nonlinear function", [
  I32EnumAttrCase<"Silu", 0, "silu">, I32EnumAttrCase<"Gelu", 1, "gelu">,
  I32EnumAttrCase<"GeluTanh", 2, "gelu_tanh">, I32EnumAttrCase<"Sigmoid", 3, "sigmoid">,
  I32EnumAttrCase<"Softplus", 4, "softplus">, I32EnumAttrCase<"SignedRoot", 5, "signed_root">]> {
  let cppNamespace = "::ingot::llm";
}

def Llm_Role : I32EnumAttr<"Role", "what a matrix is for", [
  I32EnumAttrCase<"Embedding", 0, "embedding">, I32EnumAttrCase<"Head", 1, "head">,
  I32EnumAttrCase<"Value", 2, "value">, I32EnumAttrCase<"Down", 3, "down">,
  I32EnumAttrCase<"Router", 4, "router">, I32EnumAttrCase<"Readout", 5, "readout">]> {
  let cppNamespace = "::ingot::llm";
}
def Llm_Mask : I32EnumAttr<"Mask", "which positions of its text a query sees", [
  I32EnumAttrCase<"Causal", 0, "causal">, I32EnumAttrCase<"BothWays", 1, "both_ways">]> {
  let cppNamespace = "::ingot::llm";
}

def Llm_Layer : OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>;
def Llm_Count : ConfinedAttr<I64Attr, [IntPositive]>;
def Llm_OneOrMore : ConfinedAttr<DefaultValuedOptionalAttr<I64Attr, "1">, [IntPositive]>;

//===----------------------------------------------------------------------===//
// Interfaces: what a value of the result depends on, which decides where fusion may put the op.
//===----------------------------------------------------------------------===//

class Llm_Interface<string name> : OpInterface<name> { let cppNamespace = "::ingot::llm"; }

def Llm_ValueByValue : Llm_Interface<"ValueByValue"> {
  let description = [{ Each value depends only on the operands' values in its row and column. }];
}

def Llm_AlongRow : Llm_Interface<"AlongRow"> {
  let description = [{ A row is cut into runs, and each value depends only on its own run. }];
  let methods = [InterfaceMethod<"The length of a run, such as a head or the whole row.",
                                 "int64_t", "getRunLength">];
}

def Llm_AcrossRows : Llm_Interface<"AcrossRows"> {
  let description = [{ A row of the result depends on other rows of the operands. }];
}

def Llm_Scan : Llm_Interface<"Scan"> {
  let description = [{
    Goes through a sequence's rows in order, with a state of a fixed size in f32, which is zero
    before position 0. Its last operand is the step's positions.
  }];
  let methods = [InterfaceMethod<"The floats of one sequence's state.", "int64_t", "getStateSize">,
                 InterfaceMethod<"The products for one row, which profiles show.", "int64_t",
                                 "getMacsPerRow">];
}

defvar Llm_Scans = DeclareOpInterfaceMethods<Llm_Scan>;
defvar Llm_Runs = DeclareOpInterfaceMethods<Llm_AlongRow>;

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

class Llm_Op<string mnemonic, list<Trait> traits = []> : Op<Llm_Dialect, mnemonic, traits> {
  let assemblyFormat = "$label operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// An op that maps each row of `$input` to a row of the same type.
class Llm_RowOp<string mnemonic, Trait kind>
    : Llm_Op<mnemonic, [Pure, AllTypesMatch<["input", "result"]>, kind]> {
  let results = (outs Llm_Rows:$result);
}

def Llm_WeightOp : Llm_Op<"weight", [Pure]> {
  let summary = "A tensor of the checkpoint";
  let description = [{
    The label is the tensor's canonical name. Its values are converted or quantized to the result's
    type; with `carried`, they are the checkpoint's own codes, in its own order of columns. In a
    shard it is the part of that which starts at `first_row` and `first_column`; a vector has only
    columns.

    ```mlir
    %w = llm.weight "layers.0.q" : tensor<576x576xbf16>
    ```
  }];
  let arguments = (ins StrAttr:$label, UnitAttr:$carried, Llm_Start:$first_row,
                       Llm_Start:$first_column);
  let results = (outs AnyTypeOf<[Llm_Vector, Llm_Matrix]>:$result);
  let assemblyFormat = "$label (`carried` $carried^)? attr-dict `:` type($result)";
}

def Llm_InputOp : Llm_Op<"input", [Pure]> {
  let summary = "What the caller gives at a port";
  let description = [{
    A row of floats or an id for each token. The label is the port's name. Ids have a `limit`, below
    which the runtime holds them.

    ```mlir
    %types = llm.input "token_types" {limit = 2} : tensor<?xi32>
    ```
  }];
  let arguments = (ins StrAttr:$label, OptionalAttr<Llm_Count>:$limit);
  let results = (outs AnyTypeOf<[Llm_Rows, Llm_Integers]>:$result);
  let assemblyFormat = "$label attr-dict `:` type($result)";
}

def Llm_EmbeddingOp : Llm_Op<"embedding", [Pure]> {
  let summary = "Rows of a table";
  let description = [{
    `result[r] = table[ids[r]]`: `(?, VxN) -> ?xN`. With `first_id`, the table holds only the V ids
    from that one on, and any other gives zeros. The table of tokens has the role `embedding`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Integers:$ids, Llm_Matrix:$table,
                       OptionalAttr<I64Attr>:$first_id, OptionalAttr<Llm_Role>:$role);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $label operands (`as` $role^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Llm_LinearOp : Llm_Op<"linear", [Pure]> {
  let summary = "Multiplication by a matrix";
  let description = [{
    `result[r][n] = sum over k of input[r][k] * weight[n][k]`, in f32: `(?xK, NxK) -> ?xN`.
    A `!llm.q8` input needs a quantized weight whose groups are multiples of 16. The role `head`
    gives the logits, `value` the values of attention, `down` the result of a feed-forward block,
    `router` the scores or shares of experts, and `readout` a part of a classifier or of an embedding's
    last projection.

    With a `route` of C experts, the weight is the matrices of all `experts`, one below the other,
    and the result is the products with the chosen ones, side by side: `(?xK, E*NxK, ?x2C) -> ?xC*N`.
    An input of `?xC*K` has a part for each choice. N is a multiple of 32, and so is K if it is a part.

    ```mlir
    %y = llm.linear "layers.3.down" %x, %w as down {layer = 3}
        : (tensor<?x160xf32>, tensor<64x160xbf16>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, Llm_RowsOf<[F32, F16, BF16, Llm_Q8Type]>:$input,
                       Llm_Matrix:$weight, Optional<Llm_Route>:$route, OptionalAttr<Llm_Role>:$role,
                       Llm_Layer:$layer, OptionalAttr<Llm_Count>:$experts);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $label operands (`as` $role^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Llm_BiasOp : Llm_RowOp<"bias", Llm_ValueByValue> {
  let summary = "Adds a vector to each row";
  let description = [{ `result[r] = input[r] + bias`: `(?xN, N) -> ?xN`. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Vector:$bias);
}

def Llm_GainOp : Llm_RowOp<"gain", Llm_ValueByValue> {
  let summary = "Multiplies each row by a vector";
  let description = [{ `result[r] = input[r] * gain`: `(?xN, N) -> ?xN`. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Vector:$gain);
}

def Llm_RmsNormOp : Llm_RowOp<"rms_norm", Llm_Runs> {
  let summary = "Root-mean-square normalisation";
  let description = [{
    `x / sqrt(mean(x^2) + epsilon) * weight`, for each run x of the weight's length: a whole row,
    or each head of it. `(?xN, D) -> ?xN`, where D divides N.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Vector:$weight, F32Attr:$epsilon);
}

def Llm_LayerNormOp : Llm_RowOp<"layer_norm", Llm_Runs> {
  let summary = "Layer normalisation";
  let description = [{
    `(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias`: `(?xN, N, N) -> ?xN`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Vector:$weight, Llm_Vector:$bias,
                       F32Attr:$epsilon);
}

def Llm_ActivationOp : Llm_RowOp<"activation", Llm_ValueByValue> {
  let summary = "A nonlinear function of each value";
  let description = [{
    `sigmoid` is `1 / (1 + exp(-x))` and `silu` is x times that. `gelu` is `x * Phi(x)`, and
    `gelu_tanh` is its tanh form. `softplus` is `log(1 + exp(x))`. `signed_root` is
    `sign(x) * sqrt(max(|x|, 1e-6))`.

    ```mlir
    %y = llm.activation "layers.0.activation" silu %x : tensor<?x1536xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, Llm_Activation:$function, Llm_Rows:$input);
  let assemblyFormat = "$label $function $input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Llm_ScaleOp : Llm_RowOp<"scale", Llm_ValueByValue> {
  let summary = "Multiplies each value by a constant";
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, F32Attr:$factor);
  let assemblyFormat = "$label $input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Llm_SoftcapOp : Llm_RowOp<"softcap", Llm_ValueByValue> {
  let summary = "Bends each value so that it stays within a cap";
  let description = [{ `cap * tanh(x / cap)`, for a cap above 0. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, F32Attr:$cap);
  let assemblyFormat = "$label $input attr-dict `:` type($result)";
}

def Llm_ClampOp : Llm_RowOp<"clamp", Llm_ValueByValue> {
  let summary = "Holds each value between two bounds, which may be infinite";
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, F32Attr:$low, F32Attr:$high);
  let assemblyFormat = "$label $input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

class Llm_BinaryOp<string mnemonic>
    : Llm_Op<mnemonic, [Pure, AllTypesMatch<["lhs", "rhs", "result"]>, Llm_ValueByValue]> {
  let arguments = (ins StrAttr:$label, Llm_Rows:$lhs, Llm_Rows:$rhs);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$label $lhs `,` $rhs attr-dict `:` type($result)";
  let hasVerifier = 0;
}
def Llm_AddOp : Llm_BinaryOp<"add"> { let summary = "Adds value by value"; }
def Llm_MulOp : Llm_BinaryOp<"mul"> { let summary = "Multiplies value by value"; }

def Llm_AnglesOp : Llm_Op<"angles", [Pure, Llm_Runs]> {
  let summary = "The cosines and sines for RoPE";
  let description = [{
    With `a[i] = position * frequencies[i]`, rounded to f32, a row is `amplitude * cos(a)` followed
    by `amplitude * sin(a)`: `(?) -> ?xD`, for D/2 frequencies.
  }];
  let arguments = (ins StrAttr:$label, Llm_Integers:$positions, DenseF32ArrayAttr:$frequencies,
                       F32Attr:$amplitude);
  let results = (outs Llm_Rows:$result);
}

def Llm_RopeOp : Llm_RowOp<"rope", Llm_Runs> {
  let summary = "Rotary position embedding";
  let description = [{
    Turns the pair `(x[i], x[i + D/2])` of each head by angle i: `(?xN, ?xD) -> ?xN`. A head has D
    values, or else `head_dim`, of which those past the first D stay as they are.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Rows:$angles,
                       OptionalAttr<I64Attr>:$head_dim);
}

def Llm_IndexOp : Llm_Op<"index", [Llm_AcrossRows]> {
  let summary = "Chooses the positions that sparse attention sees";
  let description = [{
    Stores each row's key at its position. Positions lie in groups of `group`, which divides 32, and
    a whole group has the key of its last. Its score is the sum of `max(q.k, 0)` over the query's heads.

    A row of the result is the numbers of the C whole groups up to its position that score highest,
    in rising order, and then that of the group after the last whole one. Among equal scores the lower
    number wins. Where there are fewer than C, 2^24 fills the row: `(?xH*D, ?xD, ?) -> ?x(C+1)`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$query, Llm_RowsOf<[F32, F16]>:$key,
                       Llm_Integers:$positions, Llm_Count:$group);
  let results = (outs Llm_Rows:$result);
}

def Llm_AttentionOp : Llm_Op<"attention", [AllTypesMatch<["query", "result"]>,
    AllTypesMatch<["key", "value"]>, AttrSizedOperandSegments, Llm_AcrossRows]> {
  let summary = "Causal attention over a cache";
  let description = [{
    Stores each row's key and value at its position, in their type. Each query head then takes
    `softmax(scale * q.k) . v` over the positions of its sequence up to its own: all of them, or the
    last `window` unless that is 0. Adjacent query heads share a key head. With `softcap`, the
    scaled scores first go through `llm.softcap`. `sinks` has one more score for each query head,
    which joins the softmax as it is, and whose value is zero.
    `(?xH*D, ?xG*D, ?xG*D, ?) -> ?xH*D`, where G divides H. Ops with the same key, value and window
    share one cache. With `looks_ahead`, a row also sees the later rows of its step up to its
    `last_visible` position, as the tokens of an image do. Its window still starts from its own.
    Where the key is also the value, as in latent attention, the cache holds it once. With
    `chosen`, which an `llm.index` gives, a row sees only the positions in those groups.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$query, Llm_RowsOf<[F32, F16, Llm_Q8Type]>:$key,
                       Llm_RowsOf<[F32, F16, Llm_Q8Type]>:$value, Llm_Integers:$positions,
                       Optional<Llm_Vector>:$sinks, Optional<Llm_Rows>:$chosen,
                       ConfinedAttr<I64Attr, [IntPositive]>:$head_dim, F32Attr:$scale,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$window,
                       OptionalAttr<F32Attr>:$softcap, Llm_Layer:$layer, UnitAttr:$looks_ahead);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = [{
    $label $query `,` $key `,` $value `,` $positions (`,` $sinks^)? (`among` $chosen^)? attr-dict
    `:` functional-type(operands, results)
  }];
}

def Llm_BorrowedAttentionOp : Llm_Op<"borrowed_attention", [AllTypesMatch<["query", "result"]>,
                                                            Llm_AcrossRows]> {
  let summary = "Attention over a cache of the module's first entry";
  let description = [{
    As `llm.attention`, but it stores nothing. It reads what that op of the layer `lender` has stored,
    which is `key_heads` heads in the type `cache`, and must have reached the row's position:
    `(?xH*D, ?) -> ?xH*D`. An entry with this op has no cache of its own.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$query, Llm_Integers:$positions,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$lender, Llm_Count:$key_heads,
                       Llm_Count:$head_dim, TypeAttr:$cache, F32Attr:$scale,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$window);
  let results = (outs Llm_Rows:$result);
}

def Llm_UncachedAttentionOp : Llm_Op<"uncached_attention", [AllTypesMatch<["query", "result"]>,
    AllTypesMatch<["key", "value"]>, Llm_AcrossRows]> {
  let summary = "Attention within whole texts";
  let description = [{
    Each query head takes `softmax(scale * q.k + bias) . v` over the positions of its text that the
    mask shows: those up to its own if it is `causal`, and all if it is `both_ways`. Unless `window`
    is 0, they must also be fewer than so many away. Adjacent query heads share a key head. `bias`
    has 2R + 1 values for each query head, for keys from R positions before the query to R after
    it; those farther away take the value at that end.
    `(?xH*D, ?xG*D, ?xG*D, ?) -> ?xH*D`, where G divides H.

    An entry with this op takes whole texts and keeps nothing from step to step, so it cannot also
    have `llm.attention`.

    ```mlir
    %y = llm.uncached_attention "layers.0.attention" both_ways %q, %k, %v, %positions
        {head_dim = 32, scale = 0.177 : f32, window = 0}
        : (tensor<?x64xf32>, tensor<?x64xf32>, tensor<?x64xf32>, tensor<?xi32>) -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, Llm_Mask:$mask, Llm_Rows:$query, Llm_Rows:$key,
                       Llm_Rows:$value, Llm_Integers:$positions, Optional<Llm_Vector>:$bias,
                       Llm_Count:$head_dim, F32Attr:$scale,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$window);
  let results = (outs Llm_Rows:$result);
  let assemblyFormat = "$label $mask operands attr-dict `:` functional-type(operands, results)";
}

def Llm_SelectRowsOp : Llm_RowOp<"select_rows", Llm_AcrossRows> {
  let summary = "The rows that want logits";
  let description = [{ `result[i] = input[rows[i]]`: `(?xN, ?) -> ?xN`. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Integers:$rows);
  let hasVerifier = 0;
}

def Llm_HadamardOp : Llm_RowOp<"hadamard", Llm_Runs> {
  let summary = "Rotates each run of 32 columns, which spreads an outlier over all of them";
  let description = [{
    Within a run, `result[j] = sum over i of input[i] * (-1)^popcount(i & j) / sqrt(32)`:
    `(?xN) -> ?xN`, where N is a multiple of 32. It is its own inverse, so a linear whose weight's
    rows are rotated alike gives the same result, and both lose less to quantization.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input);
}

def Llm_PermuteOp : Llm_RowOp<"permute", Llm_Runs> {
  let summary = "Reorders columns, for a weight whose groups are scattered";
  let description = [{ `result[r][j] = input[r][order[j]]`: `(?xN) -> ?xN`. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, DenseI32ArrayAttr:$order);
}

def Llm_SliceOp : Llm_Op<"slice", [Pure, Llm_Runs]> {
  let summary = "Some adjacent columns";
  let description = [{
    `result[r][j] = input[r][first + j]`, within each of so many `heads`: `(?xH*N) -> ?xH*M`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$first, Llm_OneOrMore:$heads);
  let results = (outs Llm_Rows:$result);
}

def Llm_ConcatOp : Llm_Op<"concat", [Pure, Llm_Runs]> {
  let summary = "Two rows, side by side";
  let description = [{ Within each of so many `heads`: `(?xH*N, ?xH*M) -> ?xH*(N+M)`. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$lhs, Llm_Rows:$rhs, Llm_OneOrMore:$heads);
  let results = (outs Llm_Rows:$result);
}

def Llm_SpreadOp : Llm_Op<"spread", [Pure, Llm_Runs]> {
  let summary = "Repeats each value over a run of columns";
  let description = [{
    `result[r][j] = input[r][j / N]`: `(?xH) -> ?xH*N`. With `tiled` it repeats the whole row, as
    `input[r][j mod H]`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, UnitAttr:$tiled);
  let results = (outs Llm_Rows:$result);
}

def Llm_CastOp : Llm_Op<"cast", [Pure, SameOperandsAndResultShape, Llm_ValueByValue]> {
  let summary = "Rounds to a 16-bit type";
  let description = [{ To the nearest value, ties to even. It cannot take ids or positions. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input);
  let results = (outs Llm_RowsOf<[F16, BF16]>:$result);
  let hasVerifier = 0;
}

def Llm_QuantizeOp : Llm_Op<"quantize", [Pure, SameOperandsAndResultShape, Llm_Runs]> {
  let summary = "Rounds activations to int8";
  let description = [{
    Each block of a row (the last may be shorter) gets the f32 scale `s = max|x| / 127`, and its
    values become `s * round(x / s)`, ties to even.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input);
  let results = (outs Llm_RowsOf<[Llm_Q8Type]>:$result);
  let hasVerifier = 0;
}

//===----------------------------------------------------------------------===//
// Scans: the ops with a recurrent state.
//===----------------------------------------------------------------------===//

def Llm_ConvolveOp : Llm_Op<"convolve", [AllTypesMatch<["input", "result"]>, Llm_AcrossRows,
                                         Llm_Scans]> {
  let summary = "A causal convolution of each column";
  let description = [{
    `taps` is K rows of N, the oldest first, with K from 2 to 16. The result at position p is
    `sum over i of taps[i] * input[p - (K - 1) + i]`: `(?xN, K*N, ?) -> ?xN`. The state is the last
    K - 1 rows of the input.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Vector:$taps, Llm_Integers:$positions);
  let results = (outs Llm_Rows:$result);
}

def Llm_RunningMeanOp : Llm_Op<"running_mean", [AllTypesMatch<["input", "result"]>,
                                                Llm_AcrossRows, Llm_Scan]> {
  let summary = "The mean of each column over the positions so far";
  let description = [{ `(?xN, ?) -> ?xN`. The state is their sum. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Integers:$positions);
  let results = (outs Llm_Rows:$result);
  let hasVerifier = 0;
  let extraClassDeclaration = [{
    int64_t getStateSize() { return getType().getDimSize(1); }
    int64_t getMacsPerRow() { return getStateSize(); }
  }];
}

def Llm_DeltaRuleOp : Llm_Op<"delta_rule", [AllTypesMatch<["value", "result"]>,
                                            AllTypesMatch<["query", "key"]>,
                                            AllTypesMatch<["dt", "beta"]>, Llm_AcrossRows, Llm_Scans]> {
  let summary = "The gated delta rule, or Mamba-2's selective scan";
  let description = [{
    Each of H value heads has a state S of K x V, where K is `key_dim`. At each position,

        S = exp(rate * softplus(dt)) * S
        S = S + k * (beta * (v - k . S))
        result = q . S

    `(?xG*K, ?xG*K, ?xH*V, ?xH, ?xH, H, ?) -> ?xH*V`, where G divides H. Adjacent value heads share a
    head of queries and keys; with `tiled`, head h has the head h mod G.

    With `additive`, the term `k . S` is left out, so that a position only adds to the state. That is
    Mamba-2, which calls the query C and the key B, and whose beta is `softplus(dt)`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$query, Llm_Rows:$key, Llm_Rows:$value,
                       Llm_Rows:$dt, Llm_Rows:$beta, Llm_Vector:$rates,
                       Llm_Integers:$positions, Llm_Count:$key_dim, UnitAttr:$tiled,
                       UnitAttr:$additive);
  let results = (outs Llm_Rows:$result);
}

//===----------------------------------------------------------------------===//
// Mixtures of experts. Their products are `llm.linear` with a route.
//===----------------------------------------------------------------------===//

def Llm_RouteOp : Llm_Op<"route", [Pure, Llm_Runs]> {
  let summary = "Chooses experts by their scores";
  let description = [{
    A row of the result, a *route*, is the numbers of the C experts with the highest scores, from
    the highest down, and then their shares: `(?xE) -> ?x2C`. Among equal scores the lower number
    comes first. The shares are the softmax of all scores or, with `normalizes`, of the chosen ones.

    With `proportional`, the shares are the scores themselves, which `normalizes` divides by their
    sum and `epsilon`. Only then may two things steer the choice, without changing a share:

    - `bias` is added to the scores, with one rounding to f32.
    - The experts lie in so many equal `groups`, at most 32, and only those of the best
      `kept_groups` can be chosen. A group's score is the f32 sum of its two highest.

    A shard has only the `held` experts from `first` on. Numbers then count from `first`, and any
    other expert has the number -1. What ops give for such a choice may be anything, and
    `llm.combine` leaves it out.

    ```mlir
    %r = llm.route "layers.0.route" %scores {normalizes}
        : (tensor<?x32xf32>) -> tensor<?x16x!llm.route<32>>
    ```
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$scores, Optional<Llm_Vector>:$bias,
                       UnitAttr:$normalizes, Llm_Start:$first, OptionalAttr<Llm_Count>:$held,
                       UnitAttr:$proportional, DefaultValuedOptionalAttr<F32Attr, "0">:$epsilon,
                       Llm_OneOrMore:$groups, Llm_OneOrMore:$kept_groups);
  let results = (outs Llm_Route:$result);
}

def Llm_RouteAllOp : Llm_Op<"route_all", [Pure, Llm_Runs]> {
  let summary = "Chooses every expert in turn, with a share of 1";
  let description = [{
    A linear with this route multiplies each head of its input by a matrix of its own. The operand
    only says which rows there are: `(?xN) -> ?x2E`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input);
  let results = (outs Llm_Route:$result);
}

def Llm_ExpertBiasOp : Llm_Op<"expert_bias", [Pure, Llm_Runs]> {
  let summary = "The chosen experts' parts of a vector, side by side";
  let description = [{ `(?x2C, E*N) -> ?xC*N`, where N is a multiple of 32. }];
  let arguments = (ins StrAttr:$label, Llm_Route:$route, Llm_Vector:$bias);
  let results = (outs Llm_Rows:$result);
}

def Llm_CombineOp : Llm_Op<"combine", [Pure, Llm_Runs]> {
  let summary = "Sums the chosen experts' results, each times its share";
  let description = [{ `(?xC*N, ?x2C) -> ?xN`, where N is a multiple of 32. }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input, Llm_Route:$route);
  let results = (outs Llm_Rows:$result);
}

//===----------------------------------------------------------------------===//
// Collectives. Every rank of a split model has the same ones, in the same order.
//===----------------------------------------------------------------------===//

def Llm_AllReduceOp : Llm_Op<"all_reduce", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Adds the inputs of all ranks";
  let description = [{
    Every rank gets `(input of rank 0 + input of rank 1) + ...`, in that order: `(?xN) -> ?xN`.
  }];
  let arguments = (ins StrAttr:$label, Llm_Rows:$input);
  let results = (outs Llm_Rows:$result);
  let hasVerifier = 0;
}

def Llm_GatherOp : Llm_Op<"gather", [SameOperandsAndResultElementType]> {
  let summary = "Joins the inputs of all ranks, side by side";
  let description = [{
    The input of rank r becomes the columns from `cuts[r]` up to `cuts[r + 1]`. Only rank 0 gets the
    result.

    ```mlir
    %y = llm.gather "head.gather" %x {cuts = array<i64: 0, 64, 100>, rank = 1}
        : (tensor<?x36xf32>) -> tensor<?x100xf32>
    ```
  }];
  let arguments = (ins StrAttr:$label, Llm_RowsOf<[F32, F16, BF16]>:$input, DenseI64ArrayAttr:$cuts,
                       I64Attr:$rank);
  let results = (outs Llm_RowsOf<[F32, F16, BF16]>:$result);
}
