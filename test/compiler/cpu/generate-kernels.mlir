// RUN: ingot-opt %s --stage-place-weights --stage-plan-memory \
// RUN:   --stage-generate-kernels=variant=x86-64-v3 | FileCheck %s
// RUN: not ingot-opt %s --stage-generate-kernels 2>&1 | FileCheck %s --check-prefix UNPLACED
// RUN: not ingot-opt %s --stage-generate-kernels=variant=z80 2>&1 | FileCheck %s --check-prefix UNKNOWN

// UNPLACED: 'stage.rows' op has an operand with no offset and stride; run stage-place-weights
// UNKNOWN: unknown variant 'z80'

!rows = !stage.rows<all, 64 x f32>
!q8 = !stage.rows<all, 64 x !llm.q8>
!row = tensor<?x64xf32>
!int4 = tensor<64x64x!llm.quant<4, group 32, scale f16, offset none>>

// Stages that differ only in where their memory is share a kernel.
// CHECK: stage.rows "quantize" {{.*}}kernel = "rows0"
// CHECK: stage.matmul "a" {{.*}}kernel = "matmul1"
// CHECK: stage.matmul "b" {{.*}}kernel = "matmul1"
// CHECK: stage.matmul "c" {{.*}}kernel = "matmul2"
// CHECK: module @"x86-64-v3" attributes {stage.common_bits, stage.scratch_bytes =
// CHECK: func @"x86-64-v3.matmul1.count"(%{{.*}}: !llvm.ptr) -> i64
// CHECK: func @"x86-64-v3.matmul1.run"

// So do kernels that differ only after the product: there is one tile for each number of tokens.
// CHECK-COUNT-4: func @panel_
// CHECK:     llvm.call_intrinsic "llvm.x86.avx2.pmadd.ub.sw"
// CHECK-NOT: func @panel_
// CHECK:     func @"x86-64-v3.matmul2.run"
// CHECK-NOT: func @
func.func @step() {
  %x = stage.buffer "x" : !rows
  %q = stage.buffer "q" : !q8
  %y = stage.buffer "y" : !rows
  %a = stage.weight "a" : !int4
  %b = stage.weight "b" : !int4
  stage.rows "quantize" of %x into %q {ops = []} : !rows, !q8 {
  ^bb0(%row: !row):
    %0 = llm.quantize "quantize" %row : (!row) -> tensor<?x64x!llm.q8>
    stage.yield %0 : tensor<?x64x!llm.q8>
  }
  stage.matmul "a" %q by %a into %y {ops = []} : !q8, !int4, !rows {
  ^bb0(%product: !row):
    %0 = llm.scale "a.scaled" %product {factor = 2.0 : f32} : !row
    stage.yield %0 : !row
  }
  stage.matmul "b" %q by %b into %x {ops = []} : !q8, !int4, !rows {
  ^bb0(%product: !row):
    %0 = llm.scale "b.scaled" %product {factor = 2.0 : f32} : !row
    stage.yield %0 : !row
  }
  stage.matmul "c" %q by %b into %y {ops = []} : !q8, !int4, !rows {
  ^bb0(%product: !row):
    %0 = llm.scale "c.scaled" %product {factor = 3.0 : f32} : !row
    stage.yield %0 : !row
  }
  return
}
