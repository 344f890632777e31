// RUN: ingot-opt %s --split-input-file --stage-place-weights | ingot-opt --split-input-file | FileCheck %s

!int4 = tensor<64x64x!llm.quant<4, group 32, scale f16, offset zero_point>>
!int8 = tensor<64x64x!llm.quant<8, group 0, scale f32, offset none>>
!rows = !stage.rows<all, 64 x f32>
!row = tensor<?x64xf32>

// An int4 panel is 2 groups of 64 + 32 + 4 * 128 bytes, or 1216. An int8 panel is 128 + 16 * 128, or
// 2176. The two panels of each follow the 256 bytes of the norm, in turn. The table, which only the
// lookup reads, comes last: its 40 rows take 2 panels of 32 * 64 * 2 bytes.
// CHECK-LABEL: func @order
// CHECK-SAME:  stage.lookup_bytes = 8192
// CHECK-SAME:  stage.weight_bytes = 15232
// CHECK: stage.weight "table" at 7040 stride 4096
// CHECK: stage.weight "norm" at 0 stride 0
// CHECK: stage.weight "gate" at 256 stride 3392
// CHECK: stage.weight "up" at 1472 stride 3392
func.func @order(%x: !rows, %h: !rows, %y: !rows) {
  %table = stage.weight "table" : tensor<40x64xbf16>
  %norm = stage.weight "norm" : tensor<64xf32>
  %gate = stage.weight "gate" : !int4
  %up = stage.weight "up" : !int8
  stage.embed "embed" tokens in %table into %x {ops = []} : tensor<40x64xbf16>, !rows
  stage.rows "norm" of %x, %norm into %h {ops = []} : !rows, tensor<64xf32>, !rows {
  ^bb0(%row: !row, %gain: tensor<64xf32>):
    %0 = llm.rms_norm "norm" %row, %gain {epsilon = 1.0 : f32} : (!row, tensor<64xf32>) -> !row
    stage.yield %0 : !row
  }
  stage.matmul "ffn" %h by %gate, %up into %y {ops = []} : !rows, !int4, !int8, !rows {
  ^bb0(%first: !row, %second: !row):
    %0 = llm.mul "gated" %first, %second : !row
    stage.yield %0 : !row
  }
  return
}

// -----

// Groups of 48, 48 and 4 columns are padded to pieces of 16: 3 * 64 bytes of scales, and 6 + 6 + 2
// lines. Groups of 7 take a line each: 15 * (64 + 128).
// CHECK-LABEL: func @short_groups
// CHECK: stage.weight "pieces" at 0 stride 1984
// CHECK: stage.weight "lanes" at 1984 stride 2880
func.func @short_groups() {
  %0 = stage.weight "pieces" : tensor<1x100x!llm.quant<4, group 48, scale f16, offset none>>
  %1 = stage.weight "lanes" : tensor<1x100x!llm.quant<4, group 7, scale f16, offset none>>
  return
}

// -----

// Entries share what they both read.
// CHECK-LABEL: func @first
// CHECK: stage.weight "own" at 0
// CHECK: stage.weight "shared" at [[SHARED:[0-9]+]]
// CHECK-LABEL: func @second
// CHECK: stage.weight "shared" at [[SHARED]]
func.func @first() {
  %0 = stage.weight "own" : tensor<32x32xf32>
  %1 = stage.weight "shared" : tensor<32x32xf32>
  return
}
func.func @second() {
  %0 = stage.weight "shared" : tensor<32x32xf32>
  return
}
