// RUN: ingot-opt %s --llm-fuse --split-input-file --verify-diagnostics | FileCheck %s

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
!matrix = tensor<2x2xf32>

// A gate and an up that order their inputs differently cannot share a stage.
// CHECK-LABEL: func @separate_gate
// CHECK: %[[ORDER:.*]] = stage.constant(array<i32: 1, 0>)
// CHECK: stage.rows "order" of %{{.*}} tables %[[ORDER]]
// CHECK: stage.matmul "gate" {{.*}} into %[[GATE:[0-9]+]] {ops = ["gate", "activation"]}
// CHECK: stage.matmul "up" {{.*}} with %[[GATE]] into {{.*}} {ops = ["up", "gated"]}
func.func @separate_gate(%tokens: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %p = llm.permute "order" %x {order = array<i32: 1, 0>} : (!rows) -> !rows
  %gate = llm.linear "gate" %p, %w : (!rows, !matrix) -> !rows
  %active = llm.activation "activation" silu %gate : !rows
  %up = llm.linear "up" %x, %w : (!rows, !matrix) -> !rows
  %gated = llm.mul "gated" %active, %up : !rows
  return %gated : !rows
}

// A panel's 32 outputs are one block of int8, so an epilogue can round them: but not part of a block,
// and not if the floats are needed too.
// CHECK-LABEL: func @quantizes_whole_blocks
// CHECK: stage.matmul "whole" {{.*}} {ops = ["whole", "whole.int8"]}
// CHECK: stage.matmul "shared" {{.*}} {ops = ["shared"]}
// CHECK: stage.matmul "part" {{.*}} {ops = ["part"]}
!q4 = !llm.quant<4, group 32, scale f16, offset zero_point>
!wide = tensor<?x32xf32>
!blocks = tensor<?x32x!llm.q8>
func.func @quantizes_whole_blocks(%tokens: !ids) -> !wide {
  %table = llm.weight "table" : tensor<2x32xf32>
  %square = llm.weight "square" : tensor<32x32x!q4>
  %tall = llm.weight "tall" : tensor<48x32x!q4>
  %flat = llm.weight "flat" : tensor<32x48x!q4>
  %x = llm.embedding "x" %tokens, %table : (!ids, tensor<2x32xf32>) -> !wide
  %whole = llm.linear "whole" %x, %square : (!wide, tensor<32x32x!q4>) -> !wide
  %0 = llm.quantize "whole.int8" %whole : (!wide) -> !blocks
  %shared = llm.linear "shared" %0, %square : (!blocks, tensor<32x32x!q4>) -> !wide
  %1 = llm.quantize "shared.int8" %shared : (!wide) -> !blocks
  %part = llm.linear "part" %1, %tall : (!blocks, tensor<48x32x!q4>) -> tensor<?x48xf32>
  %2 = llm.quantize "part.int8" %part : (tensor<?x48xf32>) -> tensor<?x48x!llm.q8>
  %last = llm.linear "last" %2, %flat : (tensor<?x48x!llm.q8>, tensor<32x48x!q4>) -> !wide
  %sum = llm.add "sum" %last, %shared : !wide
  return %sum : !wide
}

// The rounding between two linears stays, though its result lies in f32 slots.
// CHECK-LABEL: func @keeps_rounding
// CHECK: stage.matmul "first" {{.*}} {ops = ["first", "first.bf16"]} {{.*}} x f32 as bf16>
// CHECK: stage.matmul "second"
func.func @keeps_rounding(%tokens: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %first = llm.linear "first" %x, %w : (!rows, !matrix) -> !rows
  %half = llm.cast "first.bf16" %first : (!rows) -> tensor<?x2xbf16>
  %second = llm.linear "second" %half, %w : (tensor<?x2xbf16>, !matrix) -> !rows
  return %second : !rows
}

// An epilogue may read a value twice. A norm cannot be part of it, and takes what follows along;
// the sum is stored too, since it is read again.
// CHECK-LABEL: func @norm_after_a_linear
// CHECK: stage.matmul "y" {{.*}} {ops = ["y", "square"]}
// CHECK: stage.rows "again" {{.*}} into %[[SUM:[0-9]+]], %[[AGAIN:[0-9]+]] {ops = ["norm", "sum", "again"]}
// CHECK: stage.matmul "z" %[[AGAIN]] by %{{.*}} with %[[SUM]] into {{.*}} {ops = ["z", "result"]}
func.func @norm_after_a_linear(%tokens: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %gain = llm.weight "gain" : tensor<2xf32>
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %y = llm.linear "y" %x, %w : (!rows, !matrix) -> !rows
  %square = llm.mul "square" %y, %y : !rows
  %norm = llm.rms_norm "norm" %square, %gain {epsilon = 0.1 : f32} : (!rows, tensor<2xf32>) -> !rows
  %sum = llm.add "sum" %x, %norm : !rows
  %again = llm.rms_norm "again" %sum, %gain {epsilon = 0.1 : f32} : (!rows, tensor<2xf32>) -> !rows
  %z = llm.linear "z" %again, %w : (!rows, !matrix) -> !rows
  %result = llm.add "result" %sum, %z : !rows
  return %result : !rows
}

// -----

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
func.func @mixed_rows(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : tensor<2x2xf32>
  %x = llm.embedding "x" %tokens, %w : (!ids, tensor<2x2xf32>) -> !rows
  %y = llm.select_rows "y" %x, %wanted : (!rows, !ids) -> !rows
  // expected-error @+1 {{one operand has all rows, and another only the wanted ones}}
  %z = llm.add "z" %x, %y : !rows
  return %z : !rows
}

// -----

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
func.func @selected_twice(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : tensor<2x2xf32>
  %x = llm.embedding "x" %tokens, %w : (!ids, tensor<2x2xf32>) -> !rows
  %y = llm.select_rows "y" %x, %wanted : (!rows, !ids) -> !rows
  // expected-error @+1 {{llm.select_rows needs all rows}}
  %z = llm.select_rows "z" %y, %wanted : (!rows, !ids) -> !rows
  return %z : !rows
}

// -----

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
func.func @tokens_as_rows(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : tensor<2x2xf32>
  %x = llm.embedding "x" %tokens, %w : (!ids, tensor<2x2xf32>) -> !rows
  // expected-error @+1 {{llm.select_rows must take the step's wanted rows}}
  %z = llm.select_rows "z" %x, %tokens : (!rows, !ids) -> !rows
  return %z : !rows
}

// -----

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
func.func @gathered(%tokens: !ids, %positions: !ids, %wanted: !ids) -> !rows {
  %w = llm.weight "w" : tensor<2x2xf32>
  %x = llm.embedding "x" %tokens, %w : (!ids, tensor<2x2xf32>) -> !rows
  %y = llm.gather "y" %x {cuts = array<i64: 0, 2>, rank = 0} : (!rows) -> !rows
  // expected-error @+1 {{only rank 0 has what is gathered}}
  %z = llm.add "z" %y, %y : !rows
  return %z : !rows
}
