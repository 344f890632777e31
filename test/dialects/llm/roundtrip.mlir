// RUN: ingot-opt %s | ingot-opt | FileCheck %s

!rows = tensor<?x4xf32>
!ids = tensor<?xi32>

// CHECK-LABEL: func @weights
func.func @weights() {
  // CHECK: llm.weight "a" : tensor<8x32x!llm.quant<4, group 32, scale f16, offset zero_point>>
  %a = llm.weight "a" : tensor<8x32x!llm.quant<4, group 32, scale f16, offset zero_point>>
  // CHECK: llm.weight "b" carried : {{.*}} offset none, levels[-8, -7, {{.*}}, 6, 127]>>
  %b = llm.weight "b" carried : tensor<8x32x!llm.quant<4, group 0, scale f32, offset none,
      levels [-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 127]>>
  // CHECK: llm.weight "c" : tensor<8x32x!llm.quant<3, group 16, scale f16 per 256 sub 6, offset none>>
  %c = llm.weight "c" : tensor<8x32x!llm.quant<3, group 16, scale f16 per 256 sub 6, offset none>>
  return
}

// CHECK-LABEL: func @ops
func.func @ops(%ids: !ids, %v: tensor<4xf32>, %w: tensor<4x4xbf16>) {
  // CHECK: %[[X:.*]] = llm.embedding "embedding"
  %x = llm.embedding "embedding" %ids, %w : (!ids, tensor<4x4xbf16>) -> !rows
  // CHECK: llm.rms_norm "rms" %[[X]], {{.*}}epsilon = 5.000000e-01
  %0 = llm.rms_norm "rms" %x, %v {epsilon = 0.5 : f32} : (!rows, tensor<4xf32>) -> !rows
  // CHECK: llm.layer_norm "norm" %[[X]]
  %1 = llm.layer_norm "norm" %x, %v, %v {epsilon = 0.5 : f32} : (!rows, tensor<4xf32>, tensor<4xf32>) -> !rows
  // CHECK: llm.linear "linear" %[[X]]
  %2 = llm.linear "linear" %x, %w : (!rows, tensor<4x4xbf16>) -> !rows
  // CHECK: llm.bias "bias" %[[X]]
  %3 = llm.bias "bias" %x, %v : (!rows, tensor<4xf32>) -> !rows
  // CHECK: llm.activation "activation" gelu_tanh %[[X]]
  %4 = llm.activation "activation" gelu_tanh %x : !rows
  // CHECK: llm.add "add" %[[X]], %[[X]]
  %5 = llm.add "add" %x, %x : !rows
  // CHECK: llm.mul "mul" %[[X]], %[[X]]
  %6 = llm.mul "mul" %x, %x : !rows
  // CHECK: %[[ANGLES:.*]] = llm.angles "angles" {{.*}}frequencies = array<f32: 1.000000e+00>
  %angles = llm.angles "angles" %ids {frequencies = array<f32: 1.0>, amplitude = 1.0 : f32} : (!ids) -> tensor<?x2xf32>
  // CHECK: llm.rope "rope" %[[X]], %[[ANGLES]]
  %7 = llm.rope "rope" %x, %angles : (!rows, tensor<?x2xf32>) -> !rows
  // CHECK: %[[HALF:.*]] = llm.cast "cast" %[[X]] {{.*}} -> tensor<?x4xf16>
  %half = llm.cast "cast" %x : (!rows) -> tensor<?x4xf16>
  // CHECK: llm.attention "attention" %[[X]], %[[HALF]], %[[HALF]], {{.*}}window = 8
  %8 = llm.attention "attention" %x, %half, %half, %ids {head_dim = 2, scale = 1.0 : f32, window = 8}
      : (!rows, tensor<?x4xf16>, tensor<?x4xf16>, !ids) -> !rows
  // CHECK: llm.select_rows "select" %[[X]]
  %9 = llm.select_rows "select" %x, %ids : (!rows, !ids) -> !rows
  // CHECK: llm.permute "permute" %[[X]] {order = array<i32: 3, 0, 1, 2>}
  %10 = llm.permute "permute" %x {order = array<i32: 3, 0, 1, 2>} : (!rows) -> !rows
  // CHECK: llm.quantize "quantize" %[[X]] {{.*}} -> tensor<?x4x!llm.q8>
  %11 = llm.quantize "quantize" %x : (!rows) -> tensor<?x4x!llm.q8>
  // CHECK: llm.scale "scale" %[[X]] {factor = 2.000000e+00 : f32}
  %12 = llm.scale "scale" %x {factor = 2.0 : f32} : !rows
  // CHECK: llm.softcap "softcap" %[[X]] {cap = 3.000000e+01 : f32}
  %13 = llm.softcap "softcap" %x {cap = 30.0 : f32} : !rows
  // CHECK: llm.slice "slice" %[[X]] {first = 1 : i64}
  %14 = llm.slice "slice" %x {first = 1} : (!rows) -> tensor<?x3xf32>
  // CHECK: llm.linear "down" %[[X]], %{{.*}} as down {layer = 3 : i64}
  %15 = llm.linear "down" %x, %w as down {layer = 3} : (!rows, tensor<4x4xbf16>) -> !rows
  return
}

func.func @recurrences(%x: !rows, %one: tensor<?x1xf32>, %taps: tensor<8xf32>, %rate: tensor<1xf32>, %ids: !ids) {
  // CHECK: llm.gain "gain"
  %0 = llm.gain "gain" %one, %rate : (tensor<?x1xf32>, tensor<1xf32>) -> tensor<?x1xf32>
  // CHECK: llm.spread "spread" {{.*}} -> tensor<?x4xf32>
  %1 = llm.spread "spread" %one : (tensor<?x1xf32>) -> !rows
  // CHECK: llm.convolve "convolve"
  %2 = llm.convolve "convolve" %x, %taps, %ids : (!rows, tensor<8xf32>, !ids) -> !rows
  // CHECK: llm.delta_rule "rule" {{.*}} {key_dim = 4 : i64, tiled}
  %3 = llm.delta_rule "rule" %x, %x, %x, %one, %one, %rate, %ids {key_dim = 4, tiled}
      : (!rows, !rows, !rows, tensor<?x1xf32>, tensor<?x1xf32>, tensor<1xf32>, !ids) -> !rows
  return
}
