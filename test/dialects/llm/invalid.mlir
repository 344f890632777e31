// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @bits() {
  // expected-error @+1 {{expected 2 to 8 bits, got 9}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<9, group 0, scale f32, offset none>>
  return
}

// -----

func.func @group() {
  // expected-error @+1 {{expected a group size of 0 or more, got -1}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<4, group -1, scale f32, offset none>>
  return
}

// -----

func.func @scale() {
  // expected-error @+1 {{expected f16 or f32 scales, got 'bf16'}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<4, group 0, scale bf16, offset none>>
  return
}

// -----

func.func @table() {
  // expected-error @+1 {{a table needs 3 or 4 bits, no offset, and a level}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<4, group 0, scale f16, offset none, levels [1, 2]>>
  return
}

// -----

func.func @sub_scale_bits() {
  // expected-error @+1 {{expected sub-scales of 4, 6 or 8 bits, got 5}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<4, group 32, scale f16 per 256 sub 5, offset none>>
  return
}

// -----

func.func @sub_scale_block() {
  // expected-error @+1 {{sub-scales need groups of 16 or more, in a block that is a power of two}}
  %w = llm.weight "w" : tensor<4x4x!llm.quant<4, group 32, scale f16 per 96 sub 6, offset none>>
  return
}

// -----

func.func @carried() {
  // expected-error @+1 {{can be carried only if it is quantized}}
  %w = llm.weight "w" carried : tensor<4x4xf32>
  return
}

// -----

