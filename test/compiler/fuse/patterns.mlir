// RUN: ingot-opt %s --llm-fuse --split-input-file --verify-diagnostics | FileCheck %s

!rows = tensor<?x2xf32>
!ids = tensor<?xi32>
!matrix = tensor<2x2xf32>

// A gate and an up that order their inputs differently cannot share a stage.
// CHECK-LABEL: func @separate_gate
// CHECK: %[[ORDER:.*]] = stage.constant(array<i32: 1, 0>)
// CHECK: stage.prepare "order" %{{.*}} order %[[ORDER]]
// CHECK: stage.matmul "gate" {{.*}} then silu into %[[GATE:[0-9]+]]
// CHECK: stage.matmul "up" {{.*}} times %[[GATE]] into {{.*}} {ops = ["up", "gated"]}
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

// The rounding between two linears stays, in a stage of its own.
// CHECK-LABEL: func @keeps_rounding
// CHECK: stage.matmul "first" {{.*}} {ops = ["first"]}
// CHECK: stage.prepare "first.bf16" {{.*}} round = bf16
// CHECK: stage.matmul "second"
func.func @keeps_rounding(%tokens: !ids) -> !rows {
  %w = llm.weight "w" : !matrix
  %x = llm.embedding "x" %tokens, %w : (!ids, !matrix) -> !rows
  %first = llm.linear "first" %x, %w : (!rows, !matrix) -> !rows
  %half = llm.cast "first.bf16" %first : (!rows) -> tensor<?x2xbf16>
  %second = llm.linear "second" %half, %w : (tensor<?x2xbf16>, !matrix) -> !rows
  return %second : !rows
}

// -----

func.func @fits_no_stage(%tokens: tensor<?xi32>) -> tensor<?x2xf32> {
  %w = llm.weight "w" : tensor<2x2xf32>
  %x = llm.embedding "x" %tokens, %w : (tensor<?xi32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  // expected-error @+1 {{no stage computes this value}}
  %square = llm.mul "square" %x, %x : tensor<?x2xf32>
  return %square : tensor<?x2xf32>
}