func.func @embedding_width(%a0: tensor<?xi32>, %a1: tensor<8x2xf32>) {
  // expected-error @+1 {{expects a result width of 2, got 4}}
  %r = llm.embedding "r" %a0, %a1 : (tensor<?xi32>, tensor<8x2xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @float_token_ids(%a0: tensor<?xbf16>, %a1: tensor<8x4xf32>) {
  // expected-error @+1 {{operand #0 must be 1D tensor of 32-bit signless integer}}
  %r = llm.embedding "r" %a0, %a1 : (tensor<?xbf16>, tensor<8x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @cast_of_token_ids(%a0: tensor<?xi32>) {
  // expected-error @+1 {{operand #0 must be ?xN tensor of 32-bit float}}
  %r = llm.cast "r" %a0 : (tensor<?xi32>) -> tensor<?xbf16>
  return
}

// -----

func.func @int8_by_float(%a0: tensor<?x4x!llm.q8>, %a1: tensor<4x4xf32>) {
  // expected-error @+1 {{cannot multiply int8 activations by 'f32'}}
  %r = llm.linear "r" %a0, %a1 : (tensor<?x4x!llm.q8>, tensor<4x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @int8_by_odd_groups(%a0: tensor<?x4x!llm.q8>, %a1: tensor<4x4x!llm.quant<4, group 24, scale f16, offset none>>) {
  // expected-error @+1 {{cannot multiply int8 activations by '!llm.quant<4, group 24}}
  %r = llm.linear "r" %a0, %a1 : (tensor<?x4x!llm.q8>, tensor<4x4x!llm.quant<4, group 24, scale f16, offset none>>) -> tensor<?x4xf32>
  return
}

// -----

func.func @linear_input(%a0: tensor<?x4xf32>, %a1: tensor<4x8xf32>) {
  // expected-error @+1 {{expects an input width of 8, got 4}}
  %r = llm.linear "r" %a0, %a1 : (tensor<?x4xf32>, tensor<4x8xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @linear_result(%a0: tensor<?x4xf32>, %a1: tensor<8x4xf32>) {
  // expected-error @+1 {{expects a result width of 8, got 4}}
  %r = llm.linear "r" %a0, %a1 : (tensor<?x4xf32>, tensor<8x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @bias(%a0: tensor<?x4xf32>, %a1: tensor<3xf32>) {
  // expected-error @+1 {{expects a bias length of 4, got 3}}
  %r = llm.bias "r" %a0, %a1 : (tensor<?x4xf32>, tensor<3xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @rms_norm(%a0: tensor<?x4xf32>, %a1: tensor<3xf32>) {
  // expected-error @+1 {{expects a weight length that divides 4, got 3}}
  %r = llm.rms_norm "r" %a0, %a1 {epsilon = 1.0 : f32} : (tensor<?x4xf32>, tensor<3xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @narrow_norm(%a0: tensor<?x4xbf16>, %a1: tensor<4xf32>) {
  // expected-error @+1 {{operand #0 must be ?xN tensor of 32-bit float}}
  %r = llm.rms_norm "r" %a0, %a1 {epsilon = 1.0 : f32} : (tensor<?x4xbf16>, tensor<4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @layer_norm_weight(%a0: tensor<?x4xf32>, %a1: tensor<2xf32>, %a2: tensor<4xf32>) {
  // expected-error @+1 {{expects a weight length of 4, got 2}}
  %r = llm.layer_norm "r" %a0, %a1, %a2 {epsilon = 1.0 : f32} : (tensor<?x4xf32>, tensor<2xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @layer_norm_bias(%a0: tensor<?x4xf32>, %a1: tensor<4xf32>, %a2: tensor<2xf32>) {
  // expected-error @+1 {{expects a bias length of 4, got 2}}
  %r = llm.layer_norm "r" %a0, %a1, %a2 {epsilon = 1.0 : f32} : (tensor<?x4xf32>, tensor<4xf32>, tensor<2xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @angles(%a0: tensor<?xi32>) {
  // expected-error @+1 {{expects a result width of 2, got 4}}
  %r = llm.angles "r" %a0 {frequencies = array<f32: 1.0>, amplitude = 1.0 : f32} : (tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @rope(%a0: tensor<?x4xf32>, %a1: tensor<?x6xf32>) {
  // expected-error @+1 {{expects a head size that divides 4, got 6}}
  %r = llm.rope "r" %a0, %a1 : (tensor<?x4xf32>, tensor<?x6xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @attention_head(%a0: tensor<?x4xf32>, %a1: tensor<?x4xf32>, %a2: tensor<?x4xf32>, %a3: tensor<?xi32>) {
  // expected-error @+1 {{expects a head size that divides 4, got 3}}
  %r = llm.attention "r" %a0, %a1, %a2, %a3 {head_dim = 3, scale = 1.0 : f32, window = 0} : (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32>, tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @attention_groups(%a0: tensor<?x4xf32>, %a1: tensor<?x6xf32>, %a2: tensor<?x6xf32>, %a3: tensor<?xi32>) {
  // expected-error @+1 {{expects a key width that divides 4, got 6}}
  %r = llm.attention "r" %a0, %a1, %a2, %a3 {head_dim = 2, scale = 1.0 : f32, window = 0} : (tensor<?x4xf32>, tensor<?x6xf32>, tensor<?x6xf32>, tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @attention_types(%a0: tensor<?x4xf32>, %a1: tensor<?x4xf16>, %a2: tensor<?x4xf32>, %a3: tensor<?xi32>) {
  // expected-error @+1 {{all of {key, value} have same type}}
  %r = llm.attention "r" %a0, %a1, %a2, %a3 {head_dim = 2, scale = 1.0 : f32, window = 0} : (tensor<?x4xf32>, tensor<?x4xf16>, tensor<?x4xf32>, tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @permute(%a0: tensor<?x4xf32>) {
  // expected-error @+1 {{expects an order that holds each of 4 columns once}}
  %r = llm.permute "r" %a0 {order = array<i32: 0, 1, 1, 3>} : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @mixed_add(%a: tensor<?x4xf32>, %b: tensor<?x8xf32>) {
  // expected-error @+1 {{all of {lhs, rhs, result} have same type}}
  %r = "llm.add"(%a, %b) <{label = "r"}> : (tensor<?x4xf32>, tensor<?x8xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @softcap(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{expects a finite cap above 0, got 0}}
  %r = llm.softcap "r" %x {cap = 0.0 : f32} : tensor<?x4xf32>
  return
}

// -----

func.func @slice(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{expects columns among the 4 of its input}}
  %r = llm.slice "r" %x {first = 2} : (tensor<?x4xf32>) -> tensor<?x3xf32>
  return
}

// -----

func.func @more_angles_than_a_head(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{expects pairs of angles for at most 2 values, got 4}}
  %r = llm.rope "r" %x, %x {head_dim = 2} : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func @one_tap(%x: tensor<?x4xf32>, %taps: tensor<4xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{expects 2 to 16 taps for each of 4 columns, got 4 in all}}
  %r = llm.convolve "r" %x, %taps, %ids : (tensor<?x4xf32>, tensor<4xf32>, tensor<?xi32>) -> tensor<?x4xf32>
  return
}

// -----

!rows = tensor<?x4xf32>
func.func @more_key_heads(%x: !rows, %one: tensor<?x1xf32>, %rate: tensor<1xf32>, %ids: tensor<?xi32>) {
  // expected-error @+1 {{a number of key heads}}
  %r = llm.delta_rule "r" %x, %x, %x, %one, %one, %rate, %ids {key_dim = 2}
      : (!rows, !rows, !rows, tensor<?x1xf32>, tensor<?x1xf32>, tensor<1xf32>, tensor<?xi32>) -> !rows
  return
}
